//! The events that act on the chain. Those that only move a price, a feed or the clock are the market's.

mod admin;
mod pools;

use std::sync::Arc;

use gauntlet_agents::{Names, Scene, Stop};
use gauntlet_chain::{Chain, Receipt};
use gauntlet_model::Problem;
use gauntlet_protocols::oracle;
use gauntlet_protocols::token::wrapped;
use gauntlet_scenarios::Scenario;
use gauntlet_scenarios::events::Effect;

use crate::Error;

/// Undoes a hazard.
pub(crate) type Ending = Arc<dyn Fn(&mut dyn Chain, &mut Scene) -> Result<(), Stop> + Send + Sync>;
/// An event with its names resolved. Starting it gives the way to end it, if it can be ended.
pub(crate) type Hazard =
    Box<dyn Fn(&mut dyn Chain, &mut Scene) -> Result<Option<Ending>, Stop> + Send + Sync>;

pub(crate) fn of(
    chain: &mut dyn Chain,
    scenario: &Scenario,
    names: &Names,
) -> Result<Vec<Option<Hazard>>, Error> {
    let each = scenario.events.iter().enumerate();
    each.map(|(index, event)| {
        resolve(chain, &event.effect, names)
            .map_err(|error| error.at(&event.written.0).at(index).at("events"))
    })
    .collect()
}

/// To add a hazard, give it a type in the scenario format, a function, and a line here.
fn resolve(chain: &mut dyn Chain, effect: &Effect, names: &Names) -> Result<Option<Hazard>, Error> {
    Ok(Some(match effect {
        Effect::PullLiquidity(pull) => pools::pull_liquidity(pull, names)?,
        Effect::Whale(whale) => pools::whale(whale, names)?,
        Effect::Pause(pause) => admin::pause(chain, pause, names)?,
        Effect::Blacklist(listing) => admin::blacklist(chain, listing, names)?,
        Effect::Aave(change) => admin::change_aave(change, names)?,
        Effect::Call(call) => admin::any_call(call, names)?,
        Effect::Oracle(fault)
            if oracle::price(chain, names.venue, wrapped(names.token("token", &fault.token)?.address))?
                .is_none() =>
        {
            return Err(Problem::new(format!("this world has no oracle for {}", &*fault.token))
                .at("token")
                .into());
        }
        Effect::Shock(_)
        | Effect::Oracle(_)
        | Effect::FeeSpike(_)
        | Effect::SequencerOutage(_)
        | Effect::Warp(_) => return Ok(None),
    }))
}

/// Keeps the logs of an event's transaction. If that failed, the scenario is not the one that was meant.
fn must_land(scene: &mut Scene, receipt: &Receipt) -> Result<(), Stop> {
    if !receipt.succeeded() {
        return Err(Stop::Setup(Problem::new(format!(
            "it failed: {}",
            scene.venue.decoder().explain(&receipt.output)
        ))));
    }
    scene.journal.record(&"event".into(), None, receipt, scene.venue.decoder());
    Ok(())
}
