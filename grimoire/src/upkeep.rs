//! Deleting runs, and merging grimoires. Each is done wholly, or not at all.

use std::path::Path;

use crate::rows::TABLES;
use crate::schema::{self, Fill};
use crate::searches::IS_FAIR;
use crate::sharing::{self, Layout};
use crate::{GrimoireError, Scope, Writer, file, quote};

/// A merged grimoire's name while it is attached. With its dot, it cannot be the name that DuckDB gave the writer's.
const OTHER: &str = "\"the.other\"";

impl Writer {
    /// Gives the number of episodes deleted. Those that another run has adopted become that run's own.
    pub fn delete_runs(&mut self, run_ids: &[String]) -> Result<usize, GrimoireError> {
        let transaction = self.db.transaction()?;
        let runs = run_ids.iter().map(|id| quote(id)).collect::<Vec<_>>().join(", ");
        transaction.execute_batch(&format!(
            "DELETE FROM store.adopted WHERE run_id IN ({runs});
             UPDATE episodes SET run_id = heir FROM (SELECT episode_id AS id, min(run_id) AS heir FROM store.adopted GROUP BY ALL) WHERE episode_id = id AND run_id IN ({runs});
             DELETE FROM store.adopted WHERE (run_id, episode_id) IN (SELECT run_id, episode_id FROM episodes);"
        ))?;
        let mut deleted = 0;
        // `episodes` goes last, since it tells which rows are meant.
        for (table, _) in TABLES.iter().rev() {
            let table = self.layout.own(table);
            deleted = transaction.execute(&format!("DELETE FROM {table} WHERE episode_id IN (SELECT episode_id FROM episodes WHERE run_id IN ({runs}))"), [])?;
        }
        if self.layout == Layout::Shared {
            sharing::forget_unused(&transaction)?;
        }
        transaction.execute_batch(&format!(
            "DELETE FROM runs WHERE run_id IN ({runs});
             DELETE FROM plans WHERE run_id IN ({runs});
             DELETE FROM searches WHERE run_id IN ({runs});
             DELETE FROM store.inputs WHERE inputs_id NOT IN (SELECT inputs_id FROM episodes);
             DELETE FROM store.world_state WHERE world_id NOT IN (SELECT world_id FROM store.inputs);"
        ))?;
        transaction.commit()?;
        self.stored_keys.clear();
        Ok(deleted)
    }

    /// Has the run that was begun count all of another's episodes as its own.
    pub fn adopt_run(&mut self, run_id: &str) -> Result<(), GrimoireError> {
        let sql = format!(
            "INSERT INTO store.adopted SELECT ?, episode_id FROM ({})",
            Scope::Run(run_id.to_owned()).episodes()
        );
        Ok(self.db.execute(&sql, [&self.run_id]).map(drop)?)
    }

    /// Adds the episodes of another grimoire, less those that are here already, and has the run that was begun adopt them all.
    /// Gives how many were added, and how many were skipped.
    pub fn merge(&mut self, other: &Path) -> Result<[usize; 2], GrimoireError> {
        self.merge_unless(other, "ours.input_key = theirs.input_key AND ours.status = theirs.status AND ours.digest IS NOT DISTINCT FROM theirs.digest")
    }

    /// Deletes every run but the latest that has an episode, and gives that one's id.
    pub fn keep_last_run(&mut self) -> Result<Option<String>, GrimoireError> {
        let last: Option<String> =
            self.db.query_row("SELECT max(run_id) FROM episodes", [], |row| row.get(0))?;
        let mut query = self.db.prepare("SELECT run_id FROM runs WHERE run_id IS DISTINCT FROM ?")?;
        let others: Vec<String> = query.query_map([&last], |row| row.get(0))?.collect::<Result<_, _>>()?;
        drop(query);
        if !others.is_empty() {
            self.delete_runs(&others)?;
        }
        Ok(last)
    }

    /// Adds the one run of another grimoire, as if it had been stored here.
    pub fn take_over(&mut self, other: &Path, run_id: String) -> Result<(), GrimoireError> {
        self.run_id = run_id;
        self.merge_part(other)
    }

    /// Adds a part of the run that was begun, which was stored elsewhere.
    pub fn merge_part(&mut self, part: &Path) -> Result<(), GrimoireError> {
        self.merge_unless(part, "ours.episode_id = theirs.episode_id").map(drop)
    }

