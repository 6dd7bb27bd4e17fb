//! Checks finished episodes against their properties, and stores them.

use std::collections::BTreeMap;

use alloy_primitives::{hex, keccak256};
use gauntlet_episode::EpisodeLabel;
use gauntlet_grimoire::{Checker, Plan, Run, StoredInputs, WorldState, Writer};
use gauntlet_model::record::EpisodeStatus;
use gauntlet_model::redact_urls;
use gauntlet_reports::Verdict;

use super::logs::Logs;
use super::outbox::Finished;
use super::{Observer, RunOptions};
use crate::batch::Entry;
use crate::{Batch, Error, Stage};

/// Futures that would store fewer steps again than this each keep a copy of their past, in plain tables.
const STEPS_WORTH_SHARING: u64 = 2_000;

pub(crate) struct Store {
    batch: Batch,
    writer: Writer,
    logs: Logs,
    verdict: Verdict,
}

/// One that starts now.
pub(crate) fn new_run(command: &str, world: String) -> Run {
    let now = jiff::Timestamp::now();
    Run {
        id: now.strftime("%Y%m%d-%H%M%S-%6f").to_string(),
        started_micros: now.as_microsecond(),
        command: redact_urls(command),
        version: crate::VERSION.to_owned(),
        world,
    }
}

pub(crate) fn episode_id(run_id: &str, entry: usize, seed: u64) -> String {
    hex::encode(&keccak256(format!("{run_id}/{entry}/{seed}"))[..8])
}

pub(crate) fn stored_inputs(label: &EpisodeLabel) -> StoredInputs {
    let json = serde_json::to_string(&label.inputs).unwrap_or_default();
    StoredInputs { id: label.inputs_id.clone(), world_id: label.inputs.world.hash.to_string(), json }
}

/// What has been read of a stage's world since this was last asked.
pub(crate) fn new_reads(stage: &Stage) -> WorldState {
    WorldState { world_id: stage.head().hash.to_string(), entries: stage.world.take_new().to_entries() }
}

/// Episodes of one variant are checked together. One that did not reach its end has no verdict to give.
pub(crate) fn check(checker: &mut Checker, entries: &[Entry], group: &mut [Finished]) -> Result<(), Error> {
    let same_rules =
        |(one, _): &Finished, (other, _): &Finished| entries[*one].properties == entries[*other].properties;
    for alike in group.chunk_by_mut(same_rules) {
        let properties = &entries[alike[0].0].properties;
        let ended = alike.iter_mut().map(|(_, episode)| episode).filter(|episode| episode.digest.is_some());
        checker.check(properties, &mut ended.collect::<Vec<_>>())?;
    }
    Ok(())
}

fn plans(batch: &Batch) -> impl Iterator<Item = Plan<'_>> {
    let mut counts: Vec<u64> = batch.entries.iter().map(|entry| entry.template.count()).collect();
    batch.adopted.iter().for_each(|(index, _)| counts[*index] += 1);
    batch.entries.iter().zip(counts).map(|(entry, episodes)| {
        let label = &entry.template.label;
        let in_all_shards = batch.in_all_shards.get(&label.inputs_id).copied().unwrap_or(episodes);
        Plan { scenario: &label.scenario, inputs_id: &label.inputs_id, episodes, in_all_shards }
    })
}

