//! What a search for a threshold found, in words.

use gauntlet_model::json::entries;
use gauntlet_model::text::count;
use gauntlet_reports::grid::pairs;
use gauntlet_reports::search::Told;
use gauntlet_search::flip::{Answer, Flip};

use super::{Probe, Surveyed};
use crate::Error;
use crate::search::shown;

const BAR_WIDTH: usize = 40;
const ONE_FUTURE: &str = "one seed of a random market says little of others; set --seeds, and give the property a \
    `min_pass_rate` unless all must pass";

/// `judged` are the names of the properties. At least one variant has a flip.
pub(super) fn told(all: &[Surveyed], judged: &[&String]) -> Told {
    let subject = if let [name] = judged { format!("`{name}`") } else { "Every property".to_owned() };
    let mut told = Told::default();
    let first = &all[0];
    let key = &first.varied.path;
    if let ([only], Some(flip)) = (all, first.flips.first()) {
        told.headline = match only.flips.len() {
            1 => format!("{subject} {}", only.flip_in_words(flip)),
            flips => {
                format!("{subject} flips {flips} times, not once. The first: it {}", only.flip_in_words(flip))
            }
        };
        let sides = |flip: &Flip| [flip.passes, flip.fails].map(|value| only.varied.shown(value));
        let later = only.flips[1..].iter().map(sides);
        told.lines
            .extend(later.map(|[passes, fails]| format!("It also holds at {passes} and fails at {fails}.")));
        told.lines
            .extend(only.has_rate.then(|| format!("At 95%, the true flip is {}.", only.interval(flip))));
        let reason = only.probe_at(flip.fails).and_then(|probe| probe.reason.as_ref());
        told.lines.extend(reason.map(|reason| format!("With {}: {reason}", only.varied.told(flip.fails))));
        told.lines.extend(only.example.as_ref().map(|id| format!("To see it fail: gauntlet show {id}")));
    } else {
        told.headline = format!("{subject} along {key}, in each of {}", count(all.len(), "variant"));
    }
    if all.iter().any(|surveyed| surveyed.is_one_future) {
        told.headline += ", in one random future";
        told.warnings.push(ONE_FUTURE.to_owned());
    }
    let swept: Vec<_> = entries(&first.variant).map(|(key, _)| key.clone()).collect();
    let [from, to] = first.varied.axis.ends.map(|end| first.varied.shown(end));
    let scale = format!("{from}{to:>width$}", width = BAR_WIDTH.saturating_sub(from.chars().count()));
    let own = ["holds at", "fails at"].into_iter().chain(first.has_rate.then_some("95% interval"));
    told.table.push(swept.into_iter().chain(own.map(str::to_owned)).chain([scale]).collect());
    told.table.extend(all.iter().map(Surveyed::row));
    let seeds = match first.seeds {
        1 => "one seed".to_owned(),
        seeds if first.has_rate => format!("the same {}", count(seeds, "seed")),
        seeds => format!("{}, all of which must pass", count(seeds, "seed")),
    };
    let tried = all.iter().map(|surveyed| surveyed.probes.len()).min().unwrap_or_default();
    told.lines.push(format!(
        "█ holds, ░ fails. {key} was tried at {tried} values{}, on {seeds}; a flip and back between two would be missed.",
        if all.len() > 1 { " or more" } else { "" }
    ));
    for surveyed in all {
        let variant = pairs(&surveyed.variant.to_string());
        let place = if variant.is_empty() { variant } else { format!("with {variant}, ") };
        told.warnings.extend(surveyed.warnings().into_iter().map(|warning| format!("{place}{warning}")));
    }
    told
}

/// No variant has a flip.
pub(super) fn no_flip(all: &[Surveyed]) -> Error {
    let first = &all[0];
    let [from, to] = first.varied.axis.ends.map(|end| first.varied.shown(end));
    let range = format!("{} from {from} to {to}", first.varied.path);
    let probes = || all.iter().flat_map(|surveyed| &surveyed.probes);
    let unrun =
        all.iter().find_map(Surveyed::unrun).map(|unrun| format!(". Also, {unrun}")).unwrap_or_default();
    let failing = first.probes.iter().find(|probe| probe.answer.fails());
    let finding = match (probes().any(|it| it.answer.holds()), probes().any(|it| it.answer.fails())) {
        (false, false) => return Error::CouldNotRun(format!("nothing could be run with {range}{unrun}")),
        (true, false) => "it holds at every value that could be run".to_owned(),
        (false, true) => format!(
            "it fails at every value, as in: {}",
            failing.and_then(|it| it.reason.as_deref()).unwrap_or_default()
        ),
        (true, true) => "it never holds at one value and fails at the next".to_owned(),
    };
    let is_idle = first.probes.iter().all(|probe| probe.digests == first.probes[0].digests);
    let advice = if is_idle && !first.varied.path.0[0].starts_with("properties") {
        "No episode changed with it, so check the key's spelling, or widen the range"
    } else if first.is_one_future {
        &format!("But {ONE_FUTURE}. Or widen the range with --from and --to")
    } else {
        "Widen the range with --from and --to"
    };
    Error::BadInput(format!("there is no flip with {range}: {finding}. {advice}{unrun}"))
}

