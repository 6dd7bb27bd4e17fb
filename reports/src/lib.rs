//! Results, as people and programs read them.
//!
//! - [`Format`] renders the answer to a query.
//! - [`Summary`] adds up a run as its episodes come in, and a [`Verdict`] puts its caveats beside that.
//! - [`report`] and [`compare`] judge many, by the [`stats`].
//! - [`story`] tells what happened in one episode, and [`search`] what a search found.
//!
//! Text from users, agents and contracts stays text: it cannot drive a terminal or become a formula.
//!
//! ```
//! use gauntlet_model::table::{Column, ColumnKind, Table};
//! use gauntlet_reports::Format;
//!
//! let columns = vec![Column { name: "health".into(), kind: ColumnKind::Number }];
//! let table = Table { columns, rows: vec![vec![Some("inf".into())]] };
//! assert_eq!(Format::Json.render(&table), "[\n{\"health\":\"inf\"}\n]\n");
//! ```

mod beside;
pub mod compare;
pub mod facts;
mod format;
pub mod grid;
pub mod histories;
mod pass_rates;
pub mod report;
pub mod search;
pub mod stats;
pub mod story;
mod summary;
mod verdict;

pub use beside::beside;
pub use format::Format;
pub use summary::{
    AgentSummary, Counts, Failure, Mean, ModelUse, PropertySummary, Summary, VariantSummary, by_variant,
};
pub use verdict::{CaveatCount, Verdict};