impl Store {
    /// Takes the grimoire's lock, and stores the run.
    pub fn open(mut batch: Batch, options: &RunOptions) -> Result<Self, Error> {
        let mut writer = Writer::open(&options.db)?;

        for template in batch.entries.iter().map(|entry| &entry.template) {
            let parent = template.label.parent.as_ref().filter(|_| template.head_start.is_some());
            let copies = template.count().saturating_sub(1);
            if parent.is_some_and(|parent| copies * parent.step as u64 >= STEPS_WORTH_SHARING) {
                writer.share_past(&template.label.inputs_id)?;
            }
        }
        let worlds: Vec<_> = batch.worlds().iter().map(|head| format!("{head} {}", head.hash)).collect();
        let mut run = new_run(&options.command, worlds.join("\n"));
        run.id = batch.part_of.as_ref().map_or(run.id, |whole| whole.run_id.clone());
        writer.begin_run(
            &run,
            &batch.entries.iter().map(|entry| stored_inputs(&entry.template.label)).collect::<Vec<_>>(),
        )?;
        writer.plan(plans(&batch))?;
        let mut verdict = Verdict::default();
        verdict.summary.run_id = run.id.clone();
        let mut last_described = "";
        for (stage, label) in batch.entries.iter().map(|entry| (entry.template.last(), &entry.template.label))
        {
            let is_first =
                std::mem::replace(&mut last_described, &stage.scenario().name) != stage.scenario().name;
            verdict.summary.expect(
                &stage.scenario().name,
                label.variant.clone(),
                if is_first { &stage.scenario().description } else { "" },
            );
        }
        writer.adopt(batch.adopted.iter().map(|(_, episode)| episode.id.as_str()))?;
        std::mem::take(&mut batch.adopted)
            .iter()
            .for_each(|(index, episode)| verdict.add(*index, episode, None));
        Ok(Self { logs: Logs::new(&options.db, &run.id), batch, writer, verdict })
    }

    pub(super) fn keep(
        &mut self,
        mut group: Vec<Finished>,
        observer: &mut dyn Observer,
    ) -> Result<(), Error> {
        if group.is_empty() {
            return Ok(());
        }
        group.sort_by_key(|(index, episode)| (*index, episode.seed));
        for (index, episode) in &mut group {
            let index = *index + self.batch.part_of.as_ref().map_or(0, |whole| whole.first_entry);
            episode.id = episode_id(&self.verdict.summary.run_id, index, episode.seed);
        }
        check(&mut self.batch.checker, &self.batch.entries, &mut group)?;

        let (indexes, episodes): (Vec<_>, Vec<_>) = group.into_iter().unzip();
        let worlds: BTreeMap<_, _> =
            indexes.iter().map(|index| (index, &self.batch.entries[*index].template.first)).collect();
        self.writer.commit(&episodes, &worlds.values().map(|stage| new_reads(stage)).collect::<Vec<_>>())?;

        for (index, episode) in indexes.into_iter().zip(&episodes) {
            let log = (episode.status != EpisodeStatus::Passed).then(|| self.logs.write(episode)).flatten();
            observer.stored(episode, log.as_deref());
            self.verdict.add(index, episode, log);
        }
        Ok(())
    }

    pub fn run_id(&self) -> &str {
        &self.verdict.summary.run_id
    }

    /// Takes in the grimoire that a part of this run was stored in. `entry_of` finds an episode's entry.
    pub fn absorb(
        &mut self,
        part: &std::path::Path,
        entry_of: impl Fn(&str) -> Option<usize>,
        observer: &mut dyn Observer,
    ) -> Result<u64, Error> {
        self.writer.merge_part(part)?;
        let reader = crate::Reader::open(part)?;
        let episodes = reader.all_results()?;
        for (episode, index) in
            episodes.iter().filter_map(|episode| Some((episode, entry_of(&episode.inputs_id)?)))
        {
            let whole =
                (episode.status != EpisodeStatus::Passed).then(|| reader.episode(&episode.id)).transpose()?;
            let log = whole.and_then(|whole| self.logs.write(&whole));
            observer.stored(episode, log.as_deref());
            self.verdict.add(index, episode, log);
        }
        self.verdict.summary.llm.add(reader.model_use()?);
        Ok(episodes.len() as u64)
    }

    /// Notes what each scenario read, for the next run to prefetch.
    pub fn close(mut self, not_run: u64) -> Verdict {
        self.verdict.summary.not_run = not_run;
        for (recording, hints) in self.batch.readings.values() {
            // A run that was cut short has not read all that the scenario needs.
            if let Some(hints) = hints
                && self.verdict.summary.counts.error + not_run == 0
            {
                hints.write(recording.keys());
            }
        }
        self.verdict
    }
}
