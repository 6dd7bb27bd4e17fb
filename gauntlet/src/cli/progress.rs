//! The progress of a run or a search, and a run's failures as they happen.

use std::cell::{Cell, OnceCell};
use std::path::Path;
use std::sync::LazyLock;

use gauntlet_model::record::EpisodeStatus;
use gauntlet_model::text::{count, printable};
use gauntlet_reports::story;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::{EpisodeRecord, Observer};

/// More would push the first off the screen. Each one still has its log.
const FAILURES_SHOWN: u64 = 20;
const SECONDS_A_LINE: u64 = 10;

/// Holds the bar, so that a notice from any thread can be put above it.
static SCREEN: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub(super) fn notify(notice: &str) {
    SCREEN.suspend(|| eprintln!("{}", printable(notice)));
}

fn bar(episodes: Option<u64>) -> ProgressBar {
    let template = match episodes {
        Some(_) => "{bar:32} {human_pos}/{human_len} episodes, {eta} left {msg}",
        None => "{spinner} {human_pos} episodes so far",
    };
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = SCREEN.add(episodes.map_or_else(ProgressBar::no_length, ProgressBar::new)).with_style(style);
    bar.tick();
    bar
}

/// A search's bar. Where there is no terminal to draw it on, it writes a line now and then.
#[derive(Default)]
pub(super) struct SearchProgress {
    bar: OnceCell<ProgressBar>,
    lines: Cell<u64>,
}

impl SearchProgress {
    pub fn show(&self, episodes: u64, budget: Option<u64>) {
        let bar = self.bar.get_or_init(|| {
            let limit = budget.map(|budget| format!(", in up to {}", count(budget, "episode")));
            notify(&format!("Searching{}", limit.unwrap_or_default()));
            bar(budget)
        });
        bar.set_position(episodes);
        let due = bar.elapsed().as_secs() / SECONDS_A_LINE;
        if bar.is_hidden() && self.lines.replace(due) < due {
            notify(&format!("{} so far", count(episodes, "episode")));
        }
    }
}

impl Drop for SearchProgress {
    fn drop(&mut self) {
        self.bar.get().inspect(|bar| bar.finish_and_clear());
    }
}

pub(super) struct Progress {
    /// Draws only on a terminal.
    bar: ProgressBar,
    failures: u64,
    pub first_id: Option<String>,
}

impl Progress {
    pub fn new(episodes: u64) -> Self {
        let bar = bar(Some(episodes));
        Self { bar, failures: 0, first_id: None }
    }

    pub fn finish(self, stored: bool, db: &Path) {
        let seconds = self.bar.elapsed().as_secs_f64();
        self.bar.finish_and_clear();
        if stored {
            eprintln!("Stored in {} after {seconds:.1} s\n", printable(&db.to_string_lossy()));
        }
    }
}

impl Observer for Progress {
    fn stored(&mut self, episode: &EpisodeRecord, _log: Option<&Path>) {
        self.bar.inc(1);
        self.first_id.get_or_insert_with(|| episode.id.clone());
        if episode.status == EpisodeStatus::Passed {
            return;
        }
        self.failures += 1;
        self.bar.set_message(format!("({} did not pass)", self.failures));
        let title = story::title(&episode.scenario, &episode.variant);
        let status = episode.status.as_str();
        if self.failures <= FAILURES_SHOWN {
            let reason = printable(&story::reason(episode));
            self.bar
                .suspend(|| eprintln!("✗ {} {title} seed {} {status}: {reason}", episode.id, episode.seed));
        } else if self.failures == FAILURES_SHOWN + 1 {
            self.bar.suspend(|| eprintln!("✗ ... and more, each with a log"));
        }
    }
}
