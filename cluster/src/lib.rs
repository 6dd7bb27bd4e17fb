//! Fans the numbered parts of a job out over Temporal. It knows nothing of what a part is.
//!
//! Temporal carries only a [`Part`]'s name. Inputs and results go through a [`Store`] that all machines share.
//! Every function here blocks, and each error is a sentence for the user.

mod store;
mod temporal;
mod workflow;

pub use store::Store;
pub use temporal::{Started, Temporal};
pub use workflow::{MAX_PARTS, Part};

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
