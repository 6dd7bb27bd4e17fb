//! Rare failures whose chances are known.

use std::convert::Infallible;

use gauntlet_model::{exponential, stream};
use gauntlet_search::rare::{Doubt, Future, Outcome, Rarity, Series, Space, estimate};
use rayon::prelude::*;
use statrs::distribution::{ContinuousCDF, Discrete, DiscreteCDF, Normal, Poisson};

const REPEATS: u64 = 200;
const CHANCES: [f64; 3] = [1e-2, 1e-4, 1e-6];
const STEPS: usize = 10;

fn below(z: f64) -> f64 {
    Normal::standard().cdf(z)
}

/// Where a chance that falls with its argument is `wanted`.
fn solve(wanted: f64, chance: impl Fn(f64) -> f64) -> f64 {
    let [low, _] = (0..60).fold([0.0, 100.0], |[low, high]: [f64; 2], _| {
        let middle = low.midpoint(high);
        if chance(middle) > wanted { [middle, high] } else { [low, middle] }
    });
    low
}

fn steps(length: usize) -> Series {
    Series { length, adds_up: true }
}

fn by_gap(gap: f64) -> Outcome {
    Outcome { failed: gap < 0.0, gaps: vec![gap] }
}

fn run(series: &[Series], budget: u64, seed: u64, model: impl Fn(&Future) -> Outcome) -> Rarity {
    run_in(&Space::new(series.to_vec()), budget, seed, model)
}

fn run_in(space: &Space, budget: u64, seed: u64, model: impl Fn(&Future) -> Outcome) -> Rarity {
    let mut spent = 0;
    let rarity = estimate(space, budget, seed, |futures| {
        spent += futures.len() as u64;
        Ok::<_, Infallible>(futures.iter().map(&model).collect())
    });
    assert!(spent <= budget, "{spent}");
    rarity.unwrap()
}

fn repeated(space: &Space, budget: u64, model: impl Fn(&Future) -> Outcome + Sync) -> Vec<Rarity> {
    (0..REPEATS).into_par_iter().map(|seed| run_in(space, budget, seed, &model)).collect()
}

/// An interval counts only if it comes with no doubt, and spans less than a factor of `widest`.
#[track_caller]
fn assert_covers(truth: f64, series: &[Series], widest: f64, model: impl Fn(&Future) -> Outcome + Sync) {
    assert_all_cover(truth, &repeated(&Space::new(series.to_vec()), 10_000, model), widest);
}

#[track_caller]
fn assert_all_cover(truth: f64, all: &[Rarity], widest: f64) {
    let share =
        |fits: &dyn Fn(&Rarity) -> bool| all.iter().filter(|it| fits(it)).count() as f64 / REPEATS as f64;
    let covered = share(&|Rarity { interval: [low, high], doubt, .. }| {
        doubt.is_none() && (*low..*high).contains(&truth) && high / low < widest
    });
    let near = share(&|rarity| (rarity.probability / truth - 1.0).abs() < 0.3);
    let mut widths: Vec<f64> = all.iter().map(|it| it.interval[1] / it.interval[0]).collect();
    widths.sort_by(f64::total_cmp);
    let figures = format!(
        "at {truth:.0e}: covered {covered}, at all {}, too low {}, doubted {}, within 30% {near}, median width {:.2}, mean over truth {:.3}",
        share(&|rarity| (rarity.interval[0]..rarity.interval[1]).contains(&truth)),
        share(&|rarity| rarity.interval[1] < truth),
        share(&|rarity| rarity.doubt.is_some()),
        widths[widths.len() / 2],
        all.iter().map(|rarity| rarity.probability).sum::<f64>() / REPEATS as f64 / truth,
    );
    println!("{figures}");
    assert!(covered >= 0.9, "{figures}");
}

/// For a failure that the mixture fits badly, so that the estimate is a rough one.
#[track_caller]
fn assert_covers_or_doubts(truth: f64, series: &[Series], model: impl Fn(&Future) -> Outcome + Sync) {
    let all = repeated(&Space::new(series.to_vec()), 10_000, model);
    let answered: Vec<_> = all.iter().filter(|rarity| rarity.doubt.is_none()).collect();
    let covered = answered.iter().filter(|it| (it.interval[0]..it.interval[1]).contains(&truth)).count();
    let figures = format!("at {truth:.0e}: covered {covered} of the {} that it answered", answered.len());
    println!("{figures}");
    assert!(answered.len() > 150 && covered * 10 >= answered.len() * 9, "{figures}");
}

/// The lowest that a standard Brownian motion goes in a unit of time, between its steps too.
fn lowest(future: &Future) -> f64 {
    let (random, length) = (&mut stream(future.seed, "between"), 1.0 / future.draws.len() as f64);
    let (mut level, mut lowest) = (0.0, 0.0f64);
    for draw in &*future.draws {
        let change = f64::from(*draw) * length.sqrt();
        lowest = lowest
            .min(level + (change - (change * change + 2.0 * length * exponential(random)).sqrt()) / 2.0);
        level += change;
    }
    lowest
}

