//! Which episodes an analysis is about, and the queries that it makes of them.

use alloy_primitives::B256;
use gauntlet_model::table::Table;
use gauntlet_model::{EpisodeRecord, Measures, PerformanceRow};

use crate::searches::IS_FAIR;
use crate::sharing::{BY_STEP, Layout};
use crate::{GrimoireError, Reader, quote};

type Result<T> = std::result::Result<T, GrimoireError>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// A run's own episodes, and those that it resumed from or merged.
    Run(String),
    /// All but branches, and the evidence of searches.
    All,
}

impl Scope {
    /// A query for its rows of `episodes`. Twins count once, and an error or a time-out not at all once it has been made good.
    #[doc(hidden)]
    pub fn episodes(&self) -> String {
        let chosen = match self {
            Self::Run(id) => format!(
                "run_id = {0} OR episode_id IN (SELECT episode_id FROM store.adopted WHERE run_id = {0})",
                quote(id)
            ),
            Self::All => IS_FAIR.to_owned(),
        };
        format!(
            "FROM episodes WHERE {chosen} QUALIFY row_number() OVER (PARTITION BY input_key, digest ORDER BY status = 'error', run_id DESC) = 1 \
             AND (status <> 'error' OR bool_and(status = 'error') OVER (PARTITION BY input_key)) \
             AND (status <> 'timeout' OR run_id >= max(if(status IN ('timeout', 'error'), '', run_id)) OVER (PARTITION BY input_key))"
        )
    }
}

/// Names for runs, from the newest back.
const PLACES: [&str; 2] = ["last", "previous"];

fn no_run(name: &str) -> GrimoireError {
    GrimoireError::Query(format!("there is no run `{name}`; `gauntlet runs` lists them"))
}

/// For `IN`, which cannot be empty.
fn listed(ids: &[&str]) -> String {
    ids.iter().chain(&[""]).map(|id| quote(id)).collect::<Vec<_>>().join(", ")
}

/// The spread of an agent's net worth at one step.
pub struct Spread {
    pub inputs_id: String,
    pub agent: String,
    pub seconds: f64,
    /// The 5th, 25th, 50th, 75th and 95th percentiles, and then the median of holding.
    pub usd: [f64; 6],
}

impl Reader {
    /// Each run's id and command, the newest first. Branches, searches and runs that stored nothing, are left out.
    pub fn batches(&self) -> Result<Vec<(String, String)>> {
        let has_episodes =
            format!("SELECT run_id FROM episodes WHERE {IS_FAIR} UNION SELECT run_id FROM store.adopted");
        self.select(
            &format!(
                "SELECT run_id, command FROM runs WHERE run_id IN ({has_episodes}) ORDER BY run_id DESC"
            ),
            |row| Ok((row.get()?, row.get()?)),
        )
    }

    /// The ids of the runs that `name` may mean: `last`, `previous`, or the start or end of an id.
    pub fn runs_named(&self, name: &str) -> Result<Vec<String>> {
        if let Some(place) = PLACES.iter().position(|word| *word == name) {
            return Ok(self.batches()?.into_iter().nth(place).map(|(id, _)| id).into_iter().collect());
        }
        let fits =
            format!("length({0}) >= 4 AND (starts_with(run_id, {0}) OR ends_with(run_id, {0}))", quote(name));
        self.select(&format!("SELECT run_id FROM runs WHERE {fits} ORDER BY run_id"), |row| row.get())
    }

    pub fn find_run(&self, name: &str) -> Result<String> {
        match self.runs_named(name)?.as_slice() {
            [id] => Ok(id.clone()),
            [] => Err(no_run(name)),
            ids => Err(GrimoireError::Query(format!(
                "`{name}` is ambiguous: it fits the runs {}",
                ids.join(", ")
            ))),
        }
    }

    /// As `find_run`, with `last` and `previous` counted from the end of [`Reader::runs`], where branches count too.
    /// Also gives the run's command.
    pub fn find_listed_run(&self, name: &str) -> Result<(String, String)> {
        let chosen = match PLACES.iter().position(|word| *word == name) {
            Some(place) => format!("ORDER BY run_id DESC LIMIT 1 OFFSET {place}"),
            None => format!("WHERE run_id = {}", quote(&self.find_run(name)?)),
        };
        let mut found = self.select(&format!("SELECT run_id, command FROM runs {chosen}"), |row| {
            Ok((row.get()?, row.get()?))
        })?;
        found.pop().ok_or_else(|| no_run(name))
    }

    /// Each run, with its episodes by status.
    pub fn runs(&self) -> Result<Table> {
        let counts = ["passed", "failed", "crashed", "timeout", "error"]
            .map(|status| format!("count(*) FILTER (status = '{status}') AS {status}"));
        let counted = "SELECT run_id, status FROM episodes UNION ALL SELECT a.run_id, status FROM store.adopted a JOIN episodes USING (episode_id)";
        self.query(&format!("SELECT run_id, count(status) AS episodes, {}, command FROM runs LEFT JOIN ({counted}) USING (run_id) GROUP BY ALL ORDER BY run_id", counts.join(", ")))
    }

