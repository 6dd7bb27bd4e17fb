//! Runs, and the verdict on each.

use std::collections::BTreeMap;

use gauntlet_grimoire::{BEFORE_CAVEATS, REPEATS, Reader, Scope, quote};
use gauntlet_reports::PropertySummary;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::rows::{UNCHECKED, listed, rows};
use crate::{Answer, Result};

const RUNS_A_PAGE: usize = 50;
const COMMAND_CHARS: usize = 2_000;

#[derive(Serialize, Deserialize)]
struct Run {
    run_id: String,
    started_at: String,
    command: String,
    version: String,
    world: String,
    /// Whether it resumed or merged others' episodes.
    adopts: bool,
    planned: u64,
    in_other_shards: u64,
    /// Its kind, scenario and result in words, if it was a search.
    search: Option<Value>,
    #[serde(default)]
    not_run: u64,
    #[serde(default)]
    is_live: bool,
    /// Whether the version that stored it looked for caveats.
    #[serde(default)]
    has_caveats_checked: bool,
}

/// What a run's episodes add up to.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    #[serde(skip_serializing)]
    of_run: String,
    episodes: u64,
    passed: u64,
    failed: u64,
    crashed: u64,
    timeout: u64,
    error: u64,
    /// Of those that passed.
    unchecked: u64,
    repeats: u64,
    with_caveats: u64,
    caveat_kinds: Vec<String>,
    scenarios: Vec<String>,
    /// Of a branch.
    parent_id: Option<String>,
    branch_step: Option<i32>,
}

/// How one property did in one variant.
#[derive(Deserialize)]
struct Held {
    of_run: String,
    property: String,
    held: u64,
    failed: u64,
    min_pass_rate: Option<f64>,
}

pub fn page(reader: &Reader, page: u32) -> Answer {
    let which =
        format!("ORDER BY run_id DESC LIMIT {} OFFSET {}", RUNS_A_PAGE + 1, page as usize * RUNS_A_PAGE);
    let mut runs = stored(reader, &which)?;
    let has_more = runs.len() > RUNS_A_PAGE;
    runs.truncate(RUNS_A_PAGE);
    Ok(json!({ "runs": judged(reader, runs)?, "has_more": has_more }))
}

pub fn one(reader: &Reader, name: &str) -> Answer {
    let runs = stored(reader, &format!("WHERE run_id = {}", quote(&reader.find_run(name)?)))?;
    Ok(judged(reader, runs)?.pop().unwrap_or_default())
}

/// A query for a run's rows of `episodes`.
pub fn episodes_of(reader: &Reader, run: &str) -> Result<String> {
    Ok(members(&stored(reader, &format!("WHERE run_id = {}", quote(run)))?))
}

fn stored(reader: &Reader, which: &str) -> Result<Vec<Run>> {
    let sql = format!(
        "SELECT run_id, started_at, left(command, {COMMAND_CHARS}) AS command, version, world,
             run_id IN (SELECT DISTINCT run_id FROM store.adopted) AS adopts,
             (SELECT coalesce(sum(episodes), 0) FROM plans WHERE plans.run_id = runs.run_id) AS planned,
             (SELECT coalesce(sum(in_all_shards - episodes), 0) FROM plans WHERE plans.run_id = runs.run_id) AS in_other_shards,
             (SELECT any_value({{kind: kind, scenario: scenario, told: result->'told',
                 with_caveats: result->'with_caveats', caveats: result->'caveats'}}) FROM searches
                 WHERE searches.run_id = runs.run_id) AS search,
             {is_relayed} AND run_id = (SELECT max(run_id) FROM runs) AS is_live,
             version <> {before} AS has_caveats_checked
         FROM runs {which}",
        is_relayed = reader.is_relayed(),
        before = quote(BEFORE_CAVEATS)
    );
    rows(reader, &sql)
}

/// A query for their episodes, each with the run that it counts for as `of_run`. Only a run that adopts can have both an
/// episode and one that replaces it, and sorting those out is slow.
fn members(runs: &[Run]) -> String {
    let plain = listed(runs.iter().filter(|run| !run.adopts).map(|run| &run.run_id));
    let adopting = runs.iter().filter(|run| run.adopts).map(|run| {
        format!(
            " UNION ALL SELECT {}, * FROM ({})",
            quote(&run.run_id),
            Scope::Run(run.run_id.clone()).episodes()
        )
    });
    format!(
        "SELECT run_id AS of_run, * FROM episodes WHERE run_id IN {plain}{}",
        adopting.collect::<String>()
    )
}

fn judged(reader: &Reader, runs: Vec<Run>) -> Result<Vec<Value>> {
    let members = members(&runs);
    let statuses = ["passed", "failed", "crashed", "timeout", "error"]
        .map(|status| format!("count(*) FILTER (status = '{status}') AS {status}"));
    let tallies = format!(
        "SELECT * REPLACE (coalesce(with_caveats, 0) AS with_caveats, coalesce(caveat_kinds, []) AS caveat_kinds) FROM (
             SELECT of_run, count(*) AS episodes, {}, count(*) FILTER ({UNCHECKED}) AS unchecked,
                 {REPEATS} AS repeats, list_sort(list(DISTINCT scenario)) AS scenarios,
                 min(parent_id) AS parent_id, min(branch_step) AS branch_step FROM ({members}) GROUP BY ALL
         ) LEFT JOIN (
             SELECT of_run, count(DISTINCT episode_id) AS with_caveats, list_sort(list(DISTINCT kind)) AS caveat_kinds
             FROM caveats JOIN ({members}) USING (episode_id) GROUP BY ALL
         ) USING (of_run)",
        statuses.join(", ")
    );
    let mut tallies: BTreeMap<_, _> =
        rows::<Tally>(reader, &tallies)?.into_iter().map(|tally| (tally.of_run.clone(), tally)).collect();
    let checks: Vec<Held> = rows(
        reader,
        &format!(
            "SELECT of_run, property, count(*) FILTER (passed) AS held, count(*) FILTER (NOT passed) AS failed,
                 max(min_pass_rate) AS min_pass_rate
             FROM checks JOIN ({members}) USING (episode_id) GROUP BY of_run, inputs_id, property ORDER BY property"
        ),
    )?;
    let judge = |mut run: Run| {
        let tally = tallies.remove(&run.run_id).unwrap_or_default();
        run.not_run = if run.adopts {
            reader.not_run(&run.run_id, None)?
        } else {
            run.planned.saturating_sub(tally.episodes)
        };
        let own: Vec<_> = checks.iter().filter(|check| check.of_run == run.run_id).collect();
        let mut broken: Vec<_> =
            own.iter().filter(|check| !check.is_met()).map(|check| &check.property).collect();
        broken.dedup();
        let verdict = match () {
            () if run.is_live => "running",
            () if run.search.is_some() => "search",
            () if !broken.is_empty() || tally.crashed + tally.timeout > 0 => "failed",
            () if tally.error + run.not_run + run.in_other_shards > 0 || tally.episodes == 0 => "incomplete",
            () if own.is_empty() => "unjudged",
            () => "passed",
        };
        let mut whole = json!(run);
        (whole["verdict"], whole["broken"], whole["tally"]) = (json!(verdict), json!(broken), json!(tally));
        Ok(whole)
    };
    runs.into_iter().map(judge).collect()
}

impl Held {
    fn is_met(&self) -> bool {
        let Self { held, failed, min_pass_rate, .. } = *self;
        PropertySummary { held, failed, min_pass_rate, ..PropertySummary::default() }.is_met()
    }
}
