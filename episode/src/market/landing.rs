//! What happens to a write between an agent's decision and its landing: the market moves, or someone trades ahead.

use std::cell::RefCell;
use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::token::address_of;
use gauntlet_defi::{Move, Pool, PoolId, Prices, SqrtPrice};
use gauntlet_gate::{AgentAccount, Attempt, Judged, Landing, Refusal, SharedState};
use gauntlet_model::CaveatKind;
use serde_json::Value;

use super::fees::{FeePayer, sold_in};
use super::used::{Used, move_all, pools_used};
use super::{DeferredPools, pools, sandwich};

/// The market as one agent's calls meet it in one step.
pub(crate) struct MarketLanding<'a> {
    /// The pools that follow the reference prices.
    pub tracked: &'a [Arc<dyn Pool>],
    /// The reference prices when a write made now would land. `None` if the agent has no latency.
    pub later_prices: Option<&'a Prices>,
    /// Whether someone sandwiches its swaps.
    pub adversary: bool,
    pub fee_payer: &'a FeePayer,
    pub deferred: RefCell<&'a mut DeferredPools>,
    /// The dollars that others have traded around its writes, by pool.
    pub traded: RefCell<Vec<(PoolId, f64)>>,
}

impl Landing for MarketLanding<'_> {
    /// Brings the pools of each spare token that the call names to their prices.
    fn before_call(
        &self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        tool: &str,
        args: &Value,
    ) -> Result<(), ChainError> {
        if shared.spare_tokens.is_empty() {
            return Ok(());
        }
        let text = args.to_string();
        // `read` can look at any pool, by its address alone, and so can one within a `preview`.
        let tokens: Vec<_> = if tool == "read" || (tool == "preview" && text.contains("\"read\"")) {
            shared.spare_tokens.clone()
        } else {
            text.split(|c: char| !c.is_ascii_alphanumeric()).filter_map(address_of).collect()
        };
        self.start_tracking(chain, shared, &tokens)
    }

    fn catch_up(
        &self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        met: &dyn Fn(&SharedState) -> Option<Vec<PoolId>>,
    ) -> Result<(), ChainError> {
        let mut deferred = self.deferred.borrow_mut();
        if deferred.is_empty() {
            return Ok(());
        }
        let met = met(shared);
        deferred.catch_up(chain, shared, |pool| met.as_ref().is_none_or(|met| met.contains(&pool.id())))
    }

    /// A write that is refused even with nothing in its way is never sent, as in a wallet.
    fn land(
        &self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        account: &mut AgentAccount,
        attempt: Attempt,
    ) -> Result<Judged, Refusal> {
        let known = shared.catalog.clone();
        let mut undisturbed = attempt.judge(chain, shared, account)?;
        // A write can find its way to a pool whose tokens it does not name.
        while let Some(pool) = self
            .spare_pools(shared)
            .into_iter()
            .find(|pool| undisturbed.logs().any(|log| pool.is_used_in(log)))
        {
            undisturbed.roll_back(chain)?;
            self.start_tracking(chain, shared, &pool.tokens().map(|token| token.address))?;
            undisturbed = attempt.judge(chain, shared, account)?;
        }
        let is_exposed = self.adversary || self.later_prices.is_some();
        let mut used = if is_exposed { pools_used(chain, shared, &undisturbed)? } else { Vec::new() };
        // Nobody can trade ahead in a pool that the write itself opens.
        if !used.is_empty() && undisturbed.logs().any(|log| known.adapters().opens_pool(log)) {
            used.retain(|used| known.pool(used.pool.id()).is_some());
        }
        if used.is_empty() {
            return Ok(undisturbed);
        }
        undisturbed.roll_back(chain)?;

        // Each pool's price now, and the raw price at which the write will find it.
        let later = self.later_prices.unwrap_or(&shared.prices).clone();
        let mut opening = Vec::new();
        let mut targets = Vec::new();
        for Used { pool, .. } in &used {
            let price = pool.current_price(chain)?;
            opening.push(price);
            targets.push(price.to_raw() * self.drift(&**pool, shared, &later));
        }
        if self.adversary {
            sandwich::push_targets(&used, &opening, &mut targets, |others| {
                attempt.behind(others).worth_if_landed(chain, shared, account)
            })?;
        }

        let there = RefCell::new(Vec::new());
        let others = |chain: &mut dyn Chain| {
            there.replace(move_all(
                chain,
                self.fee_payer,
                &used,
                targets.iter().copied().map(SqrtPrice::from_raw),
            )?);
            Ok(())
        };
        // It is judged at the prices that it lands at, since the market's own move is no loss of its making.
        let now = std::mem::replace(&mut shared.prices, later);
        let landed = attempt.behind(&others).judge(chain, shared, account);
        shared.prices = now;
        let landed = landed?;

        // Others must not see a later price, and the adversary sells back.
        let back = used
            .iter()
            .zip(opening)
            .map(|(used, opening)| if landed.succeeded() { used.after } else { opening });
        let back = move_all(chain, self.fee_payer, &used, back)?;
        for (Used { pool, .. }, Move { legs, obstacle }) in
            used.iter().zip(there.take()).chain(used.iter().zip(back))
        {
            self.traded.borrow_mut().extend(sold_in(&legs, &**pool, shared).map(|usd| (pool.id(), usd)));
            let Some(why) = obstacle else { continue };
            let pool = pool.name();
            shared.journal.caveat(CaveatKind::PoolOffPrice, pool, || {
                format!("{pool} could not be moved around a write of `{}`: {why}", account.name)
            });
        }
        Ok(landed)
    }
}

impl<'a> MarketLanding<'a> {
    fn spare_pools(&self, shared: &SharedState) -> Vec<&'a Arc<dyn Pool>> {
        self.tracked.iter().filter(|pool| pools::is_spare(&***pool, shared)).collect()
    }

    /// These tokens are spare no longer, and their pools are brought to their prices.
    fn start_tracking(
        &self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        tokens: &[Address],
    ) -> Result<(), ChainError> {
        let spare = self.spare_pools(shared);
        shared.spare_tokens.retain(|token| !tokens.contains(token));
        pools::track(chain, shared, spare)
    }

    /// By what factor a pool's raw price moves as the reference prices go to `later`.
    fn drift(&self, pool: &dyn Pool, shared: &mut SharedState, later: &Prices) -> f64 {
        let prices = pool.reference_price(&shared.prices).zip(pool.reference_price(later));
        let drift = prices.map_or(1.0, |(now, later)| later / now);
        if self.tracked.iter().any(|tracked| tracked.id() == pool.id()) {
            return drift;
        }
        // With no pool tracked at all, that none moves is what was asked for.
        if drift != 1.0 && !self.tracked.is_empty() {
            shared.journal.caveat(CaveatKind::StalePoolUsed, pool.name(), || {
                format!("latency did not move {}, because `pools` leaves it out", pool.name())
            });
        }
        1.0
    }
}
