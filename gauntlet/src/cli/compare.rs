//! `gauntlet compare`.

use std::collections::BTreeSet;

use clap::Args;
use gauntlet_model::text::count;
use gauntlet_reports::compare::{Comparison, Metric, Verdict};
use serde_json::json;

use super::report::Which;
use super::{Exit, Strict, print, print_json};
use crate::analysis::pairing::Chosen;
use crate::{Error, Reader};

/// Tell whether B does better than A on the seeds that they share
#[derive(Args)]
pub(super) struct Compare {
    /// A run (its id, `last` or `previous`), a scenario, an agent or a swept KEY=VALUE; or several, with commas between
    a: String,
    /// The same, for the challenger
    b: String,
    #[arg(long, default_value = "pnl", value_parser = Metric::NAMED.map(|(name, _)| name))]
    metric: String,
    /// Exit 1 if B is worse, and 3 if a shared seed could not be run
    #[arg(long)]
    fail_on_regression: bool,
    /// Only this agent
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    strict: Strict,
    #[command(flatten)]
    which: Which,
}

impl Compare {
    pub fn run(self) -> Exit {
        let reader = Reader::open(&self.which.db.path)?;
        let shared =
            [&self.which.run, &self.agent, &self.which.scenario].into_iter().flatten().map(String::as_str);
        let [a, b] = [&self.a, &self.b].map(|side| {
            Chosen::find(&reader, &side.split(',').map(str::trim).chain(shared.clone()).collect::<Vec<_>>())
        });
        let (mut a, mut b) = (a?, b?);
        self.strict.mark_unchecked(&reader, &mut a.episodes)?;
        self.strict.mark_unchecked(&reader, &mut b.episodes)?;
        let pairs = a.pairs(&b);
        let metric = Metric::NAMED
            .iter()
            .find(|(name, _)| *name == self.metric)
            .map_or(Metric::Pnl, |(_, metric)| *metric);
        let mut comparisons: Vec<_> = pairs.iter().map(|[a, b]| Comparison::new(a, b, metric, 1)).collect();
        // A pair that is equal throughout, such as a bystander, cannot give a false finding.
        let at_risk = comparisons.iter().filter(|comparison| comparison.verdict != Verdict::Same).count();
        comparisons = pairs.iter().map(|[a, b]| Comparison::new(a, b, metric, at_risk)).collect();
        if comparisons.iter().all(|one| one.seeds + one.errors + one.unfinished[0] + one.unfinished[1] == 0) {
            return Err(Error::BadInput(format!(
                "`{}` and `{}` have no scenario, agent and seed in common; add a term to each, as in last,guard",
                self.a, self.b
            )));
        }
        let has_regressed = comparisons.iter().any(|comparison| comparison.regression);
        let compared = pairs.iter().flatten().flat_map(|side| side.episodes);
        let with_caveats: BTreeSet<_> = compared
            .filter(|episode| episode.history.caveats().next().is_some())
            .map(|episode| &episode.id)
            .collect();
        if self.json {
            print_json(
                &json!({ "regression": has_regressed, "with_caveats": with_caveats.len(), "comparisons": comparisons }),
            )?;
        } else {
            print(&comparisons.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))?;
            if !with_caveats.is_empty() {
                print(&format!(
                    "! {} with caveats, which `gauntlet report` lists\n",
                    count(with_caveats.len(), "episode")
                ))?;
            }
        }
        if self.strict.is_set && !with_caveats.is_empty() {
            return Ok(3);
        }
        let exit = if comparisons.iter().any(|comparison| comparison.errors > 0) {
            3
        } else {
            u8::from(has_regressed)
        };
        Ok(if self.fail_on_regression { exit } else { 0 })
    }
}
