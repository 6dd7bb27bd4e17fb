//! The best setting of some keys, under a scenario's properties.

mod seeds;
mod words;

use gauntlet_grimoire::Gauge;
use gauntlet_model::limits::MAX_EPISODES;
use gauntlet_model::record::EpisodeStatus;
use gauntlet_model::text::count;
use gauntlet_model::{EpisodeRecord, Problem};
use gauntlet_reports::histories::Overlap;
use gauntlet_reports::stats::{Estimate, Sample};
use gauntlet_reports::story;
use gauntlet_search::race::{self, Entrant, Outcome, Race};
use serde::Serialize;
use serde_json::{Map, Value};

use self::seeds::Split;
use super::subject::Subject;
use super::varied::{Range, Varied};
use super::{Finding, Found, Runner};
use crate::{Batch, Error, Gauntlet, Setting};

/// The names that `compare` knows, with their columns.
const METRICS: [(&str, &str); 4] =
    [("pnl", "pnl_usd"), ("vs-hold", "vs_hold_usd"), ("drawdown", "max_drawdown"), ("gas", "gas_usd")];
/// The default budget, in runs of all the seeds for each key.
const RUNS_A_KEY: u64 = 30;

pub(crate) struct Tune {
    pub ranges: Vec<Range>,
    pub goal: Goal,
    pub metric: String,
    /// Whose metric it is.
    pub agent: Option<String>,
    pub budget: Option<u64>,
    pub seed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Goal {
    Maximize,
    Minimize,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Better,
    Worse,
    /// The winner is the start, or did just as it did.
    Same,
    CannotTellYet,
    /// The winner broke a property on the seeds that it had not met.
    DoesNotHold,
    /// No setting kept the properties.
    NoWinner,
}

#[derive(Serialize)]
pub(crate) struct Figures {
    metric: String,
    goal: Goal,
    agent: Option<String>,
    verdict: Verdict,
    improved: bool,
    /// By key. A key that the scenario leaves to its default is null.
    start: Map<String, Value>,
    best: Option<Map<String, Value>>,
    search: Round,
    holdout: Option<Round>,
    /// The best less the start, on the holdout.
    difference: Option<Estimate>,
    confidence: f64,
    settings_tried: usize,
    dropped_early: usize,
    budget: u64,
}

/// Both settings on one set of seeds.
#[derive(Serialize)]
struct Round {
    seeds: usize,
    start: Score,
    best: Option<Score>,
}

#[derive(Serialize)]
struct Score {
    mean: Option<f64>,
    /// Whether every property held as often as it must, and every episode gave a figure.
    holds: bool,
    /// Episodes in which all that was so.
    passed: usize,
}

/// Turns settings into episodes, and those into outcomes.
struct Settings<'a> {
    subject: Subject<'a>,
    varied: Vec<Varied>,
    gauge: Gauge,
    /// 1 if more is better.
    sign: f64,
    /// Episodes that gave no figure, and the first reason in the order of the alphabet.
    unscored: u64,
    why_unscored: Option<String>,
}

