//! Running only some of a batch.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gauntlet_agents::FileRead;
use gauntlet_episode::Inputs;
use gauntlet_grimoire::{GrimoireError, Reader};
use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::FILE_EVENT;
use gauntlet_model::text::count;

use crate::{Batch, Engine, Error, VERSION};

/// What a resumed run takes to be current, beyond having the same inputs.
#[derive(Clone, Debug, Default)]
pub struct Resume {
    engine: Option<&'static str>,
    assumes_unchanged: bool,
}

impl Resume {
    /// Looks for the episodes of the engine that the batch will run on, and not just for the newest.
    #[must_use]
    pub fn on(self, engine: &Engine) -> Self {
        Self { engine: Some(engine.name()), ..self }
    }

    /// Keeps the episodes of agents whose code is not stored, such as a `command`.
    #[must_use]
    pub fn assuming_unchanged(self, assumes_unchanged: bool) -> Self {
        Self { assumes_unchanged, ..self }
    }
}

impl Batch {
    /// `wanted` is given each episode's entry and seed, in order.
    pub(crate) fn retain(&mut self, mut wanted: impl FnMut(usize, u64) -> bool) {
        for (index, template) in self.entries.iter_mut().map(|entry| &mut entry.template).enumerate() {
            template.picked = Some(
                (0..template.count())
                    .map(|number| template.seed(number))
                    .filter(|seed| wanted(index, *seed))
                    .collect(),
            );
        }
    }

    /// Keeps every `of`th episode, starting with the `shard`th, which counts from 1.
    pub fn shard(&mut self, shard: u64, of: u64) {
        let templates = self.entries.iter().map(|entry| &entry.template);
        self.in_all_shards =
            templates.map(|template| (template.label.inputs_id.clone(), template.count())).collect();
        let mut shards = (1..=of).cycle();
        self.retain(|_, _| shards.next() == Some(shard));
    }

    /// Leaves out the episodes that a grimoire has and that are known to be current. They still count in the run's summary.
    pub fn resume(&mut self, db: &Path) -> Result<(), Error> {
        self.resume_with(db, &Resume::default())
    }

    /// As [`Batch::resume`], with a say in what is current.
    pub fn resume_with(&mut self, db: &Path, resume: &Resume) -> Result<(), Error> {
        let reader = match Reader::open(db) {
            Err(GrimoireError::Missing(_)) => return Ok(()),
            reader => reader?,
        };
        let ids: Vec<_> = self.entries.iter().map(|entry| entry.template.label.inputs_id.clone()).collect();
        let listed: Vec<_> = ids.iter().map(String::as_str).collect();
        let stored: BTreeSet<_> = reader.keys_on(&listed)?.into_iter().collect();
        let current = reader.current_results_on(&listed, VERSION, resume.engine)?;
        let mut current: BTreeMap<_, _> = current.into_iter().map(|episode| (episode.key, episode)).collect();
        let has_outside_code: Vec<_> = self.stages().map(|stage| stage.has_outside_code()).collect();
        let has_custom_agent: Vec<_> =
            self.stages().map(|stage| stage.agents.iter().any(|agent| agent.is_custom)).collect();

        let files = reader.events_on(&listed, FILE_EVENT)?;
        // Most episodes read the same few, and each is looked at once.
        let mut changed: BTreeSet<_> = files.iter().map(|(_, file)| file).collect();
        changed.retain(|file| FileRead::changed(file).is_some());
        let read_otherwise: BTreeSet<_> =
            files.iter().filter(|(_, file)| changed.contains(file)).map(|(episode, _)| episode).collect();

        let mut adopted = Vec::new();
        let [mut outdated, mut doubted, mut overtaken, mut trusted] = [0u64; 4];
        self.retain(|index, seed| {
            let key = Inputs::episode_key(&ids[index], seed);
            let Some(episode) = current.remove(&key) else {
                outdated += u64::from(stored.contains(&key));
                return true;
            };
            if has_outside_code[index] && !resume.assumes_unchanged {
                doubted += 1;
                return true;
            }
            let has_changed_file = read_otherwise.contains(&episode.id);
            if has_changed_file && !resume.assumes_unchanged {
                overtaken += 1;
                return true;
            }
            trusted += u64::from(has_outside_code[index] || has_custom_agent[index] || has_changed_file);
            adopted.push((index, episode));
            false
        });
        self.adopted.extend(adopted);

        let news = [
            (outdated, "Running {} again: each timed out, or is of another engine or version of Gauntlet"),
            (doubted, "Running {} again, since a program may have changed; --assume-unchanged keeps them"),
            (overtaken, "Running {} again, since a file that its Python read has changed"),
            (trusted, "warning: keeping {}, though an agent's own code may have changed since"),
        ];
        for (episodes, text) in news.into_iter().filter(|(episodes, _)| *episodes > 0) {
            (self.notify)(&text.replace("{}", &count(episodes, "stored episode")));
        }
        Ok(())
    }

    /// Puts each episode that it adopted from another engine back among those to be run.
    pub(crate) fn give_up_other_engines(&mut self, engine: &Engine) {
        let mut seeds = BTreeMap::<usize, Vec<u64>>::new();
        for (index, episode) in self.adopted.extract_if(.., |(_, episode)| episode.engine != engine.name()) {
            seeds.entry(index).or_default().push(episode.seed);
        }
        for (index, mut seeds) in seeds {
            let template = &mut self.entries[index].template;
            seeds.extend((0..template.count()).map(|number| template.seed(number)));
            seeds.sort_unstable();
            template.picked = Some(seeds.into());
        }
    }

    /// Keeps just the scenarios, variants and seeds of these episodes. Gives how many of them it has no variant for.
    pub fn only_those_of(&mut self, episodes: &[EpisodeRecord]) -> usize {
        let mut seeds = BTreeMap::<_, Vec<u64>>::new();
        episodes.iter().for_each(|episode| {
            seeds.entry((episode.scenario.clone(), episode.variant.clone())).or_default().push(episode.seed)
        });
        for template in self.entries.iter_mut().map(|entry| &mut entry.template) {
            template.picked = Some(
                seeds
                    .remove(&(template.label.scenario.clone(), template.label.variant.to_string()))
                    .unwrap_or_default()
                    .into(),
            );
        }
        self.entries.retain(|entry| entry.template.count() > 0);
        seeds.values().map(Vec::len).sum()
    }
}
