//! Judging episodes by their properties.

mod compile;
mod gaps;
mod gauge;
mod reach;
mod syntax;

use std::collections::BTreeMap;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use duckdb::Connection;
use gauntlet_model::record::{Check, EpisodeStatus};
use gauntlet_model::{CaveatKind, CompleteRecord, EpisodeRecord};

pub use self::compile::Compiled;
pub use self::gauge::{Gauge, Readings};
use self::reach::Reach;
pub(crate) use self::syntax::nodes_of;
use crate::{GrimoireError, Reader, file, rows, schema};

/// For one property over one group of episodes.
const TIME_LIMIT: Duration = Duration::from_secs(60);

const STORED_AT_A_TIME: usize = 250;

/// Runs properties in a database of its own, in memory, which holds one group of episodes at a time.
/// So their cost does not grow with the grimoire, and their SQL can reach no file and no network.
pub struct Checker {
    db: Connection,
}

/// The checks that did not pass, by episode.
type Findings = BTreeMap<String, Check>;

impl Checker {
    pub fn new() -> Result<Self, GrimoireError> {
        let config = file::config()?.threads(1)?.enable_external_access(false)?;
        let db = Connection::open_in_memory_with_flags(config)?;
        schema::make_uncommented(&db)?;
        db.execute_batch(syntax::REFUSE_NAN)?;
        db.execute_batch("SET lock_configuration = true")?;
        Ok(Self { db })
    }

    /// Gives each episode its checks, and the status that follows from them.
    pub fn check(
        &mut self,
        properties: &[Compiled],
        episodes: &mut [&mut CompleteRecord],
    ) -> Result<(), GrimoireError> {
        self.judge(properties, episodes, None)
    }

    /// As `check`, for episodes whose rows are in a grimoire and not in their records.
    pub fn check_stored(
        &mut self,
        properties: &[Compiled],
        episodes: &mut [&mut EpisodeRecord],
        reader: &Reader,
    ) -> Result<(), GrimoireError> {
        for group in episodes.chunks_mut(STORED_AT_A_TIME) {
            let mut judged: Vec<CompleteRecord> =
                group.iter().map(|episode| (**episode).clone().into()).collect();
            self.judge(properties, &mut judged.iter_mut().collect::<Vec<_>>(), Some(reader))?;
            for (episode, judged) in group.iter_mut().zip(judged) {
                **episode = judged.record;
            }
        }
        Ok(())
    }

    fn judge(
        &mut self,
        properties: &[Compiled],
        episodes: &mut [&mut CompleteRecord],
        stored: Option<&Reader>,
    ) -> Result<(), GrimoireError> {
        if properties.is_empty() || episodes.is_empty() {
            return Ok(());
        }
        let one_by_one = |checker: &mut Self, episodes: &mut [&mut CompleteRecord]| {
            episodes.chunks_mut(1).try_for_each(|alone| checker.judge(properties, alone, stored))
        };
        if episodes.len() > 1 && properties.iter().any(|property| property.reach != Reach::OwnEpisode) {
            return one_by_one(self, episodes);
        }
        let findings = self.run(properties, episodes, stored)?;
        // One episode's bad value must not cost the others their answers.
        if episodes.len() > 1 && findings.iter().any(Result::is_err) {
            return one_by_one(self, episodes);
        }
        for episode in episodes {
            for Compiled { name, .. } in
                properties.iter().filter(|property| property.reach == Reach::AcrossEpisodes)
            {
                let detail = format!(
                    "`{name}` reads rows that it does not tie to an episode, and was shown those of this episode alone; \
                     tie them by `episode_id` if that is meant, or compare episodes with `gauntlet sql`"
                );
                episode.history.add_caveat(CaveatKind::PropertySeesOneEpisode.as_str(), 0, detail);
            }
            let verdict = |(property, findings): (&Compiled, &Result<Findings, String>)| {
                let held = Check {
                    property: property.name.clone(),
                    passed: Some(true),
                    min_pass_rate: property.min_pass_rate,
                    ..Check::default()
                };
                match findings {
                    Ok(findings) => findings.get(&episode.id).cloned().unwrap_or(held),
                    Err(message) => Check { passed: None, detail: Some(message.clone()), ..held },
                }
            };
            episode.checks = properties.iter().zip(&findings).map(verdict).collect();
            if let Some(Check { property, detail, .. }) =
                episode.checks.iter().find(|check| check.passed.is_none())
            {
                episode.error = Some(format!(
                    "property `{property}` has no answer: {}",
                    detail.as_deref().unwrap_or_default()
                ));
                episode.status = EpisodeStatus::Error;
            } else if episode.checks.iter().any(|check| check.passed == Some(false)) {
                episode.status = EpisodeStatus::Failed;
            }
        }
        Ok(())
    }

