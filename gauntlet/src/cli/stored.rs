//! What the commands about a stored episode share.

use std::collections::BTreeSet;
use std::path::Path;

use clap::Args;
use gauntlet_agents::FileRead;
use gauntlet_grimoire::Reader;
use gauntlet_model::record::{FILE_EVENT, History};
use gauntlet_model::{Date, EpisodeRecord, Span, format_time};
use gauntlet_reports::histories;

use super::progress::notify;
use super::select::{NetworkFlags, exported_fork_url};
use crate::{Error, Gauntlet, Options, Past};

#[derive(Args)]
pub(super) struct Stored {
    /// The start of an episode's id, `last` or `last-failed`
    #[arg(value_name = "EPISODE")]
    pub name: String,
    /// For an episode on a fork: where to fetch state that it never read. GAUNTLET_FORK_URL does the same
    #[arg(long, value_name = "URL", help_heading = "World")]
    fork_url: Option<String>,
    #[command(flatten, next_help_heading = "World")]
    network: NetworkFlags,
}

impl Stored {
    /// Lets go of the grimoire before it returns.
    pub fn load(&self, db: &Path) -> Result<(Past, EpisodeRecord), Error> {
        Past::load(&Reader::open(db)?, &self.name)
    }

    /// Also takes a file that `export` wrote.
    pub fn load_or_import(&self, db: &Path) -> Result<Past, Error> {
        let path = Path::new(&self.name);
        if !path.is_file() && !self.name.contains(['/', '.']) {
            return self.load(db).map(|(past, _)| past);
        }
        let contents = std::fs::read(path).map_err(Error::file(path))?;
        Past::from_file(&contents).map_err(|cause| Error::BadInput(format!("{}: {cause}", path.display())))
    }

    pub fn gauntlet(&self) -> Result<Gauntlet, Error> {
        Gauntlet::new(self.options())
    }

    pub fn options(&self) -> Options {
        let fork_url = self.fork_url.clone().or_else(exported_fork_url);
        Options { fork_url, ..self.network.options() }
    }
}

/// For an episode that is about to be gone on from.
pub(super) fn warn_of_changed_files(history: &History) {
    let files = history.events.iter().filter(|event| event.kind == FILE_EVENT);
    for path in BTreeSet::from_iter(files.filter_map(|event| FileRead::changed(&event.detail))) {
        notify(&format!(
            "warning: {path} has changed since the episode's Python read it, and is read as it is now"
        ));
    }
}

/// The step that `--at` means: its number, or else the first at or after a time. `end` is the first that is out of range.
pub(super) fn step_at(text: &str, past: &Past, history: &History, end: u64) -> Result<u64, Error> {
    let steps = &history.steps;
    let length = gauntlet_model::from_value::<Span>(&past.inputs.scenario["step"])?.0.max(1);
    let opening = past.world().block.time;
    let first_from = |time: u64| {
        let is_within = time >= opening && steps.last().is_some_and(|last| time <= last.time);
        let on_chain =
            if is_within { steps.partition_point(|step| step.time < time) as u64 } else { u64::MAX };
        histories::step_at(history, time, length).unwrap_or(on_chain)
    };
    let first_time = histories::time_at(history, 0, length).unwrap_or(opening);
    let of_day = || {
        format!("1970-01-01 {}", if text.find(':') == Some(1) { format!("0{text}") } else { text.to_owned() })
            .parse::<Date>()
            .ok()
    };
    let step = text.trim().parse().ok();
    let step = step
        .or_else(|| Some(text.parse::<Span>().ok()?.0.div_ceil(length)))
        .or_else(|| Some(first_from(text.parse::<Date>().ok()?.0)));
    let step = step.or_else(|| {
        Some(first_from(
            first_time + (of_day().filter(|_| text.contains(':'))?.0 + 86_400 - first_time % 86_400) % 86_400,
        ))
    });
    match step {
        Some(step) if step < end => Ok(step),
        Some(_) if steps.is_empty() => {
            Err(Error::BadInput(format!("`{text}` is out of range: episode {} completed no step", past.id)))
        }
        Some(_) => {
            let last = steps.len() as u64 - 1;
            Err(Error::BadInput(format!(
                "`{text}` is out of range: episode {} has steps 0 to {last}, over {} from {}",
                past.id,
                Span(last * length),
                format_time(first_time)
            )))
        }
        None => Err(Error::BadInput(format!(
            "`{text}` is neither a step such as 25, nor a time such as 6h15m, 06:15 or \"2026-01-01 06:15\""
        ))),
    }
}
