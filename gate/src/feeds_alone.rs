//! What stays of a protocol whose place a declaration takes: its oracle, which the episode still reads and drives.

use std::sync::Arc;

use alloy_primitives::{Address, Log};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::oracle::Feed;
use gauntlet_defi::{Adapter, CatalogRequest, Ledger, Portfolio, Prices, Protocol, Token};

/// Of an adapter, or of the protocol that it found.
pub(crate) struct FeedsAlone<T: ?Sized>(pub Arc<T>);

impl Adapter for FeedsAlone<dyn Adapter> {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        Ok(self.0.find(chain, tokens, request)?.map(|protocol| Arc::new(FeedsAlone(protocol)) as _))
    }
}

impl Protocol for FeedsAlone<dyn Protocol> {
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

    fn feed(&self) -> Option<&dyn Feed> {
        self.0.feed()
    }
}
