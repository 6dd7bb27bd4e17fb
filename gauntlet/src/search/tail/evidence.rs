//! The few episodes of a search for a rare failure that are worth keeping.

use gauntlet_episode::{EpisodeLabel, Inputs};
use gauntlet_model::CompleteRecord;
use gauntlet_model::record::EpisodeStatus;
use gauntlet_search::rare::Outcome;

use crate::Error;
use crate::batch::Entry;
use crate::search::Runner;

const FAILURES_KEPT: usize = 10;

pub(super) struct Kept {
    /// With the steering that it ran under.
    pub entry: Entry,
    pub record: CompleteRecord,
    /// The less, the more it is wanted.
    pub rank: f64,
}

#[derive(Default)]
pub(super) struct Evidence {
    /// The likeliest first.
    pub failures: Vec<Kept>,
    /// The one that passed with the least gap.
    pub nearest: Vec<Kept>,
    /// One in which an agent crashed or timed out.
    pub unfinished: Vec<Kept>,
    errors: Vec<Kept>,
}

impl Evidence {
    /// What is kept does not depend on the order in which episodes are offered.
    pub fn offer(&mut self, entry: &Entry, record: CompleteRecord, outcome: &Outcome, surprise: f64) {
        let (list, room, rank) = match record.status {
            EpisodeStatus::Error => (&mut self.errors, 1, surprise),
            EpisodeStatus::Passed => {
                (&mut self.nearest, 1, outcome.gaps.iter().copied().fold(f64::INFINITY, f64::min))
            }
            EpisodeStatus::Failed => (&mut self.failures, FAILURES_KEPT, surprise),
            _ => (&mut self.unfinished, 1, surprise),
        };
        let order = |rank: f64, record: &CompleteRecord| (rank, record.seed, record.digest);
        let place = list.partition_point(|kept| order(kept.rank, &kept.record) <= order(rank, &record));
        if place < room {
            list.insert(place, Kept { entry: entry.clone(), record, rank });
            list.truncate(room);
        }
    }

    pub fn error(&self) -> Option<&CompleteRecord> {
        self.errors.first().map(|kept| &kept.record)
    }

    /// Each has its steering among its inputs, so that it replays.
    pub fn store(&mut self, runner: &mut Runner) -> Result<(), Error> {
        let lists = [&mut self.failures, &mut self.unfinished, &mut self.errors, &mut self.nearest];
        for Kept { entry, record, .. } in lists.into_iter().flatten() {
            let template = &mut entry.template;
            let EpisodeLabel { scenario, variant, inputs, .. } = &*template.label;
            let inputs = Inputs { steering: template.steering.clone(), ..inputs.clone() };
            template.label = EpisodeLabel::new(scenario, variant.clone(), inputs, None);
            record.inputs_id.clone_from(&template.label.inputs_id);
            record.key = Inputs::episode_key(&template.label.inputs_id, record.seed);
            runner.keep(&[entry], std::slice::from_ref(record))?;
        }
        Ok(())
    }
}
