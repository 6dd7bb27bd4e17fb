//! Remembering, for the rest of a block, whatever is worked out from many reads.

use std::any::Any;
use std::sync::Arc;

use alloy_primitives::map::HashMap;

use super::Embedded;
use super::basis::Basis;
use crate::{ChainError, View};

/// Past this many all are forgotten.
const MAX_FINDINGS: usize = 1_024;

#[derive(Default)]
pub(super) struct Findings {
    by_key: HashMap<Vec<u8>, (Arc<dyn Any + Send + Sync>, Basis)>,
    /// What has been read for the one that is being worked out.
    pub read: Option<Basis>,
}

impl Findings {
    pub fn forget(&mut self) {
        self.by_key.clear();
    }
}

/// What `work` gives, or gave if nothing that it read has changed. `key` must tell all else that it depends on. It may
/// read only by `account`, `storage`, `call` and `block`.
#[doc(hidden)]
pub fn remembered<T: Any + Send + Sync>(
    chain: &mut dyn View,
    key: Vec<u8>,
    work: impl FnOnce(&mut dyn View) -> Result<T, ChainError>,
) -> Result<Arc<T>, ChainError> {
    let Some(chain) = chain.embedded().filter(|chain| chain.findings.read.is_none()) else {
        return work(chain).map(Arc::new);
    };
    let Embedded { findings, block, evm, .. } = chain;
    if let Some((found, basis)) = findings.by_key.get_mut(&key)
        && basis.holds(block, &mut evm.0.ctx.journaled_state.database)?
        && let Ok(found) = found.clone().downcast()
    {
        return Ok(found);
    }
    findings.read = Some(Basis::default());
    let found = work(chain);
    let mut basis = chain.findings.read.take().unwrap_or_default();
    let found = Arc::new(found?);
    basis.tidy();
    basis.block = Some(chain.block);
    if chain.findings.by_key.len() >= MAX_FINDINGS {
        chain.findings.forget();
    }
    chain.findings.by_key.insert(key, (found.clone(), basis));
    Ok(found)
}
