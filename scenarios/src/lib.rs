//! The scenario format, price paths and the built-in [`library`].
//!
//! A [`Document`] is a file as the user wrote it, which remembers where each value is. Its sweep makes
//! [`Variant`]s, each with a checked [`Scenario`]. A [`Market`] then gives that scenario's prices for a seed.
//!
//! ```
//! use gauntlet_scenarios::Document;
//!
//! let text = "duration = '1d'\nstep = '1h'\n[agents.idle]\n[sweep]\nstep = ['1h', '15m']";
//! let variants = Document::parse("idle.toml", text)?.variants()?;
//! assert_eq!(variants[1].scenario.last_step(), 96);
//! # Ok::<(), gauntlet_scenarios::ScenarioError>(())
//! ```

mod account;
mod agent;
mod borrowers;
mod contracts;
mod declaration;
mod discovery;
mod document;
mod edition;
mod error;
pub mod events;
mod files;
pub mod library;
pub mod market;
pub mod prices;
mod program;
mod property;
mod python;
mod scenario;
mod seeds;
mod setting;
mod toml_text;
mod toml_value;
mod variant;
mod volume;

pub use account::AccountKind;
pub use agent::{AgentSpec, MIND_KEYS, Mind, PROGRAM_KEYS};
pub use borrowers::{Borrowers, Interval};
pub use contracts::{ContractSpec, TokenSpec};
pub use discovery::{Discover, Usual};
pub use document::Document;
pub use edition::{Resolved, edition_schema};
pub use error::ScenarioError;
pub use files::{Files, read_text};
pub use market::Market;
pub use program::{Blocks, Clock, Daemon};
pub use scenario::{BlockNumber, Briefing, Keeper, Kind, Order, Pools, Scenario, WithinStep, WorldSpec};
pub use seeds::Seeds;
pub use setting::Setting;
pub use toml_text::to_toml;
pub use variant::Variant;
pub use volume::{Volume, VolumeAs};
