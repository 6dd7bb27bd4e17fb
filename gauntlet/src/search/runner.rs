//! Runs a search's episodes on the swarm, and stores those that are its evidence.

use std::collections::{BTreeMap, BTreeSet};

use gauntlet_grimoire::{Checker, Gauge, Readings, Writer};
use gauntlet_model::record::History;
use gauntlet_model::text::count;
use gauntlet_model::{CompleteRecord, EpisodeRecord};
use gauntlet_reports::search::Told;
use serde::Serialize;

use super::Found;
use crate::batch::Entry;
use crate::swarm::{check, episode_id, new_reads, new_run, run_all, stored_inputs};
use crate::{Error, RunOptions, Stage};

/// It is told how many episodes have been run, and how many there will be at most if that is known.
pub(crate) type Progress<'a> = &'a dyn Fn(u64, Option<u64>);

pub(crate) struct Runner<'a> {
    options: &'a RunOptions,
    progress: Progress<'a>,
    pub checker: Checker,
    /// `None` until the search has been found sound.
    store: Option<Store>,
    /// Entries that have been run, which keeps ids apart.
    entries: usize,
    pub episodes: u64,
    pub steps: u64,
    with_caveats: u64,
    caveats: BTreeMap<String, SearchCaveat>,
}

struct Store {
    writer: Writer,
    run_id: String,
    kind: &'static str,
    scenario: String,
    budget: Option<u64>,
    evidence: Vec<String>,
}

/// An episode that has been checked.
pub(crate) struct Judged {
    /// The index of its entry.
    pub entry: usize,
    pub record: CompleteRecord,
    /// Of the gauge, if there was one and the episode reached its end.
    pub readings: Option<Readings>,
}

#[derive(Serialize)]
struct SearchCaveat {
    kind: String,
    episodes: u64,
    /// An example.
    detail: String,
}

/// A search's result, as it is printed and stored.
#[derive(Serialize)]
pub(crate) struct Finding<T> {
    kind: &'static str,
    run_id: String,
    scenario: String,
    #[serde(flatten)]
    pub figures: T,
    /// All that were run.
    episodes: u64,
    /// The ids of those that were stored.
    evidence: Vec<String>,
    pub with_caveats: u64,
    caveats: Vec<SearchCaveat>,
    pub told: Told,
    #[serde(skip)]
    pub exit_code: u8,
}

impl Judged {
    /// All that statistics need of it.
    pub fn slim(self) -> EpisodeRecord {
        let record = self.record.record;
        let events = record.history.events.into_iter().filter(|event| !event.is_event()).collect();
        EpisodeRecord { history: History { events, ..History::default() }, ..record }
    }
}

impl<'a> Runner<'a> {
    pub fn new(options: &'a RunOptions, progress: Progress<'a>) -> Result<Self, Error> {
        options.worker_count()?;
        Ok(Self {
            options,
            progress,
            checker: Checker::new()?,
            store: None,
            entries: 0,
            episodes: 0,
            steps: 0,
            with_caveats: 0,
            caveats: BTreeMap::new(),
        })
    }

    /// Takes the grimoire's lock, and stores the run.
    pub fn begin(&mut self, kind: &'static str, stage: &Stage, budget: Option<u64>) -> Result<(), Error> {
        let mut writer = Writer::open(&self.options.db)?;
        let run = new_run(&self.options.command, format!("{} {}", stage.head(), stage.head().hash));
        let scenario = stage.scenario().name.clone();
        writer.begin_run(&run, &[])?;
        writer.begin_search(kind, &scenario)?;
        self.store = Some(Store { writer, run_id: run.id, kind, scenario, budget, evidence: Vec::new() });
        (self.progress)(0, budget);
        Ok(())
    }

    fn store(&mut self) -> Result<&mut Store, Error> {
        self.store.as_mut().ok_or_else(|| Error::CouldNotRun("the search was never begun".to_owned()))
    }