    /// Its episodes with their outcomes and checks, but no history. Each variant's lie together, in order of seed.
    pub fn results(&self, scope: &Scope) -> Result<Vec<EpisodeRecord>> {
        self.results_of(&scope.episodes())
    }

    /// As `results`, for the episodes with these inputs that were run and judged: the newest of each seed.
    pub fn results_on(&self, inputs_ids: &[&str]) -> Result<Vec<EpisodeRecord>> {
        let ids = listed(inputs_ids);
        self.results_of(&format!("FROM episodes WHERE inputs_id IN ({ids}) AND status <> 'error' QUALIFY row_number() OVER (PARTITION BY input_key ORDER BY run_id DESC) = 1"))
    }

    /// As `results_on`, less those that might come out otherwise now: time-outs, and what another version of Gauntlet
    /// stored or, if one is given, another engine.
    pub fn current_results_on(
        &self,
        inputs_ids: &[&str],
        version: &str,
        engine: Option<&str>,
    ) -> Result<Vec<EpisodeRecord>> {
        self.results_of(&format!(
            "FROM episodes WHERE inputs_id IN ({}) AND status <> 'error' AND engine = {} \
             AND run_id IN (SELECT run_id FROM runs WHERE version = {} EXCEPT SELECT run_id FROM searches) \
             QUALIFY row_number() OVER (PARTITION BY input_key ORDER BY run_id DESC) = 1 AND status <> 'timeout'",
            listed(inputs_ids),
            engine.map_or("engine".to_owned(), quote),
            quote(version)
        ))
    }

    /// The `input_key` of each episode with these inputs, other than errors and the evidence of searches.
    pub fn keys_on(&self, inputs_ids: &[&str]) -> Result<Vec<B256>> {
        let ids = listed(inputs_ids);
        self.select(
            &format!(
                "SELECT DISTINCT input_key FROM episodes WHERE inputs_id IN ({ids}) AND status <> 'error' \
                 AND run_id NOT IN (SELECT run_id FROM searches)"
            ),
            |row| row.get(),
        )
    }

    /// The episode and the detail of each event of one kind, among the episodes with these inputs.
    pub fn events_on(&self, inputs_ids: &[&str], kind: &str) -> Result<Vec<(String, String)>> {
        let sql = format!(
            "SELECT episode_id, detail FROM events JOIN episodes USING (episode_id) WHERE kind = {} AND inputs_id IN ({})",
            quote(kind),
            listed(inputs_ids)
        );
        self.select(&sql, |row| Ok((row.get()?, row.get()?)))
    }

    /// Each id with its inputs, as JSON.
    pub fn inputs_by_id(&self, inputs_ids: &[&str]) -> Result<Vec<(String, String)>> {
        let ids = listed(inputs_ids);
        let sql = format!("SELECT inputs_id, inputs::VARCHAR FROM store.inputs WHERE inputs_id IN ({ids})");
        self.select(&sql, |row| Ok((row.get()?, row.get()?)))
    }

    /// As `results`, for every episode there is.
    pub fn all_results(&self) -> Result<Vec<EpisodeRecord>> {
        self.results_of("FROM episodes")
    }

    /// Exchanges with models that were cached and that were not, and the input and output tokens of the latter.
    pub fn model_use(&self) -> Result<[u64; 4]> {
        let sql = "SELECT count(*) FILTER (cached), count(*) FILTER (NOT cached), coalesce(sum(input_tokens) FILTER (NOT cached), 0), \
        coalesce(sum(output_tokens) FILTER (NOT cached), 0) FROM llm_calls";
        Ok(self
            .select(sql, |row| Ok([row.get()?, row.get()?, row.get()?, row.get()?]))?
            .pop()
            .unwrap_or_default())
    }

    /// As `results`, for every branch.
    pub fn branches(&self) -> Result<Vec<EpisodeRecord>> {
        self.results_of("FROM episodes WHERE parent_id IS NOT NULL")
    }

