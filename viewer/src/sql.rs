//! The page's own queries.

use gauntlet_grimoire::{Bounds, Reader};
use gauntlet_reports::Format;
use serde_json::json;

use crate::Answer;

const COOKBOOK: &str = include_str!("../../docs/cookbook.md");
const ROWS_SHOWN: usize = 10_000;
const ROWS_SAVED: usize = 1_000_000;
const SECONDS: u64 = 10;

/// The schema, and the cookbook's questions with their queries.
pub fn help(reader: &Reader) -> Answer {
    let questions = COOKBOOK.split("\n## ").filter_map(|section| {
        let (question, rest) = section.split_once('\n')?;
        let query = rest.split_once("```sql\n")?.1.split_once("```")?.0;
        Some(json!({ "question": question, "query": query.trim_end() }))
    });
    Ok(json!({ "columns": reader.schema()?.rows, "questions": questions.collect::<Vec<_>>() }))
}

/// One row more than is wanted tells that there are more.
fn bounds(rows: usize, megabytes: u64) -> Bounds {
    Bounds { rows: rows + 1, megabytes, seconds: SECONDS }
}

pub fn table(reader: &Reader, query: &str) -> Answer {
    let mut table = reader.query_within(query, bounds(ROWS_SHOWN, 16))?;
    let is_cut = table.rows.len() > ROWS_SHOWN;
    table.rows.truncate(ROWS_SHOWN);
    Ok(json!({ "columns": table.columns, "rows": table.rows, "is_cut": is_cut }))
}

/// A file that lacked rows would not say so, and so there is none.
pub fn csv(reader: &Reader, query: &str) -> Answer {
    let table = reader.query_within(query, bounds(ROWS_SAVED, 100))?;
    if table.rows.len() > ROWS_SAVED {
        return Err(
            "the answer is over the limit of 1,000,000 rows for a download; `gauntlet sql --out` has none"
                .into(),
        );
    }
    Ok(Format::Csv.render(&table).into())
}
