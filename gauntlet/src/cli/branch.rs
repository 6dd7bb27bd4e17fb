//! `gauntlet branch`.

use clap::Args;
use gauntlet_model::text::printable;
use gauntlet_reports::grid::indented;
use gauntlet_reports::story::title;
use gauntlet_reports::{Summary, beside};
use gauntlet_scenarios::{Seeds, Setting};
use serde_json::json;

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
        let engine = self.swarm.engine.open(&[past.world()])?;
        let options = self.stored.options();
        let batch = crate::Gauntlet::new(crate::Options {
            outside: self.models.options(options.offline),
            ..options
        })?
        .branch(&past, step, &self.settings, self.seeds, &engine)?;
        let (verdict, first_id) = self.swarm.run(batch, engine, crate::Batch::judge)?;
        let branch = &verdict.summary;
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
