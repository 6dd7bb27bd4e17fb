//! The value of a key at which a scenario's properties stop holding.

mod words;

use std::collections::BTreeSet;

use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::EpisodeStatus;
use gauntlet_reports::histories::Overlap;
use gauntlet_reports::{PropertySummary, Summary, stats, story};
use gauntlet_search::flip::{self, Answer, Flip};
use gauntlet_search::{Axis, Unit};
use serde::Serialize;
use serde_json::Value;

use super::subject::{Subject, variants};
use super::varied::{Range, Varied};
use super::{Finding, Found, Runner};
use crate::{Batch, Error, Gauntlet};

/// Values that are tried across the range before it closes in: where seeds are few, and where they are many.
const SCAN: [usize; 2] = [41, 17];
const FEW_SEEDS: u64 = 10;
/// Of each variant, the flips whose episodes are stored; and on each side, the seeds that fail and the first of all.
const FLIPS_STORED: usize = 4;
const SEEDS_STORED: usize = 50;

pub(crate) struct Threshold {
    pub range: Range,
    /// All of them, if none is named.
    pub property: Option<String>,
    pub scan: Option<usize>,
    pub tolerance: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Figures {
    key: String,
    property: Option<String>,
    seeds: u64,
    /// That of the only variant. With a sweep it is empty.
    #[serde(flatten)]
    only: Edge,
    frontier: Vec<Edge>,
}

/// What was found in one variant.
#[derive(Clone, Default, Serialize)]
struct Edge {
    variant: Value,
    /// The flip that is nearest to `--from`. With none, the last value that passed or the first that failed.
    #[serde(flatten)]
    first: Sides,
    /// Whether there is one flip, and no sign of another.
    single: bool,
    flips: Vec<Sides>,
    tried: Vec<Tried>,
}

#[derive(Clone, Default, Serialize)]
struct Sides {
    passes: Option<Value>,
    fails: Option<Value>,
    /// For a `min_pass_rate`: the nearest values that surely pass, and that surely fail.
    interval: Option<[Option<Value>; 2]>,
}

#[derive(Clone, Serialize)]
struct Tried {
    value: Value,
    /// `None` if it could not be run.
    holds: Option<bool>,
    pass_rate: Option<f64>,
}

/// What came of one value.
struct Probe {
    value: f64,
    answer: Answer,
    /// The seeds that did not pass.
    failed: BTreeSet<u64>,
    /// Why the first of them did not.
    reason: Option<String>,
    /// Equal for values under which every episode did the same.
    digests: Vec<Option<alloy_primitives::B256>>,
}

/// One variant's search.
struct Surveyed {
    variant: Value,
    varied: Varied,
    /// In order from `--from`.
    probes: Vec<Probe>,
    flips: Vec<Flip>,
    seeds: u64,
    /// Whether those are just one of many futures that the market may have.
    is_one_future: bool,
    /// Whether any property that is judged has a `min_pass_rate` that its seeds could show.
    has_rate: bool,
    /// The id of a stored episode that fails at the first flip.
    example: Option<String>,
    /// Whether the evidence came out as it had the first time.
    repeats: bool,
}

impl Threshold {
    pub fn run(
        &self,
        gauntlet: &Gauntlet,
        batch: &Batch,
        mut runner: Runner,
    ) -> Result<Finding<Figures>, Error> {
        let key = self.range.path()?.to_string();
        let mut all = Vec::new();
        for (stage, variant) in variants(batch, &[&key]) {
            let subject = Subject::new(gauntlet, stage, variant, self.property.as_deref())?;
            let varied = Varied::new(&self.range, &subject)?;
            let tolerance =
                self.tolerance.as_deref().map(|text| tolerance(text, &varied.axis)).transpose()?;
            if stage.scenario().properties.is_empty() {
                let help = "add one, such as [properties.safe] with always = \"min_health_factor >= 1\"";
                return Err(Error::BadInput(format!("the scenario has no property that could flip; {help}")));
            }
            if all.is_empty() {
                runner.begin("threshold", stage, None)?;
            }
            all.push(self.survey(&subject, varied, tolerance, &mut runner)?);
        }
        if all.iter().all(|surveyed| surveyed.flips.is_empty()) {
            return Err(words::no_flip(&all));
        }
        let frontier: Vec<_> = all.iter().map(Surveyed::edge).collect();
        let only = if let [only] = &frontier[..] { only.clone() } else { Edge::default() };
        let figures = Figures { key, property: self.property.clone(), seeds: all[0].seeds, only, frontier };
        let judged = batch.stages().take(1).flat_map(|stage| &stage.scenario().properties).map(|it| &it.name);
        let judged: Vec<_> =
            judged.filter(|name| self.property.as_ref().is_none_or(|it| it == *name)).collect();
        runner.end(Found { told: words::told(&all, &judged), figures, exit_code: 0 })
    }

