//! The exchanges and protocols that a scenario declares, which may name its own contracts and so come after those.

use std::sync::Arc;

use gauntlet_agents::Interpreter;
use gauntlet_chain::View;
use gauntlet_defi::Names;
use gauntlet_gate::{InUse, Selection, SetupFailure, Tool, Toolset};
use gauntlet_scenarios::Scenario;

use crate::Extensions;

/// The tools on offer, with the scripts' functions for them.
#[derive(Clone)]
pub(super) struct Offer {
    pub tools: Arc<Toolset>,
    pub interpreter: Arc<Interpreter>,
}

/// All that the scenario has in use with its declarations. `None` if it has none.
pub(super) fn in_use(
    chain: &mut dyn View,
    scenario: &Scenario,
    selection: &Selection,
    names: &Names,
    extensions: &Extensions,
) -> Result<Option<(InUse, Vec<Tool>)>, SetupFailure> {
    let tables = [
        ("exchanges", &scenario.exchanges, extensions.declarers.exchange),
        ("protocols", &scenario.protocols, extensions.declarers.protocol),
    ];
    let mut declared = Vec::new();
    for (key, tables, declare) in tables {
        for (name, table) in tables {
            declared.push(declare(chain, names, name, table).map_err(|failure| failure.at(name).at(key))?);
        }
    }
    if declared.is_empty() {
        return Ok(None);
    }
    let in_use =
        extensions.registry().in_use_with(selection, &declared).map_err(|problem| problem.at("protocols"))?;
    Ok(Some((in_use, declared.into_iter().flat_map(|declared| declared.tools).collect())))
}
