//! Runs swarms of gated DeFi agents on Base, and stores every episode.
//!
//! A [`Gauntlet`] opens worlds, and knows the agents and protocols. It turns scenario [`Document`]s into a [`Batch`],
//! which has a checked [`Stage`] for each variant. A batch runs all its seeds into a grimoire; an [`Episode`] runs one
//! seed, a step at a time, and can take a [`Checkpoint`]; a [`Trial`] runs other settings and stores nothing. A stored
//! episode is a [`Past`], which can be replayed, branched and shrunk.
//!
//! ```no_run
//! use gauntlet::{Document, Gauntlet, Options, RunOptions};
//!
//! let document = Document::load("scenarios/crash.toml".as_ref())?;
//! let batch = Gauntlet::new(Options::default())?.prepare(&[document])?;
//! let verdict = batch.judge(&RunOptions::default(), &mut ())?;
//! println!("{verdict}");
//! # Ok::<(), gauntlet::Error>(())
//! ```
//!
//! Every type that these name is exported here too. All that a protocol of your own needs is in [`protocol`].

mod analysis;
mod batch;
pub mod cli;
mod cluster;
mod error;
mod extensions;
mod live;
pub mod protocol;
mod search;
mod swarm;
mod travel;
mod trial;
mod types;
mod viewing;
mod worlds;

pub use batch::{Batch, Gauntlet, Options};
pub use error::Error;
pub use gauntlet_agents::{Agent, CacheMode, OutsideOptions, Stop, Turn};
pub use gauntlet_episode::{Checkpoint, Engine, Episode, Stage};
pub use gauntlet_gate::Reply;
pub use gauntlet_grimoire::Reader;
pub use gauntlet_model::heap::Metered;
pub use gauntlet_model::{Caveat, CaveatKind, EpisodeRecord};
pub use gauntlet_reports::{CaveatCount, Summary, Verdict};
pub use gauntlet_scenarios::{Document, Seeds, Setting};
pub use swarm::{Observer, Resume, RunOptions};
pub use travel::{Mismatch, Past, ShrinkOptions, Shrunk};
pub use trial::Trial;
pub use types::*;

/// It goes up with each release, since `--resume` keeps only what this version stored.
const VERSION: &str = env!("CARGO_PKG_VERSION");