impl Tune {
    pub fn run(
        &self,
        gauntlet: &Gauntlet,
        batch: &Batch,
        mut runner: Runner,
    ) -> Result<Finding<Figures>, Error> {
        let keys = self
            .ranges
            .iter()
            .map(|range| Ok(range.path()?.to_string()))
            .collect::<Result<Vec<_>, Error>>()?;
        if let Some(twice) = (1..keys.len()).find(|index| keys[..*index].contains(&keys[*index])) {
            return Err(Error::BadInput(format!("`{}` is varied twice; give it one range", keys[twice])));
        }
        let subject =
            Subject::only(gauntlet, batch, &keys.iter().map(String::as_str).collect::<Vec<_>>(), None)?;
        let varied =
            self.ranges.iter().map(|range| Varied::new(range, &subject)).collect::<Result<Vec<_>, _>>()?;
        let agent = self.agent(&subject, &varied)?;
        let sql =
            METRICS.iter().find(|(name, _)| *name == self.metric).map_or(&*self.metric, |(_, column)| column);
        let gauge = runner.checker.metric(sql, agent.as_deref(), &subject.agents()).map_err(|problem| {
            Error::BadInput(format!(
                "the metric is pnl, vs-hold, drawdown, gas, or SQL over `outcomes`: {problem}"
            ))
        })?;
        let split = Split::of(&subject)?;
        let budget = self.budget(&split)?;
        runner.begin("tune", &subject.stage, Some(budget))?;

        let sign = if self.goal == Goal::Maximize { 1.0 } else { -1.0 };
        let axes: Vec<_> = varied.iter().map(|varied| varied.axis.clone()).collect();
        let mut settings = Settings { subject, varied, gauge, sign, unscored: 0, why_unscored: None };
        let allowed = &settings.allowed(split.search.len());
        let for_race = budget - 2 * split.holdout.len() as u64;
        let race =
            Race { axes: &axes, seeds: split.search.len(), allowed, budget: for_race, seed: self.seed };
        let results = race.run(|(wanted, seeds)| {
            Ok::<_, Error>(settings.run(wanted, &split.search[seeds], false, &mut runner)?.0)
        })?;
        if results.entrants.iter().flat_map(|it| &it.outcomes).all(|outcome| outcome.value.is_none()) {
            let why = settings.why_unscored.unwrap_or_default();
            return Err(Error::CouldNotRun(format!("no episode gave a figure for `{}`: {why}", self.metric)));
        }
        let winner = results.winner.map(|index| &results.entrants[index]);
        let written = |varied: &Varied| (varied.path.to_string(), varied.written.clone().unwrap_or_default());
        let start: Map<_, _> = settings.varied.iter().map(written).collect();
        let best = winner.map(|winner| match &winner.setting {
            Some(_) => {
                settings.of(&winner.setting).into_iter().map(|it| (it.path.to_string(), it.value)).collect()
            }
            None => start.clone(),
        });
        let mut figures = Figures {
            metric: self.metric.clone(),
            goal: self.goal,
            agent,
            verdict: Verdict::NoWinner,
            improved: false,
            start,
            best,
            search: settings.round(&results.entrants[0], winner),
            holdout: None,
            difference: None,
            confidence: 1.0 - 2.0 * race::RISK,
            settings_tried: results.entrants.len() - 1,
            dropped_early: results
                .entrants
                .iter()
                .filter(|it| it.outcomes.len() < split.search.len())
                .count(),
            budget,
        };
        let mut warnings = split.warnings.clone();
        if results.are_all_alike() {
            warnings.push("no setting changed any episode's figure, so check each key's spelling".to_owned());
        }
        if let Some(winner) = winner {
            warnings.extend(settings.judge(winner, &split, &mut figures, &mut runner)?);
        }
        let told = words::told(&figures, &settings, winner, &split, warnings);
        let exit_code = u8::from(matches!(figures.verdict, Verdict::DoesNotHold | Verdict::NoWinner));
        runner.end(Found { figures, told, exit_code })
    }

    /// The one that is named, or whose keys are varied, or that there is. A whole query needs none.
    fn agent(&self, subject: &Subject, varied: &[Varied]) -> Result<Option<String>, Error> {
        let agents = subject.agents();
        if let Some(stranger) = self.agent.as_deref().filter(|name| !agents.contains(name)) {
            return Err(Problem::unknown("agent", stranger, agents).into());
        }
        let is_varied = |name: &&str| {
            varied.iter().any(|it| matches!(&it.path.0[..], [key, own, ..] if key == "agents" && own == name))
        };
        let owners: Vec<&str> = agents.iter().copied().filter(is_varied).collect();
        match (self.agent.as_deref(), &owners[..], &agents[..]) {
            (Some(agent), ..) | (_, &[agent], _) | (_, _, &[agent]) => Ok(Some(agent.to_owned())),
            _ if self.metric.to_lowercase().contains("from ") => Ok(None),
            _ => Err(Error::BadInput(format!("say whose metric it is with --agent: {}", agents.join(", ")))),
        }
    }

    fn budget(&self, split: &Split) -> Result<u64, Error> {
        let for_holdout = 2 * split.holdout.len() as u64;
        let least = Race::least_budget(split.search.len()) + for_holdout;
        let usual = RUNS_A_KEY * self.ranges.len() as u64 * split.search.len().max(4) as u64 + for_holdout;
        match self.budget.unwrap_or(usual) {
            budget if budget < least => Err(Error::BadInput(format!(
                "a budget of {} is too small for {}; give --budget {least} or more, or fewer --seeds",
                count(budget, "episode"),
                count(split.search.len(), "seed")
            ))),
            budget => Ok(budget.min(MAX_EPISODES.max(least))),
        }
    }
}

