//! Running a stored episode again, to see what an agent's calls asked of its grant.

use gauntlet_gate::Evidence;

use super::Past;
use crate::{Engine, Error, Gauntlet};

impl Gauntlet {
    /// `so_far`, with the landed calls of one more episode.
    pub(crate) fn add_evidence(
        &mut self,
        past: &Past,
        agent: &str,
        so_far: &Evidence,
    ) -> Result<Evidence, Error> {
        let gather = |template: &gauntlet_episode::EpisodeTemplate| {
            let mut episode = template.begin(past.seed, &Engine::Embedded)?;
            episode.gather_evidence(agent, so_far.clone());
            if let Some(mismatch) = past.follow(&mut episode, past.step_count())? {
                return Ok(Err(mismatch));
            }
            if past.status == "crashed" {
                // Calls landed in the step that it never finished, and it crashes again after them.
                let _ = episode.run_until(past.step_count() + 1);
            }
            Ok(Ok(episode.take_evidence().unwrap_or_else(|| so_far.clone())))
        };
        Ok(self.reproduce(past, gather)?.1)
    }
}
