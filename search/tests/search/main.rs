//! The searches, held to formulas on models with no chain.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod flips;
mod races;
mod rarities;
