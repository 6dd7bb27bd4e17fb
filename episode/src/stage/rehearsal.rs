//! Running `setup` once ahead, for the pools that it opens. A plan, an event or `volume` can then name those.

use std::sync::Arc;

use gauntlet_defi::Catalog;
use gauntlet_gate::SetupFailure;
use gauntlet_scenarios::Scenario;

use crate::{Engine, Episode, Stage};

/// Whether `setup` can reach a contract that opens a pool.
pub(super) fn is_needed(scenario: &Scenario) -> bool {
    let mut calls = scenario.agents.values().flat_map(|agent| &agent.setup);
    calls.any(|call| call.tool == "call" || !scenario.contracts.is_empty())
}

/// The catalog after `setup`, if it has more pools than before. `stage` has idle agents and no events.
pub(super) fn catalog_after_setup(stage: Stage) -> Result<Option<Arc<Catalog>>, SetupFailure> {
    let before = stage.catalog.pools().len();
    let mut episode = Episode::new(Arc::new(stage), 0, &Engine::Embedded)?;
    // Whatever stops it will stop the real episodes too, and be told there.
    let _ = episode.run_until(0);
    Ok(Some(episode.catalog()).filter(|after| after.pools().len() > before))
}
