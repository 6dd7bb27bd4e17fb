//! `gauntlet show`.

use std::path::PathBuf;

use clap::Args;
use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::ToolCall;
use gauntlet_model::text::printable;
use gauntlet_reports::grid::indented;
use gauntlet_reports::{facts, story};

use super::stored::{Stored, step_at};
use super::{Db, Exit, deliver};
use crate::{Error, Past};

/// Tell what happened in a stored episode, or in one step of it
#[derive(Args)]
pub(super) struct Show {
    /// Prices, calls and portfolios at one step: its number, or a time such as 6h15m or 06:15
    #[arg(long, value_name = "STEP|TIME")]
    at: Option<String>,
    /// The calls inside a transaction, by its hash or its tool call's number [default: those of the step, or the last]
    #[arg(long, value_name = "HASH|CALL")]
    trace: Option<Option<String>>,
    /// Write to a file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    db: Db,
    #[command(flatten)]
    stored: Stored,
}

impl Show {
    pub fn run(self) -> Exit {
        let (past, record) = self.stored.load(&self.db.path)?;
        let step = self.at.as_ref().map(|at| step_at(at, &past, &record.history, past.step_count()));
        let step = step.transpose()?.map(|step| step as i32);
        let mut text = match step {
            Some(step) => format!("{}\n{}", story::heading(&record), facts::tell(&record, step)),
            None if self.trace.is_some() => story::heading(&record),
            None => story::tell(&record),
        };
        if let Some(which) = &self.trace {
            text += &self.traces(&past, &record, &chosen(&record, which.as_deref(), step)?)?;
        }
        deliver(self.out.as_deref(), &text).map(|()| 0)
    }

    /// `calls` are of one step.
    fn traces(&self, past: &Past, record: &EpisodeRecord, calls: &[&ToolCall]) -> Result<String, Error> {
        let Some(first) = calls.first() else { return Ok("\nNo agent sent a transaction.\n".to_owned()) };
        let traces = self.stored.gauntlet()?.trace(past, first.step)?;
        let told = calls.iter().map(|call| {
            let trace = traces
                .iter()
                .find(|(seq, _)| *seq == call.seq)
                .map_or("It sent no transaction.", |(_, trace)| trace);
            let sent = record.history.txs.iter().filter(|tx| tx.call_seq == call.seq);
            let hashes = sent.map(|tx| format!("  transaction {}\n", tx.hash));
            format!(
                "\nTrace of {}\n{}{}",
                story::call_line(call),
                hashes.collect::<String>(),
                indented(trace)
            )
        });
        Ok(printable(&told.collect::<String>()))
    }
}

fn chosen<'a>(
    record: &'a EpisodeRecord,
    which: Option<&str>,
    step: Option<i32>,
) -> Result<Vec<&'a ToolCall>, Error> {
    let (calls, txs) = (&record.history.tool_calls, &record.history.txs);
    let seq = match (which, step) {
        (None, Some(step)) => return Ok(calls.iter().filter(|call| call.step == step).collect()),
        (None, None) => {
            return Ok(calls
                .iter()
                .filter(|call| txs.last().is_some_and(|tx| tx.call_seq == call.seq))
                .collect());
        }
        (Some(hash), _) if hash.starts_with("0x") => {
            txs.iter().find(|tx| tx.hash.to_string().starts_with(&hash.to_lowercase())).map(|tx| tx.call_seq)
        }
        (Some(number), _) => number.trim_start_matches('#').parse().ok(),
    };
    let asked_for = which.unwrap_or_default();
    let unknown =
        || Error::BadInput(format!("episode {} has no transaction or call `{asked_for}`", record.id));
    calls.iter().find(|call| Some(call.seq) == seq).map(|call| vec![call]).ok_or_else(unknown)
}
