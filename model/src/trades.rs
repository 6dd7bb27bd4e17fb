//! Swaps, liquidations and interest rates, as their protocols tell them.

use std::ops::{Deref, DerefMut};

use alloy_primitives::U256;

use crate::record::Name;
use crate::{EpisodeRecord, ExtremeRow, LiquidityRow, PerformanceRow};

/// One hop of a swap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SwapRow {
    pub step: i32,
    /// The place of its log among the episode's.
    pub seq: u32,
    /// The agent whose transaction it was, or else `keeper` or `event`.
    pub source: Name,
    pub call_seq: Option<u32>,
    /// Its name, or its id if the scenario does not have it.
    pub pool: Name,
    /// The symbols of what the pool got and what it paid. `None` for a pool that the scenario does not have.
    pub tokens: Option<[Name; 2]>,
    pub amount_in: U256,
    pub amount_out: U256,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LiquidationRow {
    pub step: i32,
    /// The place of its log among the episode's.
    pub seq: u32,
    pub protocol: Name,
    /// An agent, `keeper` or `event`.
    pub liquidator: Name,
    /// An agent, or else an address.
    pub borrower: Name,
    /// `None` for a token that the scenario does not have.
    pub debt_token: Option<Name>,
    pub repaid: U256,
    pub collateral_token: Option<Name>,
    pub seized: U256,
}

/// What one reserve or market of a lender pays and charges at the end of a step.
#[derive(Clone, Debug, PartialEq)]
pub struct RateRow {
    pub step: i32,
    pub protocol: Name,
    pub rates: Rates,
}

/// Rates are yearly fractions, before compounding.
#[derive(Clone, Debug, PartialEq)]
pub struct Rates {
    /// The symbol of a reserve's token, or the name of a market.
    pub market: Name,
    /// The symbol of what is lent.
    pub token: Name,
    pub supply: f64,
    pub borrow: f64,
    /// The share of what is supplied that is lent out.
    pub lent_out: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trades {
    pub swaps: Vec<SwapRow>,
    pub liquidations: Vec<LiquidationRow>,
}

/// An episode's record with the rows that it has no field for. [`EpisodeRecord`] cannot gain a field, since programs
/// name them all, so each new table goes here.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct CompleteRecord {
    pub record: EpisodeRecord,
    pub trades: Trades,
    pub rates: Vec<RateRow>,
    pub extremes: Vec<ExtremeRow>,
    pub liquidity: Vec<LiquidityRow>,
    pub performance: Vec<PerformanceRow>,
    pub program_states: Vec<crate::ProgramState>,
}

impl From<EpisodeRecord> for CompleteRecord {
    fn from(record: EpisodeRecord) -> Self {
        Self { record, ..Self::default() }
    }
}

impl Deref for CompleteRecord {
    type Target = EpisodeRecord;

    fn deref(&self) -> &EpisodeRecord {
        &self.record
    }
}

impl DerefMut for CompleteRecord {
    fn deref_mut(&mut self) -> &mut EpisodeRecord {
        &mut self.record
    }
}
