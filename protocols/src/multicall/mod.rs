//! Multicall3, which holds nothing and needs only a name. Every OP Stack chain starts with it.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, address};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::{Adapter, CatalogRequest, Mentions, Protocol, Token, abi};

use crate::Plugin;

pub const MULTICALL3: Address = address!("0xcA11bde05977b3631167028862bE2a173976CA11");

pub(crate) fn plugin() -> Plugin {
    Plugin::new(MulticallAdapter)
}

struct MulticallAdapter;

impl Adapter for MulticallAdapter {
    fn name(&self) -> &str {
        "multicall3"
    }

    fn find(
        &self,
        _: &mut dyn View,
        _: &[Token],
        _: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        Ok(None)
    }

    /// Having it costs no read, so every scenario does.
    fn is_implied_by(&self, _: &Mentions) -> bool {
        true
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &[("multicall3", MULTICALL3)]
    }

    fn abis(&self) -> Vec<JsonAbi> {
        vec![abi::of_signatures(&[
            "aggregate((address,bytes)[])",
            "tryAggregate(bool,(address,bytes)[])",
            "aggregate3((address,bool,bytes)[])",
            "aggregate3Value((address,bool,uint256,bytes)[])",
        ])]
    }
}
