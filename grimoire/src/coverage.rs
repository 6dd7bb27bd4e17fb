//! What a verdict on stored episodes does not cover: those that were never run, or never checked for caveats.

use std::collections::BTreeSet;

use duckdb::params;

use crate::{GrimoireError, Reader, Scope, Writer, quote};

/// The one version that recorded no caveats.
pub const BEFORE_CAVEATS: &str = "0.1.0";

/// SQL on a group of `episodes`: how many are futures that went on the chain just as another did.
pub const REPEATS: &str =
    "(count(digest) FILTER (parent_id IS NOT NULL) - count(DISTINCT digest) FILTER (parent_id IS NOT NULL))";

/// A row of `plans`.
pub struct Plan<'a> {
    pub scenario: &'a str,
    pub inputs_id: &'a str,
    pub episodes: u64,
    pub in_all_shards: u64,
}

impl Writer {
    /// Stores what the run that was begun sets out to do.
    pub fn plan<'a>(&mut self, plans: impl IntoIterator<Item = Plan<'a>>) -> Result<(), GrimoireError> {
        let mut table = self.db.appender("plans")?;
        for Plan { scenario, inputs_id, episodes, in_all_shards } in plans {
            table.append_row(params![self.run_id, scenario, inputs_id, episodes, in_all_shards])?;
        }
        Ok(table.flush()?)
    }
}

impl Reader {
    /// How many episodes a run lacks, of one scenario or of all. A merge is held to the whole batches of its shards.
    pub fn not_run(&self, run_id: &str, scenario: Option<&str>) -> Result<u64, GrimoireError> {
        let sql = format!(
            "WITH stored AS ({episodes}),
             own AS (FROM plans WHERE run_id = {run}),
             wanted AS (SELECT scenario, inputs_id, episodes FROM own UNION ALL
                        SELECT scenario, inputs_id, in_all_shards FROM plans
                        WHERE run_id IN (SELECT run_id FROM stored) AND NOT EXISTS (FROM own))
             SELECT coalesce(sum(greatest(wanted::BIGINT - coalesce(found, 0), 0)), 0)
             FROM (SELECT inputs_id, max(episodes) AS wanted FROM wanted WHERE scenario = {scenario} GROUP BY ALL)
             LEFT JOIN (SELECT inputs_id, count(DISTINCT seed) AS found FROM stored GROUP BY ALL) USING (inputs_id)",
            episodes = Scope::Run(run_id.to_owned()).episodes(),
            run = quote(run_id),
            scenario = scenario.map_or("scenario".to_owned(), quote),
        );
        Ok(self.select(&sql, |row| row.get())?.pop().unwrap_or(0))
    }

    /// The ids of the episodes that were stored before caveats were looked for.
    pub fn unchecked_episodes(&self) -> Result<BTreeSet<String>, GrimoireError> {
        let sql = format!(
            "SELECT episode_id FROM episodes JOIN runs USING (run_id) WHERE version = '{BEFORE_CAVEATS}'"
        );
        Ok(self.select(&sql, |row| row.get())?.into_iter().collect())
    }
}
