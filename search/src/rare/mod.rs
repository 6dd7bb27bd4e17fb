//! The chance of a rare failure.
//!
//! Splitting finds failures by following a margin, and assumes nothing of their shape, but its estimate is rough.
//! Importance sampling is exact to a few percent where its law fits, and silent about what that law leaves out. So:
//!
//! 1. A first descent finds failures, and a tilt is fitted to them and to a few trials of itself.
//! 2. Futures are drawn from the tilt. Their weights are capped, so that their mean is one to trust.
//! 3. A second descent, which the tilt has never seen, measures what the cap cut off and what the tilt does not reach.
//!
//! The estimate is the sum of the last two.

mod descent;
mod lab;
mod space;
mod tilt;

use gauntlet_model::stream;
use gauntlet_reports::stats;
use statrs::distribution::{ContinuousCDF, StudentsT};

use self::descent::Descent;
pub use self::descent::Ending;
use self::lab::{BATCH, Lab};
pub use self::space::{Future, Series, Space};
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

/// `run` is given at most `budget` futures in all, which is at least [`LEAST_BUDGET`].
pub fn estimate<E>(
    space: &Space,
    budget: u64,
    seed: u64,
    mut run: impl FnMut(&[Future]) -> Result<Vec<Outcome>, E>,
) -> Result<Rarity, E> {
    let lab = &mut Lab::new(space, stream(seed, "tail"), &mut run);
    let size = (budget as usize / 22).clamp(40, 2_000).min(MAX_DRAWS_HELD / space.size());
    let first = Descent::run(lab, size, budget / 2)?;
    let rough = first.probability();
    if rough == 0.0 || first.levels == 1 || rough * budget as f64 >= PLENTY {
        lab.use_up(budget)?;
        return Ok(of_plain(lab.plain, &first));
    }
    let (tilt, hits) = fitted(lab, &first, budget)?;
    let left = budget - lab.spent;
    // A tilt is worth drawing from if it is likely to beat a descent.
    let expected = effective(&hits.weights) * left as f64 / 2.0 / hits.tries as f64;
    let is_good = expected >= 15.0;
    let guess = if is_good { hits.mean() } else { rough };
    let for_descent = if is_good { left * 3 / 10 } else { left };
    let size =
        Descent::size_for(guess.min(rough) / 2.0, for_descent).clamp(10, MAX_DRAWS_HELD / space.size());
    let second = Descent::run(lab, size, if is_good { budget - left / 4 } else { budget })?;
    let (hits, cap) = if is_good {
        let tries = budget - lab.spent;
        (Hits::draw(lab, &tilt, tries, |_| ())?, MAX_SAY * guess * tries as f64)
    } else {
        lab.use_up(budget)?;
        (Hits::default(), 0.0)
    };
    let beyond_cap = second.by_family(|future| (1.0 - cap / tilt.weight(&tilt.features(future))).max(0.0));
    let sum = Sum::of(&hits, cap, &beyond_cap, &second);
    Ok(checked(sum, lab.plain, [&first, &second]))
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
fn fitted<'a, E>(lab: &mut Lab<'a, E>, descent: &Descent, budget: u64) -> Result<(Tilt<'a>, Hits), E> {
    let mut tilt = Tilt::new(lab.space, descent.probability());
    let mut features: Vec<_> = descent.failures().map(|member| tilt.features(&member.future)).collect();
    // Each source of examples counts for as many independent ones as it is worth.
    let worth = effective(&descent.by_family(|_| 1.0)).max(features.len() as f64 / 25.0);
    let mut says = vec![(worth / features.len() as f64, features.len() as f64 / worth); features.len()];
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

fn of_plain(plain @ [failed, tried]: [u64; 2], first: &Descent) -> Rarity {
    let [low, high] = stats::rate(failed, tried).and_then(|rate| rate.interval).unwrap_or([0.0, 1.0]);
    let is_unmeasured = failed == 0 && first.probability() > 0.0;
    Rarity {
        probability: if is_unmeasured { first.probability().min(high) } else { failed as f64 / tried as f64 },
        interval: [low, high],
        doubt: (is_unmeasured || (1..FEWEST_FAILURES as u64).contains(&failed)).then_some(Doubt::FewFailures),
        is_plain: true,
        effective_failures: failed as f64,
        plain,
        ending: first.ending,
        chance_reached: first.chance,
    }
}

/// Holds an estimate to all else that is known.
fn checked(sum: Sum, plain: [u64; 2], descents @ [first, second]: [&Descent; 2]) -> Rarity {
    let fallback = of_plain(plain, first);
    let effective_failures = 1.0 / (sum.error * sum.error);
    let Ok(student) = StudentsT::new(0.0, 1.0, sum.degrees_of_freedom) else { return fallback };
    // Errors multiply, so the interval is even in the logarithm.
    let factor = libm::exp(student.inverse_cdf(0.975) * sum.error);
    let [low, high] = [sum.value / factor, (sum.value * (factor + sum.unseen)).min(1.0)];
    let is_far_above = |descent: &Descent| {
        let error = 1.0 / effective(&descent.by_family(|_| 1.0)).sqrt();
        descent.probability() > high * libm::exp(4.0 * error)
    };
    let doubt = if descents.iter().all(|descent| descent.is_misled()) {
        Some(Doubt::MarginMisleads)
    } else if effective_failures < FEWEST_FAILURES || second.probability() == 0.0 {
        Some(Doubt::FewFailures)
    } else {
        let is_contradicted = plain[0] >= 2 && fallback.interval[0] > 3.0 * high;
        (is_contradicted || descents.into_iter().any(is_far_above)).then_some(Doubt::Disagreement)
    };
    match doubt {
        Some(_) if plain[0] >= FEWEST_FAILURES as u64 => fallback,
        Some(_) => {
            let interval = [low.min(fallback.interval[0]), fallback.interval[1].max(sum.value)];
            Rarity {
                probability: sum.value,
                interval,
                doubt,
                is_plain: false,
                effective_failures,
                ..fallback
            }
        }
        None => Rarity {
            probability: sum.value,
            interval: [low, high],
            doubt,
            is_plain: false,
            effective_failures,
            ..fallback
        },
    }
}