impl Surveyed {
    fn flip_in_words(&self, flip: &Flip) -> String {
        let key = self.varied.path.to_string();
        let [passes, fails] = [flip.passes, flip.fails].map(|value| self.varied.shown(value.abs()));
        if key.ends_with("shock.change") && flip.fails < flip.passes && flip.passes <= 0.0 {
            return format!("holds to a fall of {passes}, fails at {fails}");
        }
        let side = if flip.passes < flip.fails { "up" } else { "down" };
        format!(
            "holds {side} to {}, fails at {}",
            self.varied.told(flip.passes),
            self.varied.shown(flip.fails)
        )
    }

    fn interval(&self, flip: &Flip) -> String {
        match flip.interval.map(|end| end.map(|value| self.varied.shown(value))) {
            [Some(passes), Some(fails)] => format!("between {passes} and {fails}"),
            [Some(passes), None] => format!("somewhere past {passes}"),
            [None, Some(fails)] => format!("somewhere short of {fails}"),
            [None, None] => "not placed by so few seeds".to_owned(),
        }
    }

    fn row(&self) -> Vec<String> {
        let mut row: Vec<String> = entries(&self.variant).map(|(_, value)| shown(value)).collect();
        let first = self.flips.first();
        let everywhere =
            |is: fn(Answer) -> bool| if self.probes.iter().any(|it| is(it.answer)) { "all" } else { "none" };
        row.extend(
            first.map_or([Answer::holds, Answer::fails].map(|is| everywhere(is).to_owned()), |flip| {
                [flip.passes, flip.fails].map(|value| self.varied.shown(value))
            }),
        );
        row.extend(self.has_rate.then(|| first.map(|flip| self.interval(flip)).unwrap_or_default()));
        row.push((0..BAR_WIDTH).map(|cell| self.cell(cell)).collect());
        row
    }

    /// The worst of the values within it, or else the one before it.
    fn cell(&self, cell: usize) -> char {
        let cell_of = |probe: &Probe| {
            ((self.varied.axis.share_of(probe.value) * BAR_WIDTH as f64) as usize).min(BAR_WIDTH - 1)
        };
        let within =
            self.probes.iter().filter(|probe| cell_of(probe) == cell).min_by_key(|it| it.answer.holds());
        match within.or(self.probes.iter().rfind(|probe| cell_of(probe) < cell)).map(|probe| probe.answer) {
            Some(Answer::Holds { .. }) => '█',
            Some(Answer::Fails { .. }) => '░',
            _ => '?',
        }
    }

    fn unrun(&self) -> Option<String> {
        let unrun: Vec<_> = self.probes.iter().filter(|probe| probe.answer == Answer::CannotRun).collect();
        let [first, last] = [unrun.first()?, unrun.last()?].map(|probe| self.varied.shown(probe.value));
        let why = unrun[0].reason.as_deref().unwrap_or_default();
        Some(format!("{} from {first} to {last} could not be run: {why}", count(unrun.len(), "value")))
    }

    fn warnings(&self) -> Vec<String> {
        let is_open = self.has_rate && self.flips.iter().any(|flip| flip.interval.contains(&None));
        let warnings = [
            (
                self.flips.len() > 1,
                "the flip is not a single one, so no one value parts what is safe from what is not",
            ),
            (is_open, "the interval is open at an end; run more seeds, or widen the range"),
            (!self.repeats, "an episode came out otherwise when it was run again, so the flip may be luck"),
        ];
        let warnings = warnings.into_iter().filter(|(is_so, _)| *is_so).map(|(_, text)| text.to_owned());
        warnings.chain(self.unrun()).collect()
    }
}
