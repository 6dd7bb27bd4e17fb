//! The chance of a rare failure.
//!
//! Splitting finds failures by following a margin, and assumes nothing of their shape, but its estimate is rough.
//! Importance sampling is exact to a few percent where its law fits, and silent about what that law leaves out. So:
//!
//! 1. A survey finds failures, and a tilt is fitted to them and to a few trials of itself.
//! 2. Futures are drawn from the tilt. Their weights are capped, so that their mean is one to trust.
//! 3. A second descent, which the tilt has never seen, measures what the cap cut off and what the tilt does not reach.
//!
//! The estimate is the sum of the last two.

mod descent;
mod lab;
mod space;
mod survey;
mod tilt;

use gauntlet_model::stream;
use gauntlet_reports::stats;
use statrs::distribution::{ContinuousCDF, StudentsT};

use self::descent::Descent;
pub use self::descent::Ending;
use self::lab::{BATCH, Lab};
pub use self::space::{Future, Series, Space};
use self::survey::Survey;
use self::tilt::{Example, Features, Tilt};

pub const LEAST_BUDGET: u64 = 80;
/// Of one future.
pub const MAX_DRAWS: usize = 200_000;
/// Of all the members of a descent.
const MAX_DRAWS_HELD: usize = 50_000_000;
/// How often a tilt is tried and fitted again, and with how many futures at most.
const TRIALS: usize = 3;
const MAX_TRIAL: u64 = 2_000;
/// No future counts for more than this share of the estimate.
const MAX_SAY: f64 = 0.2;
/// With so many failures to be expected of plain futures, nothing else is tried.
const PLENTY: f64 = 300.0;
/// An estimate that rests on fewer independent failures is not to be trusted.
const FEWEST_FAILURES: f64 = 5.0;

/// What came of a future.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub failed: bool,
    /// How far it stayed from each way of failing. Infinity where that is not known.
    pub gaps: Vec<f64>,
}

/// A reason not to trust an estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    FewFailures,
    /// The failures' margins were no narrower than others'.
    MarginMisleads,
    /// Two independent estimates are far apart.
    Disagreement,
    /// Failures may lie at a cliff that the budget did not reach.
    Unexplored,
    /// Some failures had no margin at all, so nothing led to more like them.
    NoMargin,
}

#[derive(Clone, Debug)]
pub struct Rarity {
    /// Zero if no failure was found.
    pub probability: f64,
    /// At 95%. Where there is a doubt or no failure, its top is one that plain futures alone bear out.
    pub interval: [f64; 2],
    pub doubt: Option<Doubt>,
    /// Whether it is of plain futures alone.
    pub is_plain: bool,
    /// How many independent failures it is worth.
    pub effective_failures: f64,
    /// Of plain futures: how many failed, and how many were tried.
    pub plain: [u64; 2],
    /// How the first descent ended, and the chance of a future's coming as near to failure as its last ones did.
    pub ending: Ending,
    pub chance_reached: f64,
}

impl Rarity {
    /// At 95%, by plain futures alone.
    pub fn plain_interval(&self) -> [f64; 2] {
        wilson(self.plain)
    }

    /// With only as much as plain futures bear out.
    #[must_use]
    pub fn doubted(self, doubt: Doubt) -> Self {
        let ([failed, tried], [low, high]) = (self.plain, self.plain_interval());
        let rate = failed as f64 / tried as f64;
        if failed as f64 >= FEWEST_FAILURES {
            let effective_failures = failed as f64;
            return Self {
                probability: rate,
                interval: [low, high],
                doubt: None,
                is_plain: true,
                effective_failures,
                ..self
            };
        }
        Self {
            probability: self.probability.max(rate),
            interval: [self.interval[0].min(low), high.max(self.probability)],
            doubt: Some(doubt),
            ..self
        }
    }
}

fn wilson([failed, tried]: [u64; 2]) -> [f64; 2] {
    stats::rate(failed, tried).and_then(|rate| rate.interval).unwrap_or([0.0, 1.0])
}

