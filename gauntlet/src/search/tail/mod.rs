//! The chance of a rare failure.

mod evidence;
mod mildest;
mod words;

use std::sync::Arc;

use gauntlet_grimoire::Gauge;
use gauntlet_model::limits::MAX_EPISODES;
use gauntlet_model::record::EpisodeStatus;
use gauntlet_model::text::{count, grouped};
use gauntlet_scenarios::Seeds;
use gauntlet_scenarios::market::MarketDraws;
use gauntlet_search::rare::{self, Doubt, Future, Outcome, Rarity, Series, Space};
use serde::Serialize;

use self::evidence::Evidence;
use super::runner::Judged;
use super::subject::Subject;
use super::{Finding, Found, Runner};
use crate::batch::Entry;
use crate::{Batch, Error, Gauntlet};

/// A fifth of the budget, and at most so many episodes, are kept back for smoothing a path.
const MOST_FOR_SMOOTHING: u64 = 250;
const LEAST_BUDGET: u64 = rare::LEAST_BUDGET * 5 / 4;

pub(crate) struct Tail {
    /// It may be left out if there is only one.
    pub property: Option<String>,
    pub budget: u64,
    /// By default the scenario's first.
    pub seed: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Estimated,
    NoneFound,
    CannotTell,
}

#[derive(Serialize)]
pub(crate) struct Figures {
    property: String,
    pub verdict: Verdict,
    probability: f64,
    low: f64,
    high: f64,
    budget: u64,
    /// The steps that were run, in whole episodes.
    spent: f64,
    seed: u64,
    effective_failures: f64,
    /// Episodes that were drawn as the market would have it, and those of them that failed.
    plain_episodes: u64,
    plain_failures: u64,
    /// The upper bound that they alone bear out, whatever the way of failing.
    plain_high: f64,
    /// Episodes in which an agent crashed or timed out, which count as failures; and that could not be run or judged.
    unfinished: u64,
    errors: u64,
    /// The mildest path that was found to fail.
    sentence: Option<String>,
    /// As the text of a scenario.
    #[serde(skip)]
    pub file: Option<String>,
    /// Whether that names a program, by a path from the scenario's folder.
    #[serde(skip)]
    pub has_outside_code: bool,
}

/// Turns futures into episodes, and those into outcomes.
struct Futures<'a> {
    /// With the one property.
    entry: Entry,
    draws: MarketDraws,
    space: &'a Space,
    gauge: Gauge,
    evidence: Evidence,
    unfinished: u64,
    errors: u64,
}

impl Tail {
    pub fn run(
        &self,
        gauntlet: &Gauntlet,
        batch: &Batch,
        mut runner: Runner,
    ) -> Result<Finding<Figures>, Error> {
        if !(LEAST_BUDGET..=MAX_EPISODES).contains(&self.budget) {
            return Err(Error::BadInput(format!(
                "a budget of {} is too {}: give --budget from {LEAST_BUDGET} to {}. A chance of 1 in 10,000 takes a few thousand",
                count(self.budget, "episode"),
                if self.budget < LEAST_BUDGET { "small" } else { "large" },
                grouped(&MAX_EPISODES.to_string())
            )));
        }
        let subject = Subject::only(gauntlet, batch, &[], self.property.as_deref())?;
        let entry = subject.entry(&[])?;
        let stage = entry.template.first.clone();
        let draws = MarketDraws::new(&stage.market.plan, stage.scenario());
        let (name, gauge) = gauge(&subject, &entry, &runner)?;
        let space = &space(&draws)?;
        let seed = self.seed.unwrap_or(subject.stage.scenario().seeds.0.start);

        runner.begin("tail", &stage, Some(self.budget))?;
        let mut futures =
            Futures { entry, draws, space, gauge, evidence: Evidence::default(), unfinished: 0, errors: 0 };
        let for_smoothing = (self.budget / 5).min(MOST_FOR_SMOOTHING);
        let mut rarity =
            rare::estimate(space, self.budget - for_smoothing, seed, |all| futures.run(all, &mut runner))?;
        if futures.unfinished > 0 && !rarity.is_plain {
            rarity = rarity.doubted(Doubt::NoMargin);
        }
        futures.evidence.store(&mut runner)?;
        let mildest = mildest::find(&subject, &futures.evidence, self.budget, &mut runner);

        let Rarity { probability, interval: [low, high], plain: [plain_failures, plain_episodes], .. } =
            rarity;
        let Futures { evidence, unfinished, errors, .. } = futures;
        let mut figures = Figures {
            property: name,
            verdict: match rarity.doubt {
                None if errors == 0 && probability > 0.0 => Verdict::Estimated,
                None if errors == 0 => Verdict::NoneFound,
                _ => Verdict::CannotTell,
            },
            probability,
            low,
            // Any of those that gave no answer may have been a failure.
            high: if errors == 0 { high } else { 1.0 },
            budget: self.budget,
            spent: runner.steps as f64 / (stage.scenario().last_step() + 1) as f64,
            seed,
            effective_failures: rarity.effective_failures,
            plain_episodes,
            plain_failures,
            plain_high: rarity.plain_interval()[1],
            unfinished,
            errors,
            sentence: None,
            file: None,
            has_outside_code: stage.has_outside_code(),
        };
        figures.sentence = mildest.as_ref().map(|mildest| words::sentence(&figures, mildest));
        figures.file =
            mildest.as_ref().zip(figures.sentence.as_ref()).map(|(it, sentence)| it.file(&stage, sentence));
        let told = words::told(&figures, &rarity, &evidence, mildest.as_ref(), &stage);
        runner.end(Found { told, figures, exit_code: if errors == 0 { 0 } else { 3 } })
    }
}

