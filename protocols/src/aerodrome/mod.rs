//! Aerodrome: Slipstream, which is built like Uniswap v3, and the volatile and stable pools, which are `pairs`. Its
//! makers publish no bytecode, so it is on forks alone. Gauges are not known.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, address};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::{Adapter, CatalogRequest, Mentions, PoolSwap, Protocol, Token, abi};

use crate::Plugin;
use crate::pairs::{self, PairsAdapter};
use crate::uniswap::{self, UniswapAdapter};

pub(crate) const NAME: &str = "aerodrome";
pub const FACTORY: Address = address!("0x420DD381b31aEf6683db6B902084cB0FFECe40Da");
pub const ROUTER: Address = address!("0xcF77a3Ba9A5CA399B7c97c74d54e5b1Beb874E43");
pub const SLIPSTREAM_FACTORY: Address = address!("0x5e7BB104d84c7CB9B682AaC2F3d509f5F406809A");
pub const SLIPSTREAM_ROUTER: Address = address!("0xBE6D8f0d05cC4be24d5167a3eF062215bE6D18a5");
pub const SLIPSTREAM_POSITIONS: Address = address!("0x827922686190790b37229fd06084350E74485b72");
/// Each of Slipstream's pools is a clone of this.
const SLIPSTREAM_POOL: Address = address!("0xeC8E5342B19977B4eF8892e02D8DAEcfa1315831");

/// What a pool asks of its factory, and what gauges and bribes log.
const OTHER_SIGNATURES: &[&str] = &[
    "gauge() returns (address)",
    "poolImplementation() returns (address)",
    "getSwapFee(address pool) returns (uint24)",
    "getUnstakedFee(address pool) returns (uint24)",
    "getFee(address pool) returns (uint24)",
    "gauges(address pool) returns (address)",
    "isAlive(address gauge) returns (bool)",
    "event Deposit(address indexed from, address indexed to, uint256 amount)",
    "event Withdraw(address indexed from, uint256 amount)",
    "event ClaimRewards(address indexed from, uint256 amount)",
    "event MetadataUpdate(uint256 tokenId)",
];

pub(crate) fn plugin() -> Plugin {
    let slipstream = UniswapAdapter::of_fork(uniswap::Deployment {
        name: NAME.into(),
        dialect: uniswap::Dialect::Slipstream { implementation: Some(SLIPSTREAM_POOL) },
        factory: SLIPSTREAM_FACTORY,
        router: SLIPSTREAM_ROUTER,
        positions: SLIPSTREAM_POSITIONS,
    });
    let pairs = PairsAdapter::new(pairs::Deployment {
        name: NAME.into(),
        dialect: pairs::Dialect::Aerodrome,
        factory: FACTORY,
        router: ROUTER,
    });
    Plugin::new(Aerodrome { slipstream, pairs })
}

struct Aerodrome {
    slipstream: UniswapAdapter,
    pairs: PairsAdapter,
}

impl Adapter for Aerodrome {
    fn name(&self) -> &str {
        NAME
    }

    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        self.slipstream.find(chain, tokens, request)
    }

    fn find_all(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Vec<Arc<dyn Protocol>>, ChainError> {
        Ok(self
            .find(chain, tokens, request)?
            .into_iter()
            .chain(self.pairs.find(chain, tokens, request)?)
            .collect())
    }

    fn toolset(&self) -> u32 {
        self.pairs.toolset()
    }

    fn is_implied_by(&self, mentions: &Mentions) -> bool {
        self.pairs.is_implied_by(mentions)
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &[
            ("aerodrome_router", ROUTER),
            ("slipstream_router", SLIPSTREAM_ROUTER),
            ("slipstream_positions", SLIPSTREAM_POSITIONS),
        ]
    }

    fn fuzzed_contracts(&self) -> &[&'static str] {
        &["aerodrome_router"]
    }

    fn abis(&self) -> Vec<JsonAbi> {
        [self.slipstream.abis(), self.pairs.abis(), vec![abi::of_signatures(OTHER_SIGNATURES)]].concat()
    }

    fn explain(&self, code: &str) -> Option<String> {
        self.slipstream.explain(code).or_else(|| self.pairs.explain(code))
    }

    fn swap_in(&self, log: &Log) -> Option<PoolSwap> {
        self.slipstream.swap_in(log).or_else(|| self.pairs.swap_in(log))
    }

    fn opens_pool(&self, log: &Log) -> bool {
        self.slipstream.opens_pool(log) || self.pairs.opens_pool(log)
    }

    fn tokens_held(
        &self,
        chain: &mut dyn View,
        owner: Address,
        request: &CatalogRequest,
    ) -> Result<Vec<Address>, ChainError> {
        self.slipstream.tokens_held(chain, owner, request)
    }
}
