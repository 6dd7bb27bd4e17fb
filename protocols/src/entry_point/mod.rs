//! The entry points of ERC-4337, whose calls and logs are decoded, and whose deposits are valued.

mod deposits;
mod replica;

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::Address;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::{Adapter, CatalogRequest, Mentions, Protocol, Token, abi};
use gauntlet_gate::smart::{EntryPoint, SIMPLE_7702_ACCOUNT};

use crate::Plugin;

pub(crate) const NAME: &str = "entry-point";

const SIGNATURES: &[&str] = &[
    "handleOps((address,uint256,bytes,bytes,uint256,uint256,uint256,uint256,uint256,bytes,bytes)[] operations, address beneficiary)",
    "handleOps((address,uint256,bytes,bytes,bytes32,uint256,bytes32,bytes,bytes)[] operations, address beneficiary)",
    "depositTo(address account)",
    "event BeforeExecution()",
    "event UserOperationEvent(bytes32 indexed userOpHash, address indexed sender, address indexed paymaster, uint256 nonce, bool success, uint256 actualGasCost, uint256 actualGasUsed)",
    "event UserOperationRevertReason(bytes32 indexed userOpHash, address indexed sender, uint256 nonce, bytes revertReason)",
    "event AccountDeployed(bytes32 indexed userOpHash, address indexed sender, address factory, address paymaster)",
    "event Deposited(address indexed account, uint256 totalDeposit)",
    "withdrawTo(address to, uint256 amount)",
    "event Withdrawn(address indexed account, address to, uint256 amount)",
    "error ExecuteError(uint256 index, bytes error)",
    "error ERC1967InvalidImplementation(address implementation)",
    "error FailedOp(uint256 index, string reason)",
];

pub(crate) fn plugin() -> Plugin {
    Plugin::new(EntryPointAdapter).with_replica(&[replica::PART])
}

struct EntryPointAdapter;

impl Adapter for EntryPointAdapter {
    fn name(&self) -> &str {
        NAME
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        const CONTRACTS: &[(&str, Address)] = &[
            ("entry_point_06", EntryPoint::ALL[0].address),
            ("entry_point_07", EntryPoint::ALL[1].address),
            ("entry_point_08", EntryPoint::ALL[2].address),
            ("simple_7702_account", SIMPLE_7702_ACCOUNT),
        ];
        CONTRACTS
    }

    fn is_implied_by(&self, mentions: &Mentions) -> bool {
        mentions.words.iter().any(|word| word.parse() == Ok(SIMPLE_7702_ACCOUNT))
    }

    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        _: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        let mut entry_points = Vec::new();
        for known in EntryPoint::ALL {
            if gauntlet_chain::if_stored(chain.has_code(known.address))? == Some(true) {
                entry_points.push((known.address, format!("{NAME} {}", known.version).into()));
            }
        }
        let ether = tokens
            .iter()
            .find(|token| token.address == gauntlet_defi::token::ETH)
            .filter(|_| !entry_points.is_empty());
        Ok(ether.cloned().map(|ether| Arc::new(deposits::Deposits { ether, entry_points }) as _))
    }

    fn abis(&self) -> Vec<JsonAbi> {
        vec![abi::of_signatures(SIGNATURES)]
    }
}