    fn merge_unless(&mut self, other: &Path, is_twin: &str) -> Result<[usize; 2], GrimoireError> {
        drop(file::open_to_read(other)?);
        let path = std::path::absolute(other)
            .map_err(|source| GrimoireError::File { path: other.to_owned(), source })?;
        self.db
            .execute_batch(&format!("ATTACH {} AS {OTHER} (READ_ONLY)", quote(&path.to_string_lossy())))?;
        let counts = self.copy_from_other(is_twin);
        self.db.execute_batch(&format!("DETACH {OTHER}"))?;
        self.stored_keys.clear();
        Ok(counts?)
    }

    fn copy_from_other(&mut self, is_twin: &str) -> duckdb::Result<[usize; 2]> {
        let transaction = self.db.transaction()?;
        let run = quote(&self.run_id);
        // An older grimoire lacks some.
        let theirs: Vec<String> = transaction
            .prepare(&format!("SHOW TABLES FROM {OTHER}.main"))?
            .query_map([], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        if theirs.iter().any(|name| name == "searches") {
            transaction.execute_batch(&format!(
                "INSERT INTO searches FROM {OTHER}.searches WHERE run_id NOT IN (SELECT run_id FROM runs)"
            ))?;
        }
        // A search names its evidence by id, and that is no stand-in for an episode of a run.
        let marked = "SELECT *, if(run_id IN (SELECT run_id FROM searches), run_id, '') AS search";
        // The same inputs may have been run twice, under two ids. `here` is the id that it has, or will have, in this grimoire.
        transaction.execute_batch(&format!(
            "CREATE OR REPLACE TEMP TABLE arrivals AS SELECT theirs.episode_id, coalesce(min(ours.episode_id), theirs.episode_id) AS here, count(ours.episode_id) = 0 AS is_new
             FROM ({marked} FROM {OTHER}.episodes) theirs LEFT JOIN ({marked} FROM episodes) ours ON {is_twin} AND ours.search = theirs.search
             GROUP BY theirs.episode_id"
        ))?;
        let their_layout = Layout::of(&transaction, &quote(OTHER.trim_matches('"')))?;
        for (table, _) in TABLES {
            let is_new = "episode_id IN (SELECT episode_id FROM arrivals WHERE is_new)";
            let columns = if table == "episodes" {
                "* REPLACE (coalesce((SELECT here FROM arrivals WHERE episode_id = parent_id), parent_id) AS parent_id)"
            } else {
                "*"
            };
            let rows = if theirs.iter().any(|name| name == table) {
                their_layout.rows_in_order(&format!("{OTHER}."), table, columns, is_new)
            } else if let Some(Fill { old_view, columns, .. }) = schema::fill_of(table) {
                format!("SELECT {columns} FROM {OTHER}.{old_view} WHERE {is_new} ORDER BY episode_id, seq")
            } else {
                continue;
            };
            transaction.execute_batch(&format!("INSERT INTO {} {rows}", self.layout.own(table)))?;
        }
        if theirs.iter().any(|name| name == "caveats") {
            // Our twin may be from a release that did not look for them.
            transaction.execute_batch(&format!(
                "INSERT INTO caveats SELECT DISTINCT here, kind, step, detail
                 FROM {OTHER}.caveats JOIN arrivals USING (episode_id)
                 WHERE here NOT IN (SELECT episode_id FROM caveats);
                 INSERT INTO plans FROM {OTHER}.plans
                 WHERE run_id NOT IN (SELECT run_id FROM runs) AND run_id IN (SELECT run_id FROM episodes);"
            ))?;
        }
        transaction.execute_batch(&format!(
            "INSERT INTO runs FROM {OTHER}.runs WHERE run_id NOT IN (SELECT run_id FROM runs) AND run_id IN (SELECT run_id FROM episodes UNION SELECT run_id FROM searches);
             INSERT INTO store.inputs FROM {OTHER}.store.inputs WHERE inputs_id NOT IN (SELECT inputs_id FROM store.inputs);
             INSERT INTO store.world_state FROM {OTHER}.store.world_state ANTI JOIN store.world_state ours USING (world_id, key);
             INSERT INTO store.adopted (SELECT run_id, here FROM {OTHER}.store.adopted JOIN arrivals USING (episode_id) WHERE run_id IN (SELECT run_id FROM runs)
                 UNION SELECT {run}, here FROM arrivals JOIN {OTHER}.episodes USING (episode_id) WHERE {IS_FAIR} AND run_id <> {run}) EXCEPT FROM store.adopted;"
        ))?;
        let counts = transaction.query_row(
            "SELECT count(*) FILTER (is_new), count(*) FILTER (NOT is_new) FROM arrivals",
            [],
            |row| Ok([row.get(0)?, row.get(1)?]),
        )?;
        transaction.commit().map(|()| counts)
    }
}
