//! `gauntlet verify`.

use std::path::PathBuf;

use clap::Args;
use gauntlet_grimoire::Scope;
use gauntlet_model::text::{count, printable};

use super::report::Which;
use super::{Exit, Strict, print, print_json};
use crate::analysis::verify::verify;
use crate::{Document, Error, Reader, Verdict};

/// Judge stored episodes by the properties of a file, without running them again. Exits as `run` does
#[derive(Args)]
pub(super) struct Verify {
    /// A file of [properties], or a scenario. A scenario is applied to its own episodes, if there are any
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    strict: Strict,
    #[command(flatten)]
    which: Which,
}

impl Verify {
    pub fn run(self) -> Exit {
        let document = Document::load(&self.file)?;
        let reader = Reader::open(&self.which.db.path)?;
        let (scope, mut episodes) = self.which.episodes(&reader, Scope::All)?;
        let stem =
            self.file.file_stem().and_then(|stem| stem.to_str()).filter(|_| document.get("agents").is_some());
        let own = document.get("name").and_then(|name| name.as_str()).or(stem);
        if episodes.iter().any(|episode| Some(episode.scenario.as_str()) == own) {
            episodes.retain(|episode| Some(episode.scenario.as_str()) == own);
        }
        if episodes.is_empty() {
            return Err(Error::BadInput("there are no episodes to verify".to_owned()));
        }
        verify(&reader, &document, &mut episodes, |warning| eprintln!("warning: {}", printable(&warning)))?;
        self.strict.mark_unchecked(&reader, &mut episodes)?;
        let mut verdict = Verdict::of(&episodes);
        let not_run = self.which.not_run(&reader, &scope)?;
        if not_run > 0 {
            eprintln!(
                "warning: the run lacks {}: it was stopped or is still going, or a shard is missing",
                count(not_run, "episode")
            );
        }
        verdict.summary.not_run = if self.strict.is_set { not_run } else { 0 };
        if self.json { print_json(&verdict) } else { print(&verdict.to_string()) }
            .map(|()| verdict.exit_code(self.strict.is_set))
    }
}
