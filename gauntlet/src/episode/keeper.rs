//! The keeper, who liquidates any agent that a protocol lets it, since on Base someone would.

use gauntlet_chain::ChainError;
use gauntlet_model::CaveatKind;
use gauntlet_reports::grid::health;

use super::{Episode, Moment};

/// A liquidation may take only half a loan, and leave the rest open to another.
const MAX_LIQUIDATIONS_A_STEP: usize = 32;

impl Episode {
    /// Notes each borrower's health as it stands, and then has the keeper act if it is to.
    pub(super) fn watch_loans(&mut self, liquidate: bool) -> Result<(), ChainError> {
        let (chain, Moment { scene, players, .. }) = (&mut *self.chain, &mut self.now);
        for player in players.iter_mut() {
            if player.books.latest.loans.is_empty() && player.actor.lowest_health.is_infinite() {
                continue;
            }
            for round in 0..=MAX_LIQUIDATIONS_A_STEP {
                let portfolio = player.actor.portfolio(chain, scene)?;
                player.actor.observe_health(&portfolio);
                if round == 0 {
                    player.actor.attribution.observe(&portfolio, &scene.prices, false);
                }
                if !liquidate || portfolio.health_factor() >= 1.0 {
                    break;
                }
                let why_not = if round == MAX_LIQUIDATIONS_A_STEP {
                    format!("it stops at {MAX_LIQUIDATIONS_A_STEP} liquidations in a step")
                } else {
                    let Some(receipt) =
                        scene.venue.try_to_liquidate(chain, player.actor.address(), &portfolio)?
                    else {
                        break;
                    };
                    if receipt.succeeded() {
                        scene.journal.record(&"keeper".into(), None, &receipt, scene.venue.decoder());
                        continue;
                    }
                    scene.venue.decoder().explain(&receipt.output)
                };
                let name = &player.actor.name;
                scene.journal.caveat(CaveatKind::NotLiquidated, name, || {
                    format!(
                        "the keeper could not liquidate `{name}` at a health of {}: {why_not}",
                        health(portfolio.health_factor())
                    )
                });
                break;
            }
        }
        self.book_liquidations()
    }

    /// Counts the liquidations in the newest logs, whoever made them, and keeps any debt that they wrote off.
    pub(super) fn book_liquidations(&mut self) -> Result<(), ChainError> {
        let Moment { scene, players, logs_searched, .. } = &mut self.now;
        let logs = &scene.journal.history.logs;
        let new = &logs[std::mem::replace(logs_searched, logs.len())..];
        let liquidations: Vec<_> =
            new.iter().filter_map(|entry| scene.venue.liquidation(&entry.log)).collect();
        for borrower in liquidations
            .iter()
            .map(|liquidation| liquidation.borrower)
            .collect::<std::collections::BTreeSet<_>>()
        {
            let Some(player) = players.iter_mut().find(|player| player.actor.address() == borrower) else {
                continue;
            };
            for liquidation in liquidations.iter().filter(|liquidation| liquidation.borrower == borrower) {
                player.books.liquidations += u32::from(liquidation.seized);
                if let Some((token, amount)) = liquidation.written_off
                    && let Some(token) = scene.venue.token_at(token)
                {
                    player.actor.write_off(token, amount);
                }
            }
            let portfolio = player.actor.portfolio(&mut *self.chain, scene)?;
            player.actor.attribution.observe(&portfolio, &scene.prices, true);
        }
        Ok(())
    }
}