    fn run(
        &self,
        properties: &[Compiled],
        episodes: &[&mut CompleteRecord],
        stored: Option<&Reader>,
    ) -> Result<Vec<Result<Findings, String>>, GrimoireError> {
        let mut results = Vec::new();
        // A query that fails ends its transaction, and with it the rows, which the rest then need again.
        while results.len() < properties.len() {
            let rest = &properties[results.len()..];
            let never_committed = self.db.unchecked_transaction()?;
            let needed = |table: &str| rest.iter().any(|property| property.tables.contains(&table));
            match stored {
                Some(reader) => copy_rows(reader, &never_committed, episodes, needed)?,
                None => fill(&never_committed, episodes, needed)?,
            }
            for property in rest {
                if results.push_mut(self.find(property, episodes)).is_err() {
                    break;
                }
            }
        }
        Ok(results)
    }

    fn find(&self, property: &Compiled, episodes: &[&mut CompleteRecord]) -> Result<Findings, String> {
        let finding = |row: &duckdb::Row| {
            let passed = row.get::<_, bool>(1)?.then_some(false);
            let check = Check {
                property: property.name.clone(),
                passed,
                first_step: row.get(2)?,
                detail: row.get(3)?,
                min_pass_rate: property.min_pass_rate,
            };
            Ok((row.get::<_, Option<String>>(0)?.unwrap_or_else(|| "NULL".to_owned()), check))
        };
        let findings: Findings =
            self.within_limit(|| self.db.prepare(&property.query)?.query_map([], finding)?.collect())?;
        match findings.keys().find(|id| episodes.iter().all(|episode| episode.id != **id)) {
            Some(stranger) => Err(format!("the query returned `{stranger}` as an episode_id")),
            None => Ok(findings),
        }
    }

    fn within_limit<T>(&self, query: impl FnOnce() -> duckdb::Result<T>) -> Result<T, String> {
        let (running, ended) = mpsc::channel::<()>();
        let handle = self.db.interrupt_handle();
        let watchdog = std::thread::spawn(move || {
            let late = ended.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout);
            if late {
                handle.interrupt();
            }
            late
        });
        let result = query();
        drop(running);
        let late = watchdog.join().unwrap_or_default();
        result.map_err(|error| match late {
            true => format!("it ran past the limit of {} seconds", TIME_LIMIT.as_secs()),
            false => error.to_string().lines().next().unwrap_or_default().to_owned(),
        })
    }
}

fn fill(
    db: &Connection,
    episodes: &[&mut CompleteRecord],
    wanted: impl Fn(&str) -> bool,
) -> duckdb::Result<()> {
    let parts: Vec<_> = episodes.iter().map(|episode| rows::Part::whole(episode, "")).collect();
    rows::append(&parts, |table| wanted(table).then(|| db.appender(table)))
}

/// As text, which holds every value exactly.
fn copy_rows(
    from: &Reader,
    to: &Connection,
    episodes: &[&mut CompleteRecord],
    wanted: impl Fn(&str) -> bool,
) -> Result<(), GrimoireError> {
    let ids = episodes.iter().map(|episode| crate::quote(&episode.id)).collect::<Vec<_>>().join(", ");
    for (table, _) in rows::TABLES.into_iter().filter(|(table, _)| wanted(table)) {
        let mut appender = to.appender(table)?;
        let rows = from.query(&format!("FROM {table} WHERE episode_id IN ({ids})"))?.rows;
        rows.into_iter().try_for_each(|row| appender.append_row(duckdb::appender_params_from_iter(row)))?;
        appender.flush()?;
    }
    Ok(())
}