impl Settings<'_> {
    fn of(&self, setting: &Option<Vec<f64>>) -> Vec<Setting> {
        self.varied.iter().zip(setting.iter().flatten()).map(|(varied, value)| varied.at(*value)).collect()
    }

    /// For each property, on how many of so many seeds it may fail.
    fn allowed(&self, seeds: usize) -> Vec<usize> {
        let properties = self.subject.stage.scenario().properties.iter();
        properties
            .map(|it| ((1.0 - it.min_pass_rate.unwrap_or(1.0)) * seeds as f64 + 1e-9) as usize)
            .collect()
    }

    fn note_unscored(&mut self, episodes: usize, why: String) {
        self.unscored += episodes as u64;
        self.why_unscored = self.why_unscored.take().into_iter().chain([why]).min();
    }

    /// The outcomes of each setting on each seed, and the episodes of the first.
    fn run(
        &mut self,
        wanted: &[Option<Vec<f64>>],
        seeds: &[u64],
        are_evidence: bool,
        runner: &mut Runner,
    ) -> Result<(Vec<Vec<Outcome>>, Vec<EpisodeRecord>), Error> {
        let blank =
            Outcome { value: None, broke: vec![false; self.subject.stage.scenario().properties.len()] };
        let mut outcomes = vec![vec![blank; seeds.len()]; wanted.len()];
        let (mut entries, mut places) = (Vec::new(), Vec::new());
        for (place, setting) in wanted.iter().enumerate() {
            match self.subject.entry_on(&self.of(setting), seeds) {
                Ok(entry) => {
                    entries.push(entry);
                    places.push(place);
                }
                Err(error) => self.note_unscored(seeds.len(), error.to_string()),
            }
        }
        let numbers: std::collections::BTreeMap<u64, usize> = seeds.iter().copied().zip(0..).collect();
        let (mut of_first, mut reasons) = (Vec::new(), Vec::new());
        runner.run(&entries, Some(&self.gauge), are_evidence, |mut judged| {
            let (place, record) = (places[judged.entry], &judged.record);
            let outcome = &mut outcomes[place][numbers[&record.seed]];
            outcome
                .broke
                .iter_mut()
                .zip(&record.checks)
                .for_each(|(broke, it)| *broke = it.passed != Some(true));
            match judged.readings.take().filter(|_| record.status != EpisodeStatus::Error) {
                Some(Ok(values)) => match values.first().copied().flatten().filter(|value| value.is_finite())
                {
                    Some(value) => outcome.value = Some(value * self.sign),
                    None => reasons.push("the metric had no finite value".to_owned()),
                },
                Some(Err(why)) => reasons.push(why),
                None => reasons.push(story::reason(record)),
            }
            of_first.extend((place == 0).then(|| judged.slim()));
        })?;
        reasons.into_iter().for_each(|why| self.note_unscored(1, why));
        Ok((outcomes, of_first))
    }

    fn round(&self, start: &Entrant, best: Option<&Entrant>) -> Round {
        let score = |Entrant { outcomes, .. }: &Entrant| {
            let mean = Sample::of(outcomes.iter().map(|it| it.value)).map(|it| it.mean().value * self.sign);
            let broken = |index: usize| outcomes.iter().filter(|outcome| outcome.broke[index]).count();
            let allowed = self.allowed(outcomes.len());
            Score {
                mean,
                holds: mean.is_some()
                    && allowed.iter().enumerate().all(|(index, most)| broken(index) <= *most),
                passed: outcomes.iter().filter(|it| it.value.is_some() && !it.broke.contains(&true)).count(),
            }
        };
        Round { seeds: start.outcomes.len(), start: score(start), best: best.map(score) }
    }

    /// Runs the start and the winner on the holdout, and gives the figures their verdict. Also gives any warning.
    fn judge(
        &mut self,
        winner: &Entrant,
        split: &Split,
        figures: &mut Figures,
        runner: &mut Runner,
    ) -> Result<Option<String>, Error> {
        let mut wanted = vec![None, winner.setting.clone()];
        wanted.dedup();
        let (outcomes, episodes) = self.run(&wanted, &split.holdout, true, runner)?;
        let [start, best] =
            [0, wanted.len() - 1].map(|it| Entrant { setting: None, outcomes: outcomes[it].clone() });
        let Overlap { worth, note, .. } = Overlap::of(&episodes);
        let is_alike =
            |entrant: &Entrant| entrant.outcomes.iter().all(|it| it.value == entrant.outcomes[0].value);
        let is_one_future = !split.is_random && is_alike(&start) && is_alike(&best);
        let gain = race::judge(&start, &best, if is_one_future { 1.0 } else { worth });
        let holdout = self.round(&start, Some(&best));
        figures.verdict = match gain.and_then(|gain| gain.interval) {
            _ if holdout.best.as_ref().is_some_and(|best| !best.holds) => Verdict::DoesNotHold,
            _ if start.outcomes.iter().zip(&best.outcomes).all(|(one, other)| one.value == other.value) => {
                Verdict::Same
            }
            Some([low, _]) if low > 0.0 => Verdict::Better,
            Some([_, high]) if high < 0.0 => Verdict::Worse,
            _ => Verdict::CannotTellYet,
        };
        figures.improved = figures.verdict == Verdict::Better;
        figures.holdout = Some(holdout);
        figures.difference = gain.map(|Estimate { value, interval }| {
            let ends = interval.map(|[low, high]| if self.sign > 0.0 { [low, high] } else { [-high, -low] });
            Estimate { value: value * self.sign, interval: ends }
        });
        Ok(note)
    }
}
