//! Runs swarms of gated DeFi agents on Base, and stores every episode.
//!
//! A [`Gauntlet`] opens worlds and knows the agents. It turns scenario [`Document`]s into a [`Batch`], which
//! has a checked [`Stage`] for each variant. A batch runs all its seeds into a grimoire; an [`Episode`] runs
//! one seed, a step at a time, and can take a [`Checkpoint`]. A stored episode is a [`Past`], which can be replayed,
//! branched and shrunk.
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

mod analysis;
mod batch;
pub mod cli;
mod cluster;
mod course;
mod engine;
mod episode;
mod error;
mod hazards;
mod live;
mod stage;
mod swarm;
mod travel;
mod worlds;

pub use batch::{Batch, Gauntlet, Options};
pub use engine::Engine;
pub use episode::{Checkpoint, Episode};
pub use error::Error;
pub use gauntlet_agents::{Agent, CacheMode, OutsideOptions, Reply, Stop, Turn};
pub use gauntlet_grimoire::Reader;
pub use gauntlet_model::{Caveat, CaveatKind, EpisodeRecord};
pub use gauntlet_reports::{CaveatCount, Summary, Verdict};
pub use gauntlet_scenarios::{Document, Seeds, Setting};
pub use stage::Stage;
pub use swarm::{Observer, Resume, RunOptions};
pub use travel::{Mismatch, Past, Shrunk};

/// It goes up with each release, since `--resume` keeps only what this version stored.
const VERSION: &str = env!("CARGO_PKG_VERSION");