    /// Gives `take` each episode of the entries, in no set order, and stores them too if they are evidence.
    pub fn run(
        &mut self,
        entries: &[Entry],
        gauge: Option<&Gauge>,
        are_evidence: bool,
        mut take: impl FnMut(Judged),
    ) -> Result<(), Error> {
        let first = self.entries;
        self.entries += entries.len();
        let templates = entries.iter().map(|entry| entry.template.clone()).collect();
        let not_run = run_all(templates, self.options, |mut group| {
            group.sort_by_key(|(index, episode)| (*index, episode.seed));
            for (index, episode) in &mut group {
                episode.id = episode_id(&self.store()?.run_id, first + *index, episode.seed);
            }
            check(&mut self.checker, entries, &mut group)?;
            let (indexes, mut records): (Vec<_>, Vec<_>) = group.into_iter().unzip();
            let ended: Vec<_> = records.iter_mut().filter(|record| record.digest.is_some()).collect();
            let readings = gauge.map(|gauge| self.checker.read(gauge, &ended)).transpose()?;
            let mut readings = readings.into_iter().flatten();
            if are_evidence {
                let met: BTreeSet<_> = indexes.iter().collect();
                self.keep(&met.into_iter().map(|index| &entries[*index]).collect::<Vec<_>>(), &records)?;
            }
            for (entry, record) in indexes.into_iter().zip(records) {
                self.count(&record);
                take(Judged { entry, readings: record.digest.and_then(|_| readings.next()), record });
            }
            Ok(())
        })?;
        if not_run > 0 {
            return Err(Error::CouldNotRun("the search was stopped, and has no result".to_owned()));
        }
        Ok(())
    }

    /// Notes an episode that was run for this search.
    pub fn count(&mut self, record: &EpisodeRecord) {
        self.episodes += 1;
        self.steps += record.history.steps.len() as u64;
        let by_kind: BTreeMap<_, _> = record.history.caveats().map(|it| (it.kind, it.detail)).collect();
        self.with_caveats += u64::from(!by_kind.is_empty());
        for (kind, detail) in by_kind {
            let new = || SearchCaveat { kind: kind.to_owned(), episodes: 0, detail: detail.to_owned() };
            let known = self.caveats.entry(kind.to_owned()).or_insert_with(new);
            known.episodes += 1;
            // Whichever ended first, the example is the same.
            if *detail < *known.detail {
                detail.clone_into(&mut known.detail);
            }
        }
        (self.progress)(self.episodes, self.store.as_ref().and_then(|store| store.budget));
    }

    /// Stores episodes of these entries as evidence.
    pub fn keep(&mut self, entries: &[&Entry], records: &[CompleteRecord]) -> Result<(), Error> {
        let store = self.store()?;
        let inputs: Vec<_> = entries.iter().map(|entry| stored_inputs(&entry.template.label)).collect();
        store.writer.add_inputs(&inputs)?;
        let read: Vec<_> = entries.iter().map(|entry| new_reads(&entry.template.first)).collect();
        store.writer.commit(records, &read)?;
        store.evidence.extend(records.iter().map(|record| record.id.clone()));
        Ok(())
    }

    /// Stores the result, and lets go of the grimoire.
    pub fn end<T: Serialize>(
        mut self,
        Found { figures, mut told, exit_code }: Found<T>,
    ) -> Result<Finding<T>, Error> {
        let caveats: Vec<_> = std::mem::take(&mut self.caveats).into_values().collect();
        told.warnings.extend(caveats.iter().map(|SearchCaveat { kind, episodes, detail }| {
            format!("caveat {kind} in {}, such as: {detail}", count(*episodes, "episode"))
        }));
        let (episodes, with_caveats) = (self.episodes, self.with_caveats);
        let Store { writer, run_id, kind, scenario, evidence, .. } = self.store()?;
        told.lines.push(format!(
            "It ran {}, and stored {} as evidence.",
            count(episodes, "episode"),
            evidence.len()
        ));
        let finding = Finding {
            kind,
            run_id: run_id.clone(),
            scenario: scenario.clone(),
            figures,
            episodes,
            evidence: evidence.clone(),
            with_caveats,
            caveats,
            told,
            exit_code,
        };
        writer.end_search(
            &serde_json::to_string(&finding).map_err(|error| Error::CouldNotRun(error.to_string()))?,
        )?;
        Ok(finding)
    }
}