/// `run` is given at most `budget` futures in all, which is at least [`LEAST_BUDGET`].
pub fn estimate<E>(
    space: &Space,
    budget: u64,
    seed: u64,
    mut run: impl FnMut(&[Future]) -> Result<Vec<Outcome>, E>,
) -> Result<Rarity, E> {
    let lab = &mut Lab::new(space, stream(seed, "tail"), &mut run);
    let size = (budget as usize / 22).clamp(40, 2_000).min(MAX_DRAWS_HELD / space.size());
    let is_common = |descent: &Descent| {
        descent.probability() * budget as f64 >= PLENTY
            || (descent.levels == 1 && descent.probability() > 0.0)
    };
    let survey = Survey::run(lab, size, budget, is_common)?;
    let rough = survey.probability();
    if rough == 0.0 || is_common(&survey.plain) {
        lab.use_up(budget)?;
        return Ok(of_plain(lab.plain, &survey));
    }
    let (tilt, hits) = fitted(lab, &survey, budget)?;
    let left = budget - lab.spent;
    // A tilt is worth drawing from if it is likely to beat a descent.
    let expected = effective(&hits.weights) * left as f64 / 2.0 / hits.tries as f64;
    let is_good = expected >= 15.0;
    let guess = if is_good { hits.mean() } else { rough };
    let for_descent = if is_good { left * 3 / 10 } else { left };
    let cliff = survey.lead().cliff;
    let depth = guess.min(rough) / 2.0 / cliff.map_or(1.0, |cliff| cliff.chance());
    let size =
        ((for_descent as f64 / Descent::cost_of(depth)) as usize).clamp(10, MAX_DRAWS_HELD / space.size());
    let second = Descent::run(lab, cliff, size, if is_good { budget - left / 4 } else { budget })?;
    let (hits, cap) = if is_good {
        let tries = budget - lab.spent;
        (Hits::draw(lab, &tilt, tries, |_| ())?, MAX_SAY * guess * tries as f64)
    } else {
        lab.use_up(budget)?;
        (Hits::default(), 0.0)
    };
    let beyond_cap =
        survey.by_family(&second, |future| (1.0 - cap / tilt.weight(&tilt.features(future))).max(0.0));
    let sum = Sum::of(&hits, cap, &beyond_cap, &second);
    Ok(checked(sum, lab.plain, &survey, &second))
}

/// The failures among some futures that were drawn from a tilt.
#[derive(Default)]
struct Hits {
    weights: Vec<f64>,
    tries: u64,
}

impl Hits {
    fn draw<E>(lab: &mut Lab<E>, tilt: &Tilt, tries: u64, mut keep: impl FnMut(Features)) -> Result<Self, E> {
        let mut weights = Vec::new();
        for start in (0..tries).step_by(BATCH) {
            let futures: Vec<_> = (start..tries).take(BATCH).map(|_| tilt.draw(&mut lab.random)).collect();
            for (future, _) in futures.iter().zip(lab.run(&futures)?).filter(|(_, outcome)| outcome.failed) {
                let features = tilt.features(future);
                weights.push(tilt.weight(&features));
                keep(features);
            }
        }
        Ok(Self { weights, tries })
    }

    fn mean(&self) -> f64 {
        self.weights.iter().sum::<f64>() / self.tries as f64
    }
}

/// How many equal terms would give as steady a sum as these.
fn effective(terms: &[f64]) -> f64 {
    let sum: f64 = terms.iter().sum();
    if sum > 0.0 { sum * sum / terms.iter().map(|term| term * term).sum::<f64>() } else { 0.0 }
}

/// A tilt, and the failures of the last trial that it was fitted to.
fn fitted<'a, E>(lab: &mut Lab<'a, E>, survey: &Survey, budget: u64) -> Result<(Tilt<'a>, Hits), E> {
    let mut tilt = Tilt::new(lab.space, survey.probability());
    let (mut features, mut says) = (Vec::new(), Vec::new());
    // Each source of examples counts for as many independent ones as it is worth. Descents share theirs by their chances.
    let count = |descent: &Descent| descent.failures().count() as f64;
    let worth = |descent: &Descent| effective(&descent.by_family(|_| 1.0)).max(count(descent) / 25.0);
    let in_all: f64 = survey.descents().map(worth).sum();
    for descent in survey.descents() {
        features.extend(descent.failures().map(|member| tilt.features(&member.future)));
        let say = in_all * descent.probability() / survey.probability() / count(descent);
        says.resize(features.len(), (say, count(descent) / worth(descent)));
    }
    let mut hits = Hits::default();
    for trial in 0.. {
        let total: f64 = says.iter().map(|(say, _)| say).sum();
        let examples = features.iter().zip(&says);
        let examples =
            examples.map(|(features, (say, kin))| Example { features, share: say / total, kin: *kin });
        tilt.fit(&examples.collect::<Vec<_>>(), &mut lab.random);
        if trial == TRIALS {
            break;
        }
        hits = Hits::draw(lab, &tilt, (budget / 18).min(MAX_TRIAL), |failure| features.push(failure))?;
        // One heavy failure shows where the tilt is thin, but must not be all that it is fitted to.
        let sum: f64 = hits.weights.iter().sum();
        let capped: Vec<f64> = hits.weights.iter().map(|it| it.min(sum / 10.0)).collect();
        let scale = effective(&capped) / capped.iter().sum::<f64>();
        says.extend(capped.iter().map(|weight| (weight * scale, 1.0)));
    }
    Ok((tilt, hits))
}

