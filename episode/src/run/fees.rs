//! Paying each step's volume to the pools that get it as fees.

use gauntlet_chain::ChainError;
use gauntlet_defi::{Pool, Stake};
use gauntlet_model::CaveatKind;
use gauntlet_scenarios::events::Effect;

use super::EpisodeState;
use crate::Episode;
use crate::market::{Tracking, Traded, pools};

impl Episode {
    /// `tracking` is for those pools that are tracked at all.
    pub(super) fn pay_fees(&mut self, all_traded: &[Traded], tracking: Tracking) -> Result<(), ChainError> {
        for traded in all_traded {
            let pool = &*traded.pool;
            let mut stakes = self.state.liquidity.stakes_in(pool.id());
            if traded.usd > 0.0 && !stakes.is_empty() {
                self.note_stretched_pull(pool);
            }
            let EpisodeState { shared, fee_payer, real_stakes, .. } = &mut self.state;
            stakes.extend(
                real_stakes.iter().filter(|(id, _)| *id == pool.id()).map(|(_, stake)| stake.clone()),
            );
            let tracking = if self.stage.tracks(pool) { tracking } else { Tracking::Never };
            if !pools::is_spare(pool, shared) {
                fee_payer.pay(&mut *self.chain, shared, traded, &stakes, tracking)?;
            }
        }
        Ok(())
    }

    /// Takes those pools to their prices, which is a part of their volume and earns them nothing more.
    pub(super) fn pay_nothing(&mut self) -> Result<(), ChainError> {
        let shared = &self.state.shared;
        let paid = self
            .stage
            .market
            .volumes
            .iter()
            .filter(|volume| volume.is_paid_as_fees)
            .map(|volume| &volume.pool);
        let open = paid.filter(|pool| {
            shared.catalog.pool(pool.id()).is_some() && pool.reference_price(&shared.prices).is_some()
        });
        self.pay_fees(&open.map(Traded::nothing).collect::<Vec<_>>(), Tracking::Now)
    }

    /// What an agent's wallet had in a pool before `setup` is a part of the liquidity that the real swaps met. It is
    /// kept with a minus sign, so that it does not count twice.
    pub(super) fn note_real_stakes(&mut self) -> Result<(), ChainError> {
        for volume in self.stage.market.volumes.iter().filter(|volume| volume.is_real()) {
            for holder in self.stage.agents.iter().flat_map(|agent| agent.accounts.holders()) {
                for Stake { position, prices, liquidity, .. } in
                    volume.pool.stakes(&mut *self.chain, *holder)?
                {
                    self.state
                        .real_stakes
                        .push((volume.pool.id(), Stake::between(position, prices, -liquidity)));
                }
            }
        }
        Ok(())
    }

    /// Whether any begins or ends.
    pub(super) fn has_events_at(&self, step: u64) -> bool {
        let timeline = self.state.market.timeline();
        (0..timeline.events().len())
            .map(|index| timeline.steps(index))
            .any(|steps| steps.start == step || steps.end == step)
    }

    /// Liquidity stays out for whole steps, and an agent's share of the fees is larger for all that time.
    fn note_stretched_pull(&mut self, pool: &dyn Pool) {
        let EpisodeState { market, shared, .. } = &mut self.state;
        let (timeline, step_length) = (market.timeline(), shared.step_length.0);
        for (index, effect) in timeline.active((shared.journal.step as u64).saturating_sub(1)) {
            let (Effect::PullLiquidity(pull), steps) = (effect, timeline.steps(index)) else { continue };
            let is_of_pool = || {
                shared
                    .catalog
                    .pools_named(&pull.pool)
                    .is_ok_and(|all| all.iter().any(|it| it.id() == pool.id()))
            };
            if pull.r#for.is_some_and(|length| 10 * (steps.end - steps.start) * step_length > 11 * length.0)
                && is_of_pool()
            {
                shared.journal.caveat(CaveatKind::FeesDependOnStep, pool.name(), || {
                    format!(
                        "liquidity is pulled from {} for whole steps, which is longer than the event says, and \
                         agents earn more meanwhile; shorten `step`",
                        pool.name()
                    )
                });
            }
        }
    }
}