/// The name of the entry's one property, and what tells how near an episode came to breaking it.
fn gauge(subject: &Subject, entry: &Entry, runner: &Runner) -> Result<(String, Gauge), Error> {
    let scenario = entry.template.first.scenario();
    let [property] = &scenario.properties[..] else {
        let names: Vec<_> = scenario.properties.iter().map(|property| property.name.as_str()).collect();
        return Err(Error::BadInput(match &names[..] {
            [] => "the scenario has no property that could fail; add a [properties.NAME] table".to_owned(),
            names => format!("name one property with --property: {}", names.join(", ")),
        }));
    };
    let name = &property.name;
    let margin = scenario.margins.get(name).map(String::as_str);
    let gauge = runner
        .checker
        .margin(property, margin, &subject.agents())
        .map_err(|it| it.at(name).at("properties"))?;
    let none = || {
        Error::BadInput(format!(
            "property `{name}` has no margin: only a comparison by <, <=, > or >= in `always` or `finally` tells how close \
             an episode came to failing. Give it a number that falls as failure nears, as in margin = \"min_health_factor - 1\""
        ))
    };
    Ok((name.clone(), gauge.ok_or_else(none)?))
}

fn space(draws: &MarketDraws) -> Result<Space, Error> {
    let series = draws.series();
    match series.iter().map(|(length, _)| length).sum() {
        0 => Err(Error::BadInput(
            "nothing in this market is random, so a failure has no chance to estimate. Give a token a model such as \
             \"gbm\", \"jump\" or \"bootstrap\", or an event a range of times; or use `gauntlet threshold`"
                .to_owned(),
        )),
        1..=rare::MAX_DRAWS => {
            let space = Space::new(series.into_iter().map(|(length, adds_up)| Series { length, adds_up }));
            Ok(draws.jump_counts().into_iter().fold(space, |space, (place, more)| space.with_count(place, more)))
        }
        draws => Err(Error::BadInput(format!(
            "a future of this scenario has {}, which is over the limit of {}; lengthen the step",
            count(draws, "random draw"),
            grouped(&rare::MAX_DRAWS.to_string())
        ))),
    }
}

impl Futures<'_> {
    fn run(&mut self, futures: &[Future], runner: &mut Runner) -> Result<Vec<Outcome>, Error> {
        let entries = futures.iter().map(|future| {
            let mut entry = self.entry.clone();
            entry.template.steering = Some(Arc::new(self.draws.steering(&future.draws)));
            entry.template.seeds = Seeds(future.seed..future.seed + 1);
            entry
        });
        let entries: Vec<_> = entries.collect();
        let mut outcomes = vec![Outcome { failed: false, gaps: Vec::new() }; futures.len()];
        let mut unreadable = None;
        let is_first = runner.episodes == 0;
        runner.run(&entries, Some(&self.gauge), false, |Judged { entry, record, readings }| {
            let outcome = &mut outcomes[entry];
            outcome.failed = record.status.exit_code() == 1;
            self.unfinished += u64::from(outcome.failed && record.status != EpisodeStatus::Failed);
            self.errors += u64::from(record.status == EpisodeStatus::Error);
            match readings.filter(|_| record.status != EpisodeStatus::Error) {
                Some(Ok(gaps)) => {
                    outcome.gaps = gaps.into_iter().map(|gap| gap.unwrap_or(f64::INFINITY)).collect()
                }
                Some(Err(why)) => unreadable = Some(why),
                None => {}
            }
            self.evidence.offer(&entries[entry], record, outcome, self.space.surprise(&futures[entry]));
        })?;
        if let Some(why) = unreadable {
            return Err(Error::BadInput(format!("the property's margin could not be worked out: {why}")));
        }
        match self.evidence.error().filter(|_| is_first && self.errors == futures.len() as u64) {
            Some(record) => Err(Error::CouldNotRun(format!(
                "no episode could be run: {}",
                gauntlet_reports::story::reason(record)
            ))),
            None => Ok(outcomes),
        }
    }
}
