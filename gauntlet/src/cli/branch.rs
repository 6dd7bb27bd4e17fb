//! `gauntlet branch`.

use std::path::Path;

use clap::Args;
use gauntlet_grimoire::{REPEATS, Reader, quote};
use gauntlet_model::text::printable;
use gauntlet_reports::grid::indented;
use gauntlet_reports::story::title;
use gauntlet_reports::{Summary, beside};
use gauntlet_scenarios::{Seeds, Setting};
use serde_json::{Value, json};

use super::progress::notify;
use super::run::SwarmFlags;
use super::stored::{Stored, step_at, warn_of_changed_files};
use super::{Exit, print, print_json};

/// Keep a stored episode up to a step, and go on from there with other settings or other futures
#[derive(Args)]
pub(super) struct Branch {
    /// The first step that may differ: its number, or a time such as 6h15m or 06:15
    #[arg(long, value_name = "STEP|TIME")]
    at: String,
    /// Change a value from there on, as in agents.guard.params.target_health=1.5
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<Setting>,
    /// Take a key away from there on, as in agents.guard.grant.spend. This comes before any --set
    #[arg(long, value_name = "KEY", value_parser = |key: &str| Setting::new(key, Value::Null))]
    unset: Vec<Setting>,
    /// Run this many fresh futures [default: the parent's own]
    #[arg(long, value_name = "N|A..B")]
    seeds: Option<Seeds>,
    #[command(flatten)]
    swarm: SwarmFlags,
    #[command(flatten)]
    stored: Stored,
    #[command(flatten)]
    models: super::models::ModelFlags,
}

impl Branch {
    pub fn run(self) -> Exit {
        let (past, record) = self.stored.load(&self.swarm.db.path)?;
        warn_of_changed_files(&record.history);
        let step = step_at(&self.at, &past, &record.history, past.step_count() + 1)?;
        self.unset.iter().try_for_each(|unset| past.check_has_key(unset, step))?;
        let engine = self.swarm.engine.open(&[past.world()])?;
        let options = self.stored.options();
        let batch = crate::Gauntlet::new(crate::Options {
            outside: self.models.options(options.offline),
            ..options
        })?
        .branch(&past, step, &[self.unset, self.settings].concat(), self.seeds, &engine)?;
        let (verdict, first_id) = self.swarm.run(batch, engine, crate::Batch::judge)?;
        let branch = &verdict.summary;
        if branch.counts.episodes > 1 {
            warn_of_repeats(&self.swarm.db.path, &branch.run_id);
        }
        let mut parent = Summary::default();
        let index = parent.expect(&past.scenario, past.variant.clone(), "");
        parent.add(index, &record, None);
        if self.swarm.json {
            let mut result = json!(verdict);
            (result["episode_id"], result["parent_id"], result["branch_step"]) =
                (json!(first_id), json!(past.id), json!(step));
            result["parent"] = json!(parent.scenarios[0]);
            print_json(&result)?;
        } else {
            let heading = title(&past.scenario, &branch.scenarios[0].variant.to_string());
            let table = indented(&beside(&parent.scenarios[0], &branch.scenarios[0]));
            let caveats: String = verdict.caveats.iter().map(|caveats| format!("  ! {caveats}\n")).collect();
            let stored = match branch.counts.episodes {
                1 => format!("The branch is episode {first_id}"),
                _ => format!("The futures are the episodes of run {}", branch.run_id),
            };
            let failure =
                branch.failures.first().map(|first| format!("First: {first}\n")).unwrap_or_default();
            print(&printable(&format!(
                "Branched episode {} at step {step}: {heading}\n{table}{caveats}{stored}\n{failure}",
                past.id
            )))?;
        }
        Ok(verdict.exit_code(self.swarm.strict.is_set))
    }
}

/// Fresh seeds change nothing where nothing is left to chance, and a count of them would then claim too much.
fn warn_of_repeats(db: &Path, run: &str) {
    let sql = format!(
        "SELECT count(*), count(*) - {REPEATS} FROM episodes WHERE run_id = {} HAVING {REPEATS} > 0",
        quote(run)
    );
    // The futures are stored, so a writer that has taken the file since is no reason to fail.
    let Ok(table) = Reader::open(db).and_then(|reader| reader.query(&sql)) else { return };
    if let Some([Some(all), Some(kinds)]) = table.rows.first().map(Vec::as_slice) {
        notify(&format!(
            "warning: these {all} futures repeat each other, with only {kinds} distinct on the chain: little or nothing is left to chance"
        ));
    }
}
