//! A sweep as a heat map: its first key across, and its others down.

use serde::Serialize;
use serde_json::Value;

use super::VariantFigures;
use crate::grid::pairs;

const MAX_AGENTS: usize = 4;
/// In all the maps of a page.
const MAX_CELLS: usize = 20_000;

#[derive(Serialize)]
pub(super) struct HeatMap {
    scenario: String,
    agent: String,
    across: String,
    down: String,
    columns: Vec<String>,
    rows: Vec<(String, Vec<Option<Cell>>)>,
}

#[derive(Clone, Serialize)]
struct Cell {
    mean_pnl_usd: f64,
    /// From 0 for the map's lowest to 100 for its highest.
    heat: u8,
    /// Episodes.
    not_passed: u64,
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Those for each agent whose PnL the sweep changes.
pub(super) fn maps(variants: &[VariantFigures]) -> Vec<HeatMap> {
    let mut maps = Vec::new();
    let mut room = MAX_CELLS;
    for sweep in variants.chunk_by(|one, other| one.scenario == other.scenario) {
        let agents = sweep.iter().map(|variant| variant.agents.len()).max().unwrap_or(0);
        for map in (0..agents).filter_map(|agent| map(sweep, agent)).take(MAX_AGENTS) {
            let Some(left) = room.checked_sub(map.rows.len() * map.columns.len()) else { return maps };
            room = left;
            maps.push(map);
        }
    }
    maps
}

fn map(sweep: &[VariantFigures], agent: usize) -> Option<HeatMap> {
    let swept = sweep.iter().find_map(|one| one.variant.as_object().filter(|keys| !keys.is_empty()))?;
    let keys: Vec<_> = swept.keys().cloned().collect();
    let (across, down) = keys.split_first()?;
    let pnl = |variant: &VariantFigures| Some(variant.agents.get(agent)?.mean_pnl_usd?.value);
    let [low, high] = [f64::min, f64::max].map(|pick| sweep.iter().filter_map(pnl).reduce(pick));
    let (low, width) = (low?, Some(high? - low?).filter(|width| *width > 0.0)?);
    let row_of = |one: &VariantFigures| {
        down.iter().map(|key| pairs(&text(&one.variant[key]))).collect::<Vec<_>>().join(", ")
    };
    let labels = |of: &dyn Fn(&VariantFigures) -> String| {
        let mut seen = std::collections::BTreeSet::new();
        sweep.iter().map(of).filter(|label| seen.insert(label.clone())).collect::<Vec<_>>()
    };
    let columns = labels(&|one| text(&one.variant[across]));
    let mut rows: Vec<_> =
        labels(&row_of).into_iter().map(|label| (label, vec![None; columns.len()])).collect();
    for one in sweep {
        let row = row_of(one);
        let column = text(&one.variant[across]);
        let cell = pnl(one).map(|usd| Cell {
            mean_pnl_usd: usd,
            heat: ((usd - low) / width * 100.0) as u8,
            not_passed: one.counts.episodes - one.counts.passed,
        });
        rows.iter_mut().find(|(label, _)| *label == row)?.1
            [columns.iter().position(|label| *label == column)?] = cell;
    }
    let name = sweep.iter().find_map(|one| one.agents.get(agent))?.agent.clone();
    Some(HeatMap {
        scenario: sweep[0].scenario.clone(),
        agent: name,
        across: across.clone(),
        down: down.join(", "),
        columns,
        rows,
    })
}