/// An estimate, with its standard error over itself.
struct Sum {
    value: f64,
    error: f64,
    /// Of that error.
    degrees_of_freedom: f64,
    /// The share of failures that the second descent could have missed.
    unseen: f64,
}

impl Sum {
    /// `beyond_cap` has a term for each family of the descent.
    fn of(hits: &Hits, cap: f64, beyond_cap: &[f64], descent: &Descent) -> Self {
        let tries = hits.tries.max(1) as f64;
        let capped: Vec<f64> = hits.weights.iter().map(|weight| weight.min(cap) / tries).collect();
        // The tilt's own futures tell of the rest too, though seldom. To be safe, the larger figure is taken.
        let cut_off: Vec<f64> = hits.weights.iter().map(|weight| (weight - cap).max(0.0) / tries).collect();
        let total = |terms: &[f64]| terms.iter().sum::<f64>();
        let squares = |terms: &[f64]| terms.iter().map(|term| term * term).sum::<f64>();
        let rest = if total(&cut_off) > total(beyond_cap) { &cut_off } else { beyond_cap };
        let value = total(&capped) + total(rest);
        let variances = [squares(&capped) - total(&capped) * total(&capped) / tries, squares(rest)];
        // By Welch and Satterthwaite.
        let parts = variances.iter().zip([effective(&capped), effective(rest)]);
        let spread: f64 = parts.map(|(variance, terms)| variance * variance / terms.max(2.0)).sum();
        let variance = total(&variances);
        Self {
            value,
            error: variance.sqrt() / value,
            degrees_of_freedom: variance * variance / spread,
            unseen: 1.0 / (effective(&descent.by_family(|_| 1.0)) + 2.0),
        }
    }
}

fn of_plain(plain @ [failed, tried]: [u64; 2], survey: &Survey) -> Rarity {
    let [low, high] = wilson(plain);
    let is_unmeasured = failed == 0 && survey.probability() > 0.0;
    Rarity {
        probability: if is_unmeasured {
            survey.probability().min(high)
        } else {
            failed as f64 / tried as f64
        },
        interval: [low, high],
        doubt: (is_unmeasured || (1..FEWEST_FAILURES as u64).contains(&failed)).then_some(Doubt::FewFailures),
        is_plain: true,
        effective_failures: failed as f64,
        plain,
        ending: survey.plain.ending,
        chance_reached: survey.plain.chance,
    }
}

/// Holds an estimate to all else that is known.
fn checked(sum: Sum, plain: [u64; 2], survey: &Survey, second: &Descent) -> Rarity {
    let (fallback, descents) = (of_plain(plain, survey), [survey.lead(), second]);
    let effective_failures = 1.0 / (sum.error * sum.error);
    let Ok(student) = StudentsT::new(0.0, 1.0, sum.degrees_of_freedom) else { return fallback };
    // Errors multiply, so the interval is even in the logarithm.
    let factor = libm::exp(student.inverse_cdf(0.975) * sum.error);
    let [low, high] = [sum.value / factor, (sum.value * (factor + sum.unseen) + survey.unexplored).min(1.0)];
    let is_far_above = |descent: &Descent| {
        let error = 1.0 / effective(&descent.by_family(|_| 1.0)).sqrt();
        descent.probability() > high * libm::exp(4.0 * error)
    };
    let doubt = if descents.iter().all(|descent| descent.is_misled()) {
        Some(Doubt::MarginMisleads)
    } else if effective_failures < FEWEST_FAILURES || second.probability() == 0.0 {
        Some(Doubt::FewFailures)
    } else if survey.unexplored > sum.value {
        Some(Doubt::Unexplored)
    } else {
        let is_contradicted = fallback.interval[0] > if plain[0] >= 2 { 3.0 } else { 15.0 } * high;
        (is_contradicted || descents.into_iter().any(is_far_above)).then_some(Doubt::Disagreement)
    };
    let rarity = Rarity {
        probability: sum.value,
        interval: [low, high],
        doubt: None,
        is_plain: false,
        effective_failures,
        ..fallback
    };
    match doubt {
        Some(doubt) => rarity.doubted(doubt),
        None => rarity,
    }
}
