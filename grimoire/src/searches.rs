//! Runs that were searches, and their results.

use crate::{GrimoireError, Reader, Writer};

/// A condition on `episodes` for those that are a fair sample: no branch, and no evidence of a search.
pub(crate) const IS_FAIR: &str = "parent_id IS NULL AND episodes.run_id NOT IN (SELECT run_id FROM searches)";

/// A row of `searches`, with its run's command.
pub struct StoredSearch {
    pub run_id: String,
    pub command: String,
    pub scenario: String,
    /// JSON.
    pub result: Option<String>,
}

impl Writer {
    /// Marks the run that was begun as a search.
    pub fn begin_search(&mut self, kind: &str, scenario: &str) -> Result<(), GrimoireError> {
        Ok(self
            .db
            .execute("INSERT INTO searches VALUES (?, ?, ?, NULL)", [&self.run_id, kind, scenario])
            .map(drop)?)
    }

    pub fn end_search(&mut self, result: &str) -> Result<(), GrimoireError> {
        Ok(self
            .db
            .execute("UPDATE searches SET result = ? WHERE run_id = ?", [result, &self.run_id])
            .map(drop)?)
    }
}

impl Reader {
    /// The newest first.
    #[doc(hidden)]
    pub fn searches(&self) -> Result<Vec<StoredSearch>, GrimoireError> {
        let sql = "SELECT run_id, command, scenario, result::VARCHAR FROM searches JOIN runs USING (run_id) \
            ORDER BY run_id DESC";
        self.select(sql, |row| {
            Ok(StoredSearch {
                run_id: row.get()?,
                command: row.get()?,
                scenario: row.get()?,
                result: row.optional()?,
            })
        })
    }
}
