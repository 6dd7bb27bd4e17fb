//! Running only some of a batch.

use std::collections::BTreeMap;
use std::path::Path;

use gauntlet_grimoire::{GrimoireError, Reader};
use gauntlet_model::EpisodeRecord;

use crate::stage::Inputs;
use crate::{Batch, Error};

impl Batch {
    /// `wanted` is given each episode's entry and seed, in order.
    pub(crate) fn retain(&mut self, mut wanted: impl FnMut(usize, u64) -> bool) {
        for (index, course) in self.entries.iter_mut().map(|entry| &mut entry.course).enumerate() {
            course.picked = Some(
                (0..course.count())
                    .map(|number| course.seed(number))
                    .filter(|seed| wanted(index, *seed))
                    .collect(),
            );
        }
    }

    /// Keeps every `of`th episode, starting with the `shard`th, which counts from 1.
    pub fn shard(&mut self, shard: u64, of: u64) {
        let mut shards = (1..=of).cycle();
        self.retain(|_, _| shards.next() == Some(shard));
    }

    /// Leaves out the episodes that a grimoire has, other than errors. They still count in the run's summary.
    pub fn resume(&mut self, db: &Path) -> Result<(), Error> {
        let ids: Vec<_> = self.entries.iter().map(|entry| entry.course.label.inputs_id.clone()).collect();
        let stored = match Reader::open(db) {
            Err(GrimoireError::Missing(_)) => Vec::new(),
            reader => reader?.results_on(&ids.iter().map(String::as_str).collect::<Vec<_>>())?,
        };
        let (mut stored, mut adopted) = (
            stored.into_iter().map(|episode| (episode.key, episode)).collect::<BTreeMap<_, _>>(),
            Vec::new(),
        );
        self.retain(|index, seed| {
            stored
                .remove(&Inputs::episode_key(&ids[index], seed))
                .map(|episode| adopted.push((index, episode)))
                .is_none()
        });
        self.adopted = adopted;
        Ok(())
    }

    /// Keeps just the scenarios, variants and seeds of these episodes. Gives how many of them it has no variant for.
    pub fn only_those_of(&mut self, episodes: &[EpisodeRecord]) -> usize {
        let mut seeds = BTreeMap::<_, Vec<u64>>::new();
        episodes.iter().for_each(|episode| {
            seeds.entry((episode.scenario.clone(), episode.variant.clone())).or_default().push(episode.seed)
        });
        for course in self.entries.iter_mut().map(|entry| &mut entry.course) {
            course.picked = Some(
                seeds
                    .remove(&(course.label.scenario.clone(), course.label.variant.to_string()))
                    .unwrap_or_default()
                    .into(),
            );
        }
        self.entries.retain(|entry| entry.course.count() > 0);
        seeds.values().map(Vec::len).sum()
    }
}
