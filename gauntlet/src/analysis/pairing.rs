//! What the two sides of a comparison name, and which of their parts meet.

use std::collections::BTreeSet;

use gauntlet_grimoire::{Reader, Scope};
use gauntlet_model::EpisodeRecord;
use gauntlet_reports::compare::Side;
use gauntlet_reports::{by_variant, story};
use serde_json::Value;

use crate::Error;

/// The episodes of one run that some terms pick out.
pub struct Chosen {
    run: String,
    pub episodes: Vec<EpisodeRecord>,
    agents: Vec<String>,
    /// What the terms fix, and so may differ between the sides: the agent, the scenario, and keys of the variant.
    names_agent: bool,
    names_scenario: bool,
    keys: BTreeSet<String>,
}

fn variant_of(episode: &EpisodeRecord) -> serde_json::Map<String, Value> {
    serde_json::from_str(&episode.variant).unwrap_or_default()
}

impl Chosen {
    /// A term is a run, a scenario, an agent or `KEY=VALUE`. With no run among them, it is the newest that has the rest.
    pub fn find(reader: &Reader, terms: &[&str]) -> Result<Self, Error> {
        let (mut runs, mut others) = (Vec::new(), Vec::new());
        for term in terms {
            if reader.runs_named(term)?.is_empty() && !["last", "previous"].contains(term) {
                others.push(*term)
            } else {
                runs.push(reader.find_run(term)?)
            }
        }
        if runs.is_empty() {
            runs = reader.batches()?.into_iter().map(|(id, _)| id).collect();
        }
        for run in runs {
            let episodes = reader.results(&Scope::Run(run.clone()))?;
            let all = Self {
                run,
                episodes,
                agents: Vec::new(),
                names_agent: false,
                names_scenario: false,
                keys: BTreeSet::new(),
            };
            if let Some(chosen) = others.iter().try_fold(all, |chosen, term| chosen.narrowed(reader, term)) {
                return Ok(chosen);
            }
        }
        Err(Error::BadInput(format!(
            "no run has `{}`; name a run, a scenario, an agent or a swept KEY=VALUE, with commas between several",
            terms.join(",")
        )))
    }

    fn narrowed(mut self, reader: &Reader, term: &str) -> Option<Self> {
        let inputs = super::inputs_of(reader, &self.episodes).ok()?;
        let has_agent = |episode: &EpisodeRecord| {
            inputs.get(&episode.inputs_id).is_some_and(|inputs| inputs.scenario["agents"].get(term).is_some())
        };
        if !self.names_agent && self.episodes.iter().any(has_agent) {
            self.episodes.retain(has_agent);
            (self.agents, self.names_agent) = (vec![term.to_owned()], true);
        } else if let Some((key, wanted)) = term.split_once('=') {
            let is_wanted = |value: &Value| {
                let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
                text == wanted || text.parse::<f64>().is_ok_and(|number| wanted.parse() == Ok(number))
            };
            self.episodes.retain(|episode| {
                let found = variant_of(episode).into_iter().find(|(name, value)| {
                    format!(".{name}").ends_with(&format!(".{key}")) && is_wanted(value)
                });
                found.map(|(name, _)| self.keys.insert(name)).is_some()
            });
        } else {
            self.episodes.retain(|episode| episode.scenario == term);
            self.names_scenario = true;
        }
        (!self.episodes.is_empty()).then_some(self)
    }

    fn agents_in<'a>(&'a self, episodes: &'a [EpisodeRecord], other: &'a [EpisodeRecord]) -> Vec<&'a str> {
        // Where all of one side's episodes crashed, the other's tell who was there.
        let ended = episodes.iter().chain(other).find(|episode| !episode.outcomes.is_empty());
        let all = ended.into_iter().flat_map(|episode| &episode.outcomes).map(|outcome| &*outcome.agent);
        if self.names_agent { self.agents.iter().map(String::as_str).collect() } else { all.collect() }
    }

    /// Parts meet if they agree in all that the terms leave open. Two sides with one variant, or one agent, always meet.
    pub fn pairs<'a>(&'a self, b: &'a Self) -> Vec<[Side<'a>; 2]> {
        let [ours, theirs] = [self, b].map(|side| by_variant(&side.episodes).collect::<Vec<_>>());
        let open = |episode: &EpisodeRecord| {
            let mut variant = variant_of(episode);
            variant.retain(|key, _| !self.keys.contains(key) && !b.keys.contains(key));
            ((!self.names_scenario || !b.names_scenario).then(|| episode.scenario.clone()), variant)
        };
        let theirs: Vec<_> = theirs.into_iter().map(|other| (open(&other[0]), other)).collect();
        let mut pairs = Vec::new();
        for (one, key) in ours.iter().map(|one| (one, open(&one[0]))) {
            for (_, other) in
                theirs.iter().filter(|(other, _)| (ours.len(), theirs.len()) == (1, 1) || *other == key)
            {
                let (agents, rivals) = (self.agents_in(one, other), b.agents_in(other, one));
                let side = |chosen: &Self, episodes: &'a [EpisodeRecord], agent| {
                    let run = if self.run == b.run { String::new() } else { format!(", run {}", chosen.run) };
                    Side {
                        label: format!(
                            "{agent} in {}{run}",
                            story::title(&episodes[0].scenario, &episodes[0].variant)
                        ),
                        agent,
                        episodes,
                    }
                };
                for agent in &agents {
                    let met = rivals
                        .iter()
                        .filter(|rival| (agents.len(), rivals.len()) == (1, 1) || *rival == agent);
                    pairs.extend(met.map(|rival| [side(self, one, agent), side(b, other, rival)]));
                }
            }
        }
        pairs
    }
}