#[test]
fn the_interval_covers_the_chance_of_touching_a_barrier() {
    for chance in CHANCES {
        // By reflection.
        let depth = solve(chance, |depth| 2.0 * below(-depth));
        assert_covers(chance, &[steps(STEPS)], 2.0, |future| by_gap(depth + lowest(future)));
    }
}

/// How many jumps are expected, and their mean and spread, in standard deviations of all the rest.
struct Jumps(f64, f64, f64);

impl Jumps {
    /// Merton's series.
    fn chance_of_falling(&self, depth: f64) -> f64 {
        let Self(mean, size, spread) = *self;
        let given = |count: f64| below((-depth - count * size) / (1.0 + count * spread * spread).sqrt());
        (0..30).map(|count| Poisson::new(mean).unwrap().pmf(count) * given(count as f64)).sum()
    }

    fn estimates(&self, depth: f64, budget: u64) -> Vec<Rarity> {
        let Self(mean, size, spread) = *self;
        let more: Vec<f64> = (0..12).map(|count| Poisson::new(mean).unwrap().sf(count)).collect();
        let series =
            [steps(STEPS), Series { length: 1, adds_up: false }, Series { length: 12, adds_up: false }];
        repeated(&Space::new(series).with_count(STEPS, &more), budget, |future| {
            let draws: Vec<f64> = future.draws.iter().map(|draw| f64::from(*draw)).collect();
            let count = more.partition_point(|chance| *chance > below(-draws[STEPS]));
            let jumped: f64 = draws[STEPS + 1..][..count].iter().map(|draw| size + spread * draw).sum();
            by_gap(depth + jumped + draws[..STEPS].iter().sum::<f64>() / (STEPS as f64).sqrt())
        })
    }
}

#[test]
fn the_interval_covers_the_chance_of_a_fall_with_jumps() {
    // About ten days at 60% a year, with twelve jumps a year of 5% give or take 5%.
    let jumps = Jumps(0.33, -0.5, 0.5);
    for chance in CHANCES {
        let depth = solve(chance, |depth| jumps.chance_of_falling(depth));
        assert_all_cover(chance, &jumps.estimates(depth, 10_000), 3.0);
    }
}

#[test]
fn the_interval_covers_jumps_too_rare_for_plain_futures_to_show() {
    // One is enough; one needs help; it takes two; and one is about as likely as a fall with none.
    let cases = [
        (Jumps(3e-4, -10.0, 0.5), 6.0),
        (Jumps(1e-3, -3.0, 1.0), 6.0),
        (Jumps(1e-2, -20.0, 1.0), 30.0),
        (Jumps(1e-5, -10.0, 0.5), 4.3),
    ];
    for (jumps, depth) in cases {
        let truth = jumps.chance_of_falling(depth);
        assert_all_cover(truth, &jumps.estimates(depth, 10_000), 3.0);
        assert_seldom_too_low(truth, &jumps.estimates(depth, 2_000));
    }
}

/// On a budget that may be too small for an answer.
#[track_caller]
fn assert_seldom_too_low(truth: f64, all: &[Rarity]) {
    let count = |fits: &dyn Fn(&Rarity) -> bool| all.iter().filter(|it| fits(it)).count();
    let [too_low, far_too_low] = [1.0, 2.0].map(|times| count(&|it| it.interval[1] * times < truth));
    let figures = format!(
        "at {truth:.0e}: too low {too_low}, by half {far_too_low}, doubted {}",
        count(&|rarity| rarity.doubt.is_some())
    );
    println!("{figures}");
    assert!(too_low <= 10 && far_too_low <= 2, "{figures}");
}

#[test]
fn events_that_may_coincide_on_any_day_are_seldom_taken_for_those_of_one() {
    for budget in [2_000, 10_000] {
        let all = repeated(&Space::new([Series { length: 1, adds_up: false }; 4]), budget, |future| {
            let days: Vec<f64> =
                future.draws.iter().map(|draw| (9.0 * below(f64::from(*draw))).floor()).collect();
            let together = days.iter().map(|day| days.iter().filter(|other| *other == day).count());
            by_gap(3.5 - together.max().unwrap() as f64)
        });
        assert_seldom_too_low(1.0 / 729.0, &all);
    }
}

#[test]
fn the_interval_covers_one_bad_step_among_many() {
    let depth = solve(1e-5, |depth| 1.0 - (1.0 - below(-depth)).powi(48));
    assert_covers(1e-5, &[steps(48)], 3.0, |future| {
        by_gap(depth + f64::from(future.draws.iter().copied().fold(f32::MAX, f32::min)))
    });
}

