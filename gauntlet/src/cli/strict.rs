//! `--strict`.

use clap::Args;

use crate::{CaveatKind, EpisodeRecord, Error, Reader};

#[derive(Args)]
pub(super) struct Strict {
    /// Exit 3 if any episode has a caveat: a place where the simulation could not follow Base
    #[arg(long = "strict", id = "strict")]
    pub is_set: bool,
}

impl Strict {
    /// That nobody looked for an episode's caveats does not mean that it has none.
    pub fn mark_unchecked(&self, reader: &Reader, episodes: &mut [EpisodeRecord]) -> Result<(), Error> {
        if !self.is_set {
            return Ok(());
        }
        let unchecked = reader.unchecked_episodes()?;
        for episode in episodes.iter_mut().filter(|episode| unchecked.contains(&episode.id)) {
            let detail = "the version that stored it did not look for caveats; run it again".to_owned();
            episode.history.add_caveat(CaveatKind::NotChecked.as_str(), 0, detail);
        }
        Ok(())
    }
}