    fn survey(
        &self,
        subject: &Subject,
        varied: Varied,
        tolerance: Option<f64>,
        runner: &mut Runner,
    ) -> Result<Surveyed, Error> {
        let scenario = subject.stage.scenario();
        let seeds = scenario.seeds.count();
        let scan = self.scan.unwrap_or(SCAN[usize::from(seeds > FEW_SEEDS)]);
        let mut probes = Vec::new();
        let survey = flip::survey(&varied.axis, scan, tolerance, |values| {
            let first = probes.len();
            // Enough at a time to keep every core at work, and not so many that their stages fill memory.
            for values in values.chunks((256 / seeds as usize).clamp(1, 64)) {
                probes.extend(probe(subject, &varied, values, runner)?);
            }
            Ok::<_, Error>(probes[first..].iter().map(|probe: &Probe| probe.answer).collect())
        })?;
        probes.sort_by(|one, other| {
            varied.axis.share_of(one.value).total_cmp(&varied.axis.share_of(other.value))
        });
        let mut judged = scenario
            .properties
            .iter()
            .filter(|it| self.property.as_ref().is_none_or(|name| *name == it.name));
        let mut surveyed = Surveyed {
            variant: subject.variant.clone(),
            has_rate: seeds > 1
                && judged.any(|property| property.min_pass_rate.is_some_and(|rate| rate < 1.0)),
            flips: survey.flips(),
            varied,
            probes,
            seeds,
            is_one_future: seeds == 1 && subject.is_random(),
            example: None,
            repeats: true,
        };
        surveyed.store_evidence(subject, runner)?;
        Ok(surveyed)
    }
}

fn tolerance(text: &str, axis: &Axis) -> Result<f64, Error> {
    let size = Unit::read(text).filter(|(unit, size)| unit.name() == axis.unit.name() && *size > 0.0);
    let wrong =
        || Error::BadInput(format!("--tolerance is {} above zero, as the range is", axis.unit.name()));
    size.map(|(_, size)| size).ok_or_else(wrong)
}

fn probe(
    subject: &Subject,
    varied: &Varied,
    values: &[f64],
    runner: &mut Runner,
) -> Result<Vec<Probe>, Error> {
    let mut probes = Vec::new();
    // For each entry, the index of its probe.
    let (mut entries, mut places) = (Vec::new(), Vec::new());
    for value in values.iter().copied() {
        let mut reason = None;
        match subject.entry(&[varied.at(value)]) {
            Ok(entry) => {
                entries.push(entry);
                places.push(probes.len());
            }
            Err(error) => reason = Some(error.to_string()),
        }
        probes.push(Probe {
            value,
            answer: Answer::CannotRun,
            failed: BTreeSet::new(),
            reason,
            digests: Vec::new(),
        });
    }
    let mut episodes = vec![Vec::new(); entries.len()];
    runner.run(&entries, None, false, |judged| episodes[judged.entry].push(judged.slim()))?;
    for (place, mut episodes) in places.into_iter().zip(episodes) {
        episodes.sort_by_key(|episode| episode.seed);
        let failed = || episodes.iter().filter(|episode| episode.status != EpisodeStatus::Passed);
        let telling = failed().find(|episode| episode.status == EpisodeStatus::Error).or(failed().next());
        probes[place] = Probe {
            value: probes[place].value,
            answer: answer(&episodes),
            failed: failed().map(|episode| episode.seed).collect(),
            reason: telling.map(story::reason),
            digests: episodes.iter().map(|episode| episode.digest).collect(),
        };
    }
    Ok(probes)
}

/// It holds where `gauntlet run` would exit 0.
fn answer(episodes: &[EpisodeRecord]) -> Answer {
    let summary = Summary::of(episodes);
    let worth = Overlap::of(episodes).worth;
    let is_sure = |PropertySummary { held, failed, min_pass_rate, .. }: &PropertySummary| {
        let target = min_pass_rate.filter(|rate| *rate < 1.0 && episodes.len() > 1);
        let interval = stats::rate_worth(*held, held + failed, worth).and_then(|rate| rate.interval);
        target.zip(interval).is_none_or(|(target, [low, high])| target <= low || high < target)
    };
    let mut properties = summary.scenarios.iter().flat_map(|variant| &variant.properties);
    match summary.exit_code() {
        _ if summary.counts.error > 0 => Answer::CannotRun,
        0 => Answer::Holds { is_sure: properties.all(is_sure) },
        _ if summary.counts.crashed + summary.counts.timeout > 0 => Answer::Fails { is_sure: true },
        _ => Answer::Fails { is_sure: properties.any(|property| !property.is_met() && is_sure(property)) },
    }
}

impl Surveyed {
    fn probe_at(&self, value: f64) -> Option<&Probe> {
        self.probes.iter().find(|probe| probe.value == value)
    }

