//! What the grimoire does not hold of an episode, found by running it again: its grants' use, and its ranges in pools.

use std::collections::BTreeMap;

use gauntlet_model::record::Name;
use serde::Serialize;
use serde_json::{Value, json};

use super::Past;
use crate::{Engine, Episode, Error, Gauntlet};

#[derive(Default, Serialize)]
pub(crate) struct Unstored {
    /// By agent: each step at whose end what was left of its grant had changed, and what that then was. `until` is the
    /// chain time at which the grant ends, or 0 once it has.
    grants: BTreeMap<Name, Vec<(i32, Value)>>,
    ranges: Vec<Range>,
    /// The last of `ranges` for each agent's position.
    #[serde(skip)]
    latest: BTreeMap<(Name, Name), usize>,
}

#[derive(Serialize)]
struct Range {
    agent: Name,
    position: Name,
    pool: Option<Name>,
    /// The first and the last at whose end it was open.
    steps: [i32; 2],
    prices: [f64; 2],
}

impl Gauntlet {
    pub(crate) fn unstored(&mut self, past: &Past) -> Result<Unstored, Error> {
        let (_, unstored) = self.reproduce(past, |template| {
            let (mut unstored, mut episode) =
                (Unstored::default(), template.begin(past.seed, &Engine::Embedded)?);
            let mismatch =
                past.follow_watching(&mut episode, past.step_count(), |episode| unstored.note(episode))?;
            Ok(mismatch.map_or(Ok(unstored), Err))
        })?;
        Ok(unstored)
    }
}

impl Unstored {
    fn note(&mut self, episode: &mut Episode) -> Result<(), Error> {
        let Some((step, time)) = episode.history().steps.last().map(|last| (last.step, last.time)) else {
            return Ok(());
        };
        let mut now: BTreeMap<Name, Value> =
            episode.caps_left()?.into_iter().map(|(agent, left)| (agent, json!(left))).collect();
        // A branch may have taken every cap away.
        for agent in self.grants.keys() {
            now.entry(agent.clone()).or_insert_with(|| json!({}));
        }
        for (agent, mut left) in now {
            if let Some(seconds) = left["until"].as_u64().filter(|seconds| *seconds > 0) {
                left["until"] = (time + seconds).into();
            }
            let changes = self.grants.entry(agent).or_default();
            if changes.last().is_none_or(|(_, was)| *was != left) {
                changes.push((step, left));
            }
        }
        for (row, prices) in episode.ranges() {
            let (agent, position) = (row.agent.clone(), row.position.clone());
            let place = self.latest.entry((agent.clone(), position.clone())).or_insert(usize::MAX);
            match self.ranges.get_mut(*place) {
                Some(range) if range.steps[1] == step - 1 && range.prices == prices => range.steps[1] = step,
                _ => {
                    *place = self.ranges.len();
                    self.ranges.push(Range {
                        agent,
                        position,
                        pool: row.pool.clone(),
                        steps: [step; 2],
                        prices,
                    });
                }
            }
        }
        Ok(())
    }
}
