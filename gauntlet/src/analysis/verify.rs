//! Judging stored episodes by new properties. The grimoire is left as it is.

use std::collections::BTreeSet;

use gauntlet_grimoire::{Checker, Reader};
use gauntlet_model::json::entries;
use gauntlet_model::record::EpisodeStatus;
use gauntlet_model::{CaveatKind, EpisodeRecord};

use crate::{Document, Error};

/// Gives each episode that reached its end new checks, and the status that follows. A property that makes sense for only
/// some scenarios, such as one that names an agent, is applied to those; what it skips is told to `warn`.
pub fn verify(
    reader: &Reader,
    document: &Document,
    episodes: &mut Vec<EpisodeRecord>,
    warn: impl Fn(String),
) -> Result<(), Error> {
    let properties = document.properties()?;
    let inputs = super::inputs_of(reader, episodes)?;
    let mut checker = Checker::new()?;
    let agents_of = |episode: &EpisodeRecord| -> Vec<String> {
        let agents =
            inputs.get(&episode.inputs_id).into_iter().flat_map(|inputs| entries(&inputs.scenario["agents"]));
        agents.map(|(name, _)| name.clone()).collect()
    };
    let (mut applied, mut refusals, mut skipped) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
    for alike in episodes
        .chunk_by_mut(|one, other| one.inputs_id == other.inputs_id || agents_of(one) == agents_of(other))
    {
        let agents = agents_of(&alike[0]);
        let mut compiled = Vec::new();
        let agents: Vec<_> = agents.iter().map(String::as_str).collect();
        for property in &properties {
            let stranger = property.agent.as_ref().filter(|agent| !agents.contains(&agent.as_str()));
            match stranger.map_or_else(
                || checker.compile(property, &agents),
                |agent| Err(gauntlet_model::Problem::unknown("agent", agent, &agents).at("agent")),
            ) {
                Ok(query) => applied.extend([compiled.push_mut(query).name.clone()]),
                Err(problem) => refusals.push((&property.name, alike[0].scenario.clone(), problem)),
            }
        }
        skipped.extend(alike.iter().filter(|_| compiled.is_empty()).map(|episode| episode.inputs_id.clone()));
        let mut ended: Vec<_> = alike.iter_mut().filter(|episode| episode.digest.is_some()).collect();
        ended.iter_mut().for_each(|episode| {
            (episode.status, episode.error, episode.checks) = (EpisodeStatus::Passed, None, Vec::new());
            episode.history.remove_caveats(CaveatKind::PropertySeesOneEpisode);
        });
        checker.check_stored(&compiled, &mut ended, reader)?;
    }
    if let Some((name, _, problem)) = refusals.iter().find(|(name, ..)| !applied.contains(*name)) {
        return Err(document.locate(problem.clone().at(name).at("properties")).into());
    }
    refusals.iter().for_each(|(name, scenario, problem)| {
        warn(format!("`{name}` was not applied to {scenario}: {}", problem.message))
    });
    episodes.retain(|episode| !skipped.contains(&episode.inputs_id));
    Ok(())
}
