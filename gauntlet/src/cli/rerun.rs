//! `gauntlet run --failed`.

use std::path::Path;

use clap::Parser;
use gauntlet_grimoire::Scope;
use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::EpisodeStatus;
use gauntlet_model::text::count;

use super::select::Overrides;
use super::select::{Selection, exported_fork_url};
use super::{Cli, Command};
use crate::{Error, Reader};

/// The last run's episodes that did not pass. A `selection` that names no scenario takes on those of that run, with
/// its settings and world.
pub(super) fn failures(db: &Path, selection: &mut Selection) -> Result<Vec<EpisodeRecord>, Error> {
    let reader = Reader::open(db)?;
    let last = reader.find_run("last")?;
    if let not_run @ 1.. = reader.not_run(&last, None)? {
        eprintln!(
            "warning: the last run lacks {}, which --failed does not run; --resume does",
            count(not_run, "episode")
        );
    }
    let mut episodes = reader.results(&Scope::Run(last))?;
    episodes.retain(|episode| episode.status != EpisodeStatus::Passed);
    if !selection.targets.is_empty() || episodes.is_empty() {
        return Ok(episodes);
    }
    for (_, command) in reader.batches()? {
        let Some(Cli { command: Command::Run(earlier) }) =
            shlex::split(&command).and_then(|words| Cli::try_parse_from(words).ok())
        else {
            continue;
        };
        let was_rerun = earlier.failed;
        let Selection { targets, overrides: Overrides { mut settings, world, .. } } = earlier.selection;
        // A URL is stored without its key.
        let had_secret = world.fork_url.is_some()
            || settings.iter().any(|setting| setting.value.to_string().contains("***"));
        settings.retain(|setting| !setting.value.to_string().contains("***"));
        if had_secret && selection.overrides.world.fork_url.is_none() && exported_fork_url().is_none() {
            return Err(Error::BadInput("the last run was given a URL, which is not stored; give --fork-url again, or its scenarios and flags".to_owned()));
        }
        selection.overrides.settings.splice(0..0, settings);
        let own = &mut selection.overrides.world;
        if own.state.is_none() {
            own.block = own.block.or(world.block);
            own.state = world.state.filter(|_| own.fork_url.is_none());
        }
        if !was_rerun || !targets.is_empty() {
            selection.targets = targets;
            break;
        }
    }
    Ok(episodes)
}
