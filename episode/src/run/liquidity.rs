//! Agents' positions in pools: how long each was open and in range, and how much was traded meanwhile.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use gauntlet_chain::{ChainError, View, if_stored};
use gauntlet_defi::{Pool, PoolId, Stake, Token};
use gauntlet_gate::SharedState;
use gauntlet_model::record::{HoldingKind, Name};
use gauntlet_model::{CaveatKind, LiquidityRow};

use super::EpisodeState;
use super::agent::RunningAgent;
use crate::{Episode, MarketStep};

/// No round trip leaves a range whose ends are this factor apart.
const WIDE_RANGE: f64 = 100.0;

#[derive(Clone, Default)]
pub(super) struct Liquidity {
    /// One for each position that there has been. Fees and losses are left for the end.
    rows: Vec<LiquidityRow>,
    /// The row of each, by its agent and its name.
    index: BTreeMap<(Name, Name), usize>,
    open: Vec<Open>,
    /// How many logs there were when those were found. Without a new one, none has changed.
    logs_seen: usize,
}

#[derive(Clone)]
struct Open {
    row: usize,
    /// `None` if its exchange does not tell.
    stake: Option<(Arc<dyn Pool>, Stake)>,
}

impl Liquidity {
    pub fn stakes_in(&self, pool: PoolId) -> Vec<Stake> {
        let stakes = self.open.iter().filter_map(|open| open.stake.as_ref());
        stakes.filter(|(own, _)| own.id() == pool).map(|(_, stake)| stake.clone()).collect()
    }

    /// The pool of each open position. `None` if an exchange does not tell.
    pub fn pools(&self) -> Option<Vec<PoolId>> {
        self.open.iter().map(|open| Some(open.stake.as_ref()?.0.id())).collect()
    }

    /// After the agents have been valued.
    pub fn find_open(
        &mut self,
        chain: &mut dyn View,
        shared: &SharedState,
        agents: &[RunningAgent],
    ) -> Result<(), ChainError> {
        let logs = shared.journal.history.logs.len();
        if std::mem::replace(&mut self.logs_seen, logs) == logs && shared.journal.step > 0 {
            return Ok(());
        }
        self.open.clear();
        for RunningAgent { account, books, .. } in agents {
            let held = || books.latest.of_kind(HoldingKind::Lp);
            let mut stakes = BTreeMap::new();
            for pool in shared.catalog.pools() {
                let is_in = |token: &&Token| held().any(|it| it.token.address == token.wrapped().address);
                for holder in account.accounts.holders().iter().filter(|_| pool.tokens().iter().any(is_in)) {
                    for stake in if_stored(pool.stakes(chain, *holder))?.unwrap_or_default() {
                        stakes.insert(
                            account.position_name(&stake.position, *holder, shared),
                            (pool.clone(), stake),
                        );
                    }
                }
            }
            let mut positions: Vec<&Name> = held().filter_map(|holding| holding.position.as_ref()).collect();
            positions.dedup();
            for position in positions {
                let stake = stakes.remove(position);
                let row =
                    *self.index.entry((account.name.clone(), position.clone())).or_insert(self.rows.len());
                if row == self.rows.len() {
                    self.rows.push(LiquidityRow {
                        agent: account.name.clone(),
                        position: position.clone(),
                        pool: stake.as_ref().map(|(pool, _)| pool.name().clone()),
                        first_step: shared.journal.step,
                        seconds_open: 0.0,
                        seconds_in_range: stake.as_ref().map(|_| 0.0),
                        fees_usd: 0.0,
                        lvr_usd: 0.0,
                        volume_usd: None,
                    });
                }
                self.open.push(Open { row, stake });
            }
        }
        Ok(())
    }

    pub fn into_rows(mut self, agents: &[RunningAgent]) -> Vec<LiquidityRow> {
        let accounts: BTreeMap<_, _> =
            agents.iter().map(|agent| (&agent.account.name, &agent.account)).collect();
        for row in &mut self.rows {
            let pooled = accounts[&row.agent].attribution.pooled(&row.position);
            (row.fees_usd, row.lvr_usd) = (pooled.fees, pooled.lost_to_arbitrage);
        }
        self.rows
    }
}

impl Episode {
    /// Each open position that earns between two prices, with those, as its pool's name has them.
    #[doc(hidden)]
    pub fn ranges(&self) -> impl Iterator<Item = (&LiquidityRow, [f64; 2])> {
        let Liquidity { open, rows, .. } = &self.state.liquidity;
        open.iter().filter_map(|open| {
            let (pool, stake) = open.stake.as_ref()?;
            let [one, other] = stake.prices.map(|price| pool.as_named(price));
            Some((&rows[open.row], [one.min(other), one.max(other)]))
        })
    }

    /// Adds the time since the step before to each position that was open in it.
    pub(super) fn note_time_in_range(&mut self, moved: &MarketStep) -> Result<(), ChainError> {
        let EpisodeState { liquidity, market, shared, .. } = &mut self.state;
        let seconds = shared.step_length.0 as f64;
        let mut spent = BTreeMap::new();
        for Open { row, stake } in &liquidity.open {
            let row = &mut liquidity.rows[*row];
            row.seconds_open += seconds;
            let Some((pool, stake)) = stake else { continue };
            if let Entry::Vacant(unknown) = spent.entry(pool.id()) {
                let is_tracked = self.stage.tracks(&**pool);
                let mut parts = if is_tracked { market.time_spent(&**pool) } else { Vec::new() };
                if parts.is_empty() {
                    parts.push((1.0, [pool.current_price(&mut *self.chain)?.to_raw(); 2]));
                }
                unknown.insert(parts);
            }
            let in_range: f64 =
                spent[&pool.id()].iter().map(|(share, prices)| share * stake.share_of(*prices)).sum();
            *row.seconds_in_range.get_or_insert(0.0) += in_range * seconds;

            let as_swaps =
                moved.volume_usd.iter().find(|(other, _)| other.id() == pool.id()).map(|(_, usd)| *usd);
            let as_fees =
                moved.traded.iter().find(|traded| traded.pool.id() == pool.id()).map(|traded| traded.usd);
            if let Some(usd) = as_swaps.filter(|_| !shared.sequencer_is_down).or(as_fees) {
                *row.volume_usd.get_or_insert(0.0) += usd;
            }
            if as_swaps.is_some() && stake.prices[1] < stake.prices[0] * WIDE_RANGE {
                shared.journal.caveat(CaveatKind::FeesDependOnStep, pool.name(), || {
                    format!(
                        "`{}` has a range in {}, whose volume is a few large swaps a step, so its fees change with \
                         `step`; set volume_as = \"fees\"",
                        row.agent,
                        pool.name()
                    )
                });
            }
        }
        Ok(())
    }
}
