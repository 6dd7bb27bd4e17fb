//! The grimoire: one DuckDB file with every episode in it. This is the only crate that links DuckDB.
//!
//! The one [`Writer`] commits episodes in groups, each group whole or not at all. All reading goes through
//! [`Reader::query`]. A [`Checker`] judges episodes by their properties, in a database of its own.
//!
//! ```
//! use gauntlet_grimoire::{Reader, Writer};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("grimoire.duckdb");
//! drop(Writer::open(&path)?);
//! let table = Reader::open(&path)?.query("SELECT count(*) FROM episodes")?;
//! assert_eq!(table.rows, [[Some("0".to_owned())]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bounded;
mod coverage;
mod error;
mod file;
mod footprint;
mod guest;
mod load;
mod property;
mod reader;
mod relay;
mod rows;
mod schema;
mod scope;
mod searches;
mod sharing;
mod turns;
mod upkeep;
mod writer;

pub use bounded::Bounds;
pub use coverage::{BEFORE_CAVEATS, Plan, REPEATS};
pub use error::GrimoireError;
pub use file::is_database;
pub use guest::Guest;
pub use property::{Checker, Compiled, Gauge, Readings};
pub use reader::{Reader, quote};
pub use schema::SCHEMA_VERSION;
pub use scope::{Scope, Spread};
pub use searches::StoredSearch;
pub use writer::{Run, StoredInputs, WorldState, Writer};
