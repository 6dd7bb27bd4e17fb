//! Uniswap's Universal Router, which holds nothing, and takes tokens from its caller alone, through Permit2.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, address, b256};
use alloy_sol_types::sol;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::token::WETH;
use gauntlet_defi::{Adapter, CatalogRequest, Ledger, Mentions, Portfolio, Prices, Protocol, Token, abi};
use gauntlet_setup::Package;

use crate::exchange::is_named;
use crate::permit2::PERMIT2;
use crate::replica::packages::{Artifacts, Form};
use crate::replica::{Builder, ReplicaError, ReplicaPart};
use crate::{Plugin, uniswap, uniswap_v2, uniswap_v4};

/// Version 2.0.
pub const ROUTER: Address = address!("0x6ff5693b99212da76ad316178a184ab56d299b43");
pub const ROUTER_2_1: Address = address!("0xf3a4f4094bd2c6c06ca2f61789d8727b8d1e7259");

const VERSION_2_0: Artifacts = Artifacts {
    package: Package {
        name: "@uniswap/universal-router",
        version: "2.0.0",
        sha512: "6V21kuf547hE1gLfLQ89gv41DMSJY1ZZKer/k7CBagNPJ0oDnUyme+qQPtdoWknyUgSKd1M6sDm/WpocjVmPlA==",
        keep: &["out/UniversalRouter.sol/"],
    },
    folder: "out",
    form: Form::BySource,
};
const VERSION_2_1: Artifacts = Artifacts {
    package: Package {
        name: "@uniswap/universal-router",
        version: "2.1.0",
        sha512: "rt18RUsZd9xDfyVfIONJo+TEQ8w+olOYxu9+A1g4Thil1R7IMa+8mnyVQjdLPK2REhejScDwjYbOGpeaAce0hg==",
        keep: &["artifacts/contracts/UniversalRouter.sol/"],
    },
    folder: "artifacts/contracts",
    form: Form::BySource,
};

sol! {
    #[sol(abi)]
    interface IUniversalRouter {
        function execute(bytes commands, bytes[] inputs);

        error ExecutionFailed(uint256 commandIndex, bytes message);
        error TransactionDeadlinePassed();
        error InsufficientETH();
        error InsufficientToken();
        error V2TooLittleReceived();
        error V2TooMuchRequested();
        error V3TooLittleReceived();
        error V3TooMuchRequested();
        error V4TooLittleReceived(uint256 minimum, uint256 received);
        error V4TooMuchRequested(uint256 maximum, uint256 requested);
    }
}

pub(crate) fn plugin() -> Plugin {
    Plugin::new(UniversalRouter).with_replica(&[ReplicaPart {
        title: "the Universal Router",
        versions: &[1, 2],
        is_optional: true,
        packages: &[&VERSION_2_0, &VERSION_2_1],
        source: None,
        deploy,
        add_liquidity: |_| Ok(()),
    }])
}

fn deploy(builder: &mut Builder) -> Result<(), ReplicaError> {
    let pair_code_hash = b256!("0x96e8ac4277198ff8b6f785478aa9a39f403cb768dd02cbee326c3e7da348845f");
    let parameters = (
        PERMIT2,
        WETH,
        uniswap_v2::FACTORY,
        uniswap::FACTORY,
        pair_code_hash,
        uniswap::POOL_CODE_HASH,
        uniswap_v4::POOL_MANAGER,
        uniswap::POSITION_MANAGER,
        uniswap_v4::POSITION_MANAGER,
    );
    builder.deploy(ROUTER, &VERSION_2_0, "UniversalRouter", parameters)?;
    // Version 2.1 also takes a bridge.
    builder.deploy(ROUTER_2_1, &VERSION_2_1, "UniversalRouter", (parameters, Address::ZERO))
}

/// It has nothing to look for in a world, so one type is both the adapter and what that finds.
pub(crate) struct UniversalRouter;

impl Adapter for UniversalRouter {
    fn name(&self) -> &str {
        "universal-router"
    }

    fn find(
        &self,
        _: &mut dyn View,
        _: &[Token],
        _: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        Ok(Some(Arc::new(Self)))
    }

    fn is_implied_by(&self, mentions: &Mentions) -> bool {
        is_named(mentions, uniswap_v4::NAME)
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &[("universal_router", ROUTER), ("universal_router_2_1", ROUTER_2_1)]
    }

    fn abis(&self) -> Vec<JsonAbi> {
        let with_deadline =
            abi::of_signatures(&["execute(bytes commands, bytes[] inputs, uint256 deadline)"]);
        vec![IUniversalRouter::abi::contract(), with_deadline]
    }

    fn explain(&self, code: &str) -> Option<String> {
        let words = match code.get(2..)? {
            "TooLittleReceived" => "the swap would give less than its minimum",
            "TooMuchRequested" => "the swap would cost more than its maximum",
            _ => return None,
        };
        Some(format!("{words} (Uniswap: {code})"))
    }
}

impl Protocol for UniversalRouter {
    fn holdings(
        &self,
        _: &mut dyn View,
        _: Address,
        _: &Prices,
        _: &mut Portfolio,
    ) -> Result<(), ChainError> {
        Ok(())
    }

    fn book(&self, _: &mut dyn View, _: &Log, _: &mut Ledger) -> Result<bool, ChainError> {
        Ok(false)
    }

    fn pulls_from_caller(&self, spender: Address) -> bool {
        [ROUTER, ROUTER_2_1].contains(&spender)
    }
}