    /// Over the episodes that reached their end, at about `points` steps. A step at which any worth is unknown is left out.
    pub fn spreads(&self, scope: &Scope, inputs_ids: &[&str], points: usize) -> Result<Vec<Spread>> {
        let ids = listed(inputs_ids);
        let sql = format!(
            "WITH ended AS MATERIALIZED (SELECT episode_id, inputs_id FROM ({}) WHERE digest IS NOT NULL AND inputs_id IN ({ids})),
             lengths AS (SELECT inputs_id, max(step) AS last FROM steps JOIN (SELECT min(episode_id) AS episode_id, inputs_id FROM ended GROUP BY ALL) USING (episode_id) GROUP BY ALL),
             spreads AS (SELECT inputs_id, agent, step, avg(epoch(time)) AS time, quantile_cont(net_worth_usd, [0.05, 0.25, 0.5, 0.75, 0.95]) AS usd, median(hold_usd) AS hold
                FROM marks JOIN ended USING (episode_id) JOIN lengths USING (inputs_id) WHERE step % (last // {points} + 1) = 0 OR step = last
                GROUP BY ALL HAVING count(net_worth_usd + hold_usd) = count(*))
             SELECT inputs_id, agent, time - min(time) OVER (PARTITION BY inputs_id), usd[1], usd[2], usd[3], usd[4], usd[5], hold FROM spreads ORDER BY step",
            scope.episodes()
        );
        self.select(&sql, |row| {
            Ok(Spread {
                inputs_id: row.get()?,
                agent: row.get()?,
                seconds: row.get()?,
                usd: [row.get()?, row.get()?, row.get()?, row.get()?, row.get()?, row.get()?],
            })
        })
    }

    /// Denials by scenario, agent and key of the grant, the most common first.
    pub fn denials(&self, scope: &Scope) -> Result<Table> {
        self.query(&format!(
            "SELECT scenario, agent, grant_key, count(*) AS calls, count(DISTINCT episode_id) AS episodes, min(tool || ': ' || reason) AS example \
             FROM denials JOIN ({}) USING (episode_id) GROUP BY ALL ORDER BY calls DESC, scenario, agent, grant_key",
            scope.episodes()
        ))
    }

    /// For each episode that reached its end, each agent's performance, with the sums over its positions in pools.
    #[doc(hidden)]
    pub fn measures(&self, scope: &Scope) -> Result<Vec<(String, Measures)>> {
        let sql = format!(
            "SELECT episode_id, agent, yearly_return, sharpe, exposure, open, in_range, fees, lvr, volume FROM performance \
             LEFT JOIN (SELECT episode_id, agent, sum(seconds_open) AS open, \
                 sum(seconds_in_range) / nullif(sum(seconds_open) FILTER (seconds_in_range IS NOT NULL), 0) AS in_range, \
                 sum(fees_usd) AS fees, sum(lvr_usd) AS lvr, \
                 if(count(volume_usd) = count(*) FILTER (seconds_open > 0), sum(volume_usd), NULL) AS volume \
                 FROM liquidity GROUP BY ALL) USING (episode_id, agent) \
             WHERE episode_id IN (SELECT episode_id FROM ({})) ORDER BY episode_id, agent",
            scope.episodes()
        );
        self.select(&sql, |row| {
            let (id, agent) = (row.get()?, row.get::<String>()?.into());
            let performance = PerformanceRow {
                agent,
                yearly_return: row.optional()?,
                sharpe: row.optional()?,
                exposure: row.optional()?,
            };
            let measures = Measures {
                performance,
                seconds_open: row.optional()?,
                share_in_range: row.optional()?,
                fees_usd: row.optional()?,
                lvr_usd: row.optional()?,
                volume_usd: row.optional()?,
            };
            Ok((id, measures))
        })
    }

    /// One `SELECT`, rewritten so that each table has only the rows of a run.
    pub fn confined_to_run(&self, run_id: &str, sql: &str) -> Result<String> {
        let own = |key: &str| match key {
            "episode_id" => "episode_id IN (SELECT episode_id FROM episodes)".to_owned(),
            _ => format!("run_id = {}", quote(run_id)),
        };
        let keys = "SELECT table_name, min(column_name) FROM duckdb_columns() WHERE column_name IN ('episode_id', 'run_id') \
            AND schema_name = 'main' AND database_name IN (current_database(), 'temp') AND table_name <> 'episodes' GROUP BY ALL";
        let tables = self.select(keys, |row| {
            let (table, key) = (row.get::<String>()?.replace('"', "\"\""), row.get::<String>()?);
            Ok(format!(", \"{table}\" AS NOT MATERIALIZED (FROM \"{table}\" WHERE {})", own(&key)))
        })?;
        let episodes = Scope::Run(run_id.to_owned()).episodes();
        Ok(format!("WITH episodes AS ({episodes}){} FROM query({})", tables.concat(), quote(sql)))
    }

    /// Each column of each table and view, with the comments.
    pub fn schema(&self) -> Result<Table> {
        let (tables, parts) = (
            BY_STEP.map(quote).join(", "),
            BY_STEP.map(|table| quote(&Layout::Shared.own(table))).join(", "),
        );
        self.query(&format!(
            "SELECT table_name AS \"table\", t.comment AS about, column_name AS \"column\", data_type AS type, c.comment FROM duckdb_columns() c \
             JOIN (SELECT table_oid, 0 AS is_view, comment FROM duckdb_tables() UNION ALL SELECT view_oid, 1, comment FROM duckdb_views()) t USING (table_oid) \
             WHERE schema_name = 'main' AND database_name IN (current_database(), 'temp') AND table_name NOT IN ({parts}) \
             ORDER BY is_view = 1 AND table_name NOT IN ({tables}), table_name, column_index"
        ))
    }
}
