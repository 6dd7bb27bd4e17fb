//! Staging a scenario in a world, and running one seed of it a step at a time. No protocol is named here: they all
//! come in through [`Extensions`]. Nor is there any database or command line.
//!
//! | To follow | Read |
//! |---|---|
//! | From a scenario to a [`Stage`] | `stage/mod.rs` |
//! | One step of an [`Episode`] | `run/mod.rs` |
//! | Prices, pools, latency and sandwiches | `market/` |
//! | What is stored, so that it can be run again | `inputs.rs` and `template.rs` |

mod engine;
mod extensions;
mod hazards;
mod inputs;
mod market;
mod run;
mod stage;
mod template;

pub use engine::Engine;
pub use extensions::{Declarers, Extensions, ProgramSpec};
pub use inputs::{BranchPoint, EpisodeLabel, Inputs, Randomness, Visit};
pub use market::{MarketSource, MarketStep};
pub use run::{Checkpoint, Episode, mark_stopped};
pub use stage::{Needs, Stage, StageContext, StagedAgent, StagedMarket, StoredEpisode};
pub use template::{EpisodeTemplate, StageChange};