#[test]
fn the_interval_covers_two_ways_to_fail_in_different_units() {
    let depth = solve(1e-5, |depth| 2.0 * below(-depth));
    assert_covers(1e-5, &[steps(4), steps(4)], 3.0, |future| {
        let [one, other] =
            [0, 4].map(|start| f64::from(future.draws[start..][..4].iter().sum::<f32>()) / 2.0);
        // The third never moves, as the health of a loan of one dollar against another.
        let gaps = vec![depth + one, 1_000.0 * (depth - other), 0.01];
        Outcome { failed: gaps.iter().any(|gap| *gap < 0.0), gaps }
    });
}

#[test]
fn the_interval_covers_a_fall_a_rebound_and_a_second_fall() {
    let depth = solve(1e-6, |depth| below(-depth).powi(3));
    assert_covers(1e-6, &[steps(12)], 3.0, |future| {
        let leg = |(draws, sign): (&[f32], f64)| depth - sign * f64::from(draws.iter().sum::<f32>()) / 2.0;
        by_gap(future.draws.chunks(4).zip([-1.0, 1.0, -1.0]).map(leg).fold(f64::MIN, f64::max))
    });
}

#[test]
fn the_interval_covers_three_events_that_must_each_come_in_one_hour_of_forty() {
    assert_covers(1.0 / 64_000.0, &[Series { length: 1, adds_up: false }; 3], 3.0, |future| {
        let hours = future.draws.iter().map(|draw| (40.0 * below(f64::from(*draw))).floor());
        by_gap(hours.map(|hour| (hour - 25.0).abs()).sum::<f64>() - 0.5)
    });
}

#[test]
fn six_bad_days_of_eight_which_can_come_in_many_ways_are_covered_or_doubted() {
    let truth = statrs::distribution::Binomial::new(0.1, 8).unwrap().sf(5);
    assert_covers_or_doubts(truth, &[steps(8)], |future| {
        let days = future.draws.iter().map(|draw| (100.0 * below(f64::from(*draw))).floor());
        by_gap(5.5 - days.map(|day| f64::from(day < 10.0) + 1e-9 * (day * 37.0 % 11.0)).sum::<f64>())
    });
}

#[test]
fn a_failure_that_no_tilt_fits_is_covered_or_doubted() {
    // Twenty draws whose squares add up to much, in any direction at all.
    let law = statrs::distribution::ChiSquared::new(20.0).unwrap();
    let limit = solve(1e-4, |limit| law.sf(limit));
    assert_covers_or_doubts(1e-4, &[steps(20)], |future| {
        by_gap(limit - future.draws.iter().map(|draw| f64::from(draw * draw)).sum::<f64>())
    });
}

#[test]
fn a_margin_that_misleads_never_gives_a_bound_under_the_truth() {
    let depth = solve(2e-4, |depth| below(-depth));
    let model = |future: &Future| Outcome {
        failed: f64::from(future.draws[0]) < -depth,
        gaps: vec![100.0 + f64::from(future.draws[1])],
    };
    let all: Vec<_> = (0..REPEATS).map(|seed| run(&[steps(2)], 3_000, seed, model)).collect();
    assert_eq!(all.iter().filter(|rarity| rarity.interval[1] < 2e-4).count(), 0);
    assert!(all.iter().any(|rarity| rarity.doubt == Some(Doubt::MarginMisleads)));
}

#[test]
fn with_a_flat_margin_one_way_of_failing_is_seldom_taken_for_all_of_them() {
    let depth = solve(5e-4, |depth| 1.0 - (1.0 - below(-depth)).powi(4));
    let all = repeated(&Space::new([Series { length: 1, adds_up: false }; 4]), 10_000, |future| Outcome {
        failed: future.draws.iter().any(|draw| f64::from(*draw) < -depth),
        gaps: vec![1.0],
    });
    let too_low = all.iter().filter(|rarity| rarity.interval[1] < 5e-4).count();
    assert!(too_low <= 10, "{too_low}");
}

#[test]
fn with_no_failure_the_bound_is_that_of_plain_futures() {
    let rarity = run(&[steps(STEPS)], 2_000, 0, |future| by_gap(1_000.0 + lowest(future)));
    let [failed, tried] = rarity.plain;
    assert!(
        rarity.probability == 0.0 && failed == 0 && tried >= 1_000 && rarity.doubt.is_none(),
        "{rarity:?}"
    );
    // Wilson's bound for none in so many.
    assert!((rarity.interval[1] - 3.8415 / (tried as f64 + 3.8415)).abs() < 1e-6, "{rarity:?}");
}

#[test]
fn any_budget_is_kept_to() {
    for budget in (80..700).step_by(7) {
        for depth in [0.0, 1.0, 2.0, 2.5, 3.0, 4.0] {
            let Rarity { probability, interval: [low, high], .. } =
                run(&[steps(3)], budget, budget, |future| by_gap(depth + lowest(future)));
            assert!(0.0 <= low && low <= probability && probability <= high && high <= 1.0);
        }
    }
}
