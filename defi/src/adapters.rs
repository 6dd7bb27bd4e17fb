//! The protocols that Gauntlet knows, parted by whether one scenario uses them.

use std::any::Any;
use std::sync::Arc;

use alloy_primitives::{Log, U256};
use gauntlet_chain::{ChainError, View};

use crate::authority::TokenPowers;
use crate::{Adapter, Authority, Decoder, Extent, PoolSwap, Powers};

pub struct Adapters {
    /// Those in use come first, in the order in which positions are listed.
    all: Vec<Arc<dyn Adapter>>,
    in_use: usize,
    decoder: Arc<Decoder>,
    attached: Option<Box<dyn Any + Send + Sync>>,
}

impl Adapters {
    pub fn new(in_use: Vec<Arc<dyn Adapter>>, unused: Vec<Arc<dyn Adapter>>) -> Self {
        Self {
            decoder: Arc::new(Decoder::of(&in_use).with_fallback(unused.clone())),
            in_use: in_use.len(),
            all: [in_use, unused].concat(),
            attached: None,
        }
    }

    /// Carries a value for a crate above this one. A turn that is put together by hand, as release 1 allowed, has only
    /// a catalog to find the protocols' tools by.
    #[doc(hidden)]
    #[must_use]
    pub fn with_attached(self, value: impl Any + Send + Sync) -> Self {
        Self { attached: Some(Box::new(value)), ..self }
    }

    #[doc(hidden)]
    pub fn attached<T: Any>(&self) -> Option<&T> {
        self.attached.as_ref()?.downcast_ref()
    }

    pub fn in_use(&self) -> &[Arc<dyn Adapter>] {
        &self.all[..self.in_use]
    }

    /// Whether Gauntlet knows a protocol of this name, and the scenario does not use it.
    pub fn is_unused(&self, name: &str) -> bool {
        let has_it = |adapters: &[Arc<dyn Adapter>]| {
            adapters.iter().any(|adapter| adapter.name().eq_ignore_ascii_case(name.trim()))
        };
        has_it(&self.all[self.in_use..]) && !has_it(self.in_use())
    }

    pub(crate) fn decoder(&self) -> Arc<Decoder> {
        self.decoder.clone()
    }

    /// The name of the protocol that a log is of, if the scenario does not use that protocol.
    pub fn unused_in(&self, log: &Log) -> Option<&str> {
        let is_its_own = |adapter: &Arc<dyn Adapter>| {
            adapter.contracts().iter().any(|(_, known)| *known == log.address)
                || adapter.swap_in(log).is_some()
        };
        // Forks of an exchange log alike.
        if self.in_use().iter().any(is_its_own) {
            return None;
        }
        self.all[self.in_use..].iter().find(|adapter| is_its_own(adapter)).map(|adapter| adapter.name())
    }

    /// Whether a log tells of a pool that can be traded in from now on.
    pub fn opens_pool(&self, log: &Log) -> bool {
        self.in_use().iter().any(|adapter| adapter.opens_pool(log))
    }

    /// The swap that a log tells of.
    pub fn swap_in(&self, log: &Log) -> Option<PoolSwap> {
        self.in_use().iter().find_map(|adapter| adapter.swap_in(log))
    }

    /// The authority that a log shows being given or revoked. A protocol that is not in use can give it too.
    pub fn authority_in(&self, log: &Log) -> Option<Authority> {
        let by_protocol = |(index, adapter): (usize, &Arc<dyn Adapter>)| {
            Some(Authority { adapter: Some(index), ..adapter.powers()?.set_by(log)? })
        };
        // A protocol may log a power of its own as if it were a token's approval.
        self.all.iter().enumerate().find_map(by_protocol).or_else(|| TokenPowers.set_by(log))
    }

    /// How far an authority reaches now. If its contract will not say, it is taken to have no limit.
    pub fn extent(&self, chain: &mut dyn View, authority: &Authority) -> Result<Extent, ChainError> {
        let powers = authority.adapter.and_then(|index| self.all[index].powers()).unwrap_or(&TokenPowers);
        Ok(Extent {
            amount: powers.extent(chain, authority)?.unwrap_or(U256::MAX),
            expiry: powers.expiry(chain, authority)?.unwrap_or(u64::MAX),
        })
    }
}

impl std::fmt::Debug for Adapters {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_list().entries(self.in_use().iter().map(|adapter| adapter.name())).finish()
    }
}
