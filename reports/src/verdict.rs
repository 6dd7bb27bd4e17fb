//! A run's summary, with the caveats that stand beside it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::SETUP_STEP;
use gauntlet_model::text::{count, printable};
use serde::Serialize;
use serde_json::Value;

use crate::{Summary, by_variant};

/// Of one variant. The grimoire has the rest.
const SUBJECTS_KEPT: usize = 8;

#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    #[serde(flatten)]
    pub summary: Summary,
    /// Episodes that have any caveat.
    pub with_caveats: u64,
    /// In order of variant, and then of kind.
    pub caveats: Vec<CaveatCount>,
}

/// The caveats of one kind in one variant.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CaveatCount {
    pub scenario: String,
    pub variant: Value,
    pub kind: String,
    pub episodes: u64,
    /// Of those episodes, the one with the lowest seed.
    pub episode_id: String,
    pub seed: u64,
    /// Of the first such caveat there.
    pub step: i32,
    /// Of each such caveat there.
    pub details: Vec<String>,
    #[serde(skip)]
    pub(crate) variant_index: usize,
}

impl Verdict {
    /// Of episodes whose variants lie together.
    pub fn of(episodes: &[EpisodeRecord]) -> Self {
        let mut verdict = Self { summary: Summary::of(episodes), ..Self::default() };
        for (index, alike) in by_variant(episodes).enumerate() {
            alike.iter().for_each(|episode| verdict.add_caveats(index, episode));
        }
        verdict
    }

    /// As [`Summary::add`].
    pub fn add(&mut self, variant_index: usize, episode: &EpisodeRecord, log: Option<PathBuf>) {
        self.summary.add(variant_index, episode, log);
        self.add_caveats(variant_index, episode);
    }

    fn add_caveats(&mut self, variant_index: usize, episode: &EpisodeRecord) {
        let kinds: BTreeSet<&str> = episode.history.caveats().map(|caveat| caveat.kind).collect();
        self.with_caveats += u64::from(!kinds.is_empty());
        for kind in kinds {
            let of_kind = || episode.history.caveats().filter(|caveat| caveat.kind == kind);
            let own = CaveatCount {
                scenario: episode.scenario.clone(),
                variant: self.summary.scenarios[variant_index].variant.clone(),
                kind: kind.to_owned(),
                episodes: 1,
                episode_id: episode.id.clone(),
                seed: episode.seed,
                step: of_kind().next().map_or(0, |first| first.step),
                details: of_kind().take(SUBJECTS_KEPT).map(|caveat| caveat.detail.to_owned()).collect(),
                variant_index,
            };
            match self
                .caveats
                .binary_search_by_key(&(variant_index, kind), |known| (known.variant_index, &known.kind))
            {
                Err(place) => self.caveats.insert(place, own),
                Ok(place) => {
                    let known = &mut self.caveats[place];
                    known.episodes += 1;
                    if own.seed < known.seed {
                        *known = CaveatCount { episodes: known.episodes, ..own };
                    }
                }
            }
        }
    }

    /// As [`Summary::exit_code`], but 3 if `strict` and any episode has a caveat.
    pub fn exit_code(&self, strict: bool) -> u8 {
        if strict && self.with_caveats > 0 { 3 } else { self.summary.exit_code() }
    }

    pub fn caveats_of(&self, variant_index: usize) -> &[CaveatCount] {
        of_variant(&self.caveats, variant_index)
    }
}

/// Of caveats that are in order of variant.
pub(crate) fn of_variant(all: &[CaveatCount], variant_index: usize) -> &[CaveatCount] {
    let start = all.partition_point(|caveats| caveats.variant_index < variant_index);
    &all[start..all.partition_point(|caveats| caveats.variant_index <= variant_index)]
}

/// A line, and one more for each detail.
impl fmt::Display for CaveatCount {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let when = if self.step == SETUP_STEP { "setup".to_owned() } else { format!("step {}", self.step) };
        let episodes = count(self.episodes, "episode");
        write!(f, "caveat {} in {episodes}; in seed {}, from {when}:", printable(&self.kind), self.seed)?;
        self.details.iter().try_for_each(|detail| write!(f, "\n    {}", printable(detail)))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.summary.write_with_caveats(f, &self.caveats, self.with_caveats)
    }
}
