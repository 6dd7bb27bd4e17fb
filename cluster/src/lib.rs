//! Fans the numbered parts of a job out over Temporal. It knows nothing of what a part is.
//!
//! Temporal carries only a part's name. Inputs and results go through a store that all machines share.

mod store;
mod temporal;
mod workflow;

use gauntlet_model::fanout::{Cluster, Queue, SharedStore};

/// Temporal, with a folder or S3 as the store.
pub struct TemporalCluster;

impl Cluster for TemporalCluster {
    fn open_store(&self, place: &str) -> Result<Box<dyn SharedStore>, String> {
        Ok(Box::new(store::Store::open(place)?))
    }

    fn connect(&self, address: &str, queue: &str) -> Result<Box<dyn Queue>, String> {
        Ok(Box::new(temporal::Temporal::connect(address, queue)?))
    }
}

fn runtime() -> Result<&'static tokio::runtime::Runtime, String> {
    gauntlet_chain::net::runtime().map_err(|error| error.to_string())
}

/// An error with each cause that adds something.
fn in_words(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    causes.fold(
        error.to_string(),
        |told, cause| if told.contains(&cause) { told } else { format!("{told}: {cause}") },
    )
}
