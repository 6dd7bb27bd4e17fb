//! The words that every other crate shares. Nothing here does I/O or knows the EVM or DuckDB.
//!
//! - [`Decimal`], [`Amount`], [`Percent`], [`Price`] and [`Span`] hold exactly what the user typed.
//! - [`Grant`] says what an agent may do.
//! - [`EpisodeRecord`] is all that happened in one episode, and [`Digest`] its fingerprint.
//! - [`Problem`] is bad input, with the [`KeyPath`] at which it was found.
//!
//! ```
//! use gauntlet_model::Decimal;
//!
//! let amount: Decimal = "15_000.25".parse()?;
//! assert_eq!(amount.to_raw(6)?.to_string(), "15000250000");
//! # Ok::<(), String>(())
//! ```

mod amount;
mod call;
mod caveat;
mod decimal;
mod digest;
pub mod fanout;
mod grant;
pub mod heap;
pub mod json;
pub mod limits;
mod market_rows;
mod policy;
mod price;
mod problem;
mod program_state;
mod random;
pub mod record;
mod secrets;
pub mod table;
pub mod text;
mod time;
mod trades;

pub use amount::{Amount, Percent, TokenName};
pub use call::{CallSpec, PlannedCall, When, empty_table};
pub use caveat::{Caveat, CaveatKind};
pub use decimal::{Decimal, format_units, units_to_f64};
pub use digest::Digest;
pub use grant::{Grant, GrantKey, LossCap, tool_matches};
pub use market_rows::{Excerpt, ExtremeRow, LiquidityRow, Measures, PerformanceRow};
pub use policy::{Policy, PolicyKey, Rate, Turnover, WrittenGrant};
pub use price::{Level, Price};
pub use problem::{KeyPath, Problem, from_value, nearest};
pub use program_state::{FileContents, Files, ProgramState};
pub use random::{Stream, exponential, standard_normal, stream};
pub use record::EpisodeRecord;
pub use secrets::{mask_urls, redact_urls};
pub use time::{Date, Span, format_time, real_time};
pub use trades::{CompleteRecord, LiquidationRow, RateRow, Rates, SwapRow, Trades};