    /// Runs both sides of each flip again, since it was not known at the time that they would be the evidence.
    fn store_evidence(&mut self, subject: &Subject, runner: &mut Runner) -> Result<(), Error> {
        let first_seeds = subject.stage.scenario().seeds.0.clone().take(SEEDS_STORED);
        for Flip { passes, fails, .. } in self.flips.clone().into_iter().take(FLIPS_STORED) {
            let failed = [passes, fails]
                .map(|value| self.probe_at(value).map(|it| it.failed.clone()).unwrap_or_default());
            let tipped: Vec<u64> = failed[1].difference(&failed[0]).copied().take(SEEDS_STORED).collect();
            let seeds: BTreeSet<u64> = first_seeds.clone().chain(tipped.iter().copied()).collect();
            let entries = [passes, fails]
                .map(|value| subject.entry_on(&[self.varied.at(value)], &Vec::from_iter(seeds.clone())));
            runner.run(&entries.into_iter().collect::<Result<Vec<_>, _>>()?, None, true, |judged| {
                let record = &judged.record;
                self.repeats &=
                    (record.status != EpisodeStatus::Passed) == failed[judged.entry].contains(&record.seed);
                if judged.entry == 1 && tipped.first() == Some(&record.seed) {
                    self.example.get_or_insert_with(|| record.id.clone());
                }
            })?;
        }
        Ok(())
    }

    /// Values that could not be run may hide a flip, unless they are all at the ends of the range.
    fn is_single(&self) -> bool {
        let runs = self.probes.split(|probe| probe.answer == Answer::CannotRun).filter(|run| !run.is_empty());
        self.flips.len() == 1 && runs.count() == 1
    }

    fn edge(&self) -> Edge {
        let written = |value: f64| self.varied.axis.written(value);
        let flips = self.flips.iter().map(|flip| Sides {
            passes: Some(written(flip.passes)),
            fails: Some(written(flip.fails)),
            interval: self.has_rate.then(|| flip.interval.map(|end| end.map(written))),
        });
        let flips: Vec<_> = flips.collect();
        let holding = self.probes.iter().rfind(|probe| probe.answer.holds());
        let failing = self.probes.iter().find(|probe| probe.answer.fails());
        let [passes, fails] = [holding, failing].map(|probe| probe.map(|probe| written(probe.value)));
        let tried = self.probes.iter().map(|probe| {
            let ran = probe.answer != Answer::CannotRun;
            Tried {
                value: written(probe.value),
                holds: ran.then(|| probe.answer.holds()),
                pass_rate: ran.then(|| (self.seeds - probe.failed.len() as u64) as f64 / self.seeds as f64),
            }
        });
        Edge {
            variant: self.variant.clone(),
            first: flips.first().cloned().unwrap_or(Sides { passes, fails, interval: None }),
            single: self.is_single(),
            flips,
            tried: tried.collect(),
        }
    }
}
