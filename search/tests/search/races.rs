//! Races whose best setting is known.

use std::convert::Infallible;

use gauntlet_model::{standard_normal, stream};
use gauntlet_search::Axis;
use gauntlet_search::race::{Entrant, Outcome, Race, Results, judge};
use rayon::prelude::*;

const SEEDS: usize = 40;
const START: [f64; 2] = [1.0, 1.0];

fn noise(trial: u64, of: impl std::fmt::Debug) -> f64 {
    standard_normal(&mut stream(trial, &format!("{of:?}")))
}

fn race(axes: usize, allowed: &[usize], trial: u64, model: impl Fn(&[f64], usize) -> Outcome) -> Results {
    let axes = &vec![Axis::new("0", "10").unwrap(); axes];
    let budget = (30 * axes.len() * SEEDS) as u64;
    let results = Race { axes, seeds: SEEDS, allowed, budget, seed: trial }.run(|(settings, seeds)| {
        let of = |setting: &Option<Vec<f64>>| {
            seeds.clone().map(|seed| model(setting.as_deref().unwrap_or(&START), seed)).collect()
        };
        Ok::<_, Infallible>(settings.iter().map(of).collect())
    });
    let results = results.unwrap();
    assert!(results.entrants.iter().map(|entrant| entrant.outcomes.len() as u64).sum::<u64>() <= budget);
    results
}

fn best(results: &Results) -> &[f64] {
    results.entrants[results.winner.unwrap()].setting.as_deref().unwrap_or(&START)
}

#[test]
fn where_all_settings_are_equally_good_an_improvement_is_claimed_in_about_one_trial_in_twenty() {
    let claims = |trial: u64| {
        let model = |setting: &[f64], seed: usize| Outcome {
            value: Some(5.0 * noise(trial, seed) + noise(trial, (setting, seed))),
            broke: Vec::new(),
        };
        let results = race(1, &[], trial, model);
        [0..SEEDS, SEEDS..2 * SEEDS].map(|seeds| {
            let [start, winner] = [&START[..], best(&results)].map(|setting| Entrant {
                setting: None,
                outcomes: seeds.clone().map(|it| model(setting, it)).collect(),
            });
            judge(&start, &winner, SEEDS as f64).unwrap().interval.unwrap()[0] > 0.0
        })
    };
    let all: Vec<_> = (0..1_000).into_par_iter().map(claims).collect();
    let [on_the_same_seeds, on_new_ones] =
        [0, 1].map(|seeds| all.iter().filter(|claims| claims[seeds]).count());
    println!("{on_new_ones} on new seeds, {on_the_same_seeds} on the same");
    // 50, give or take three standard deviations.
    assert!((29..=71).contains(&on_new_ones), "{on_new_ones}");
    assert!(on_the_same_seeds > 300, "{on_the_same_seeds}");
}

#[test]
fn the_top_of_a_hill_is_found_through_noise_and_most_settings_are_dropped_early() {
    for trial in 0..20 {
        let results = race(2, &[], trial, |setting, seed| {
            let height = -(setting[0] - 7.0).powi(2) - (setting[1] - 3.0).powi(2);
            Outcome {
                value: Some(height + 100.0 * noise(trial, seed) + noise(trial, (setting, seed))),
                broke: Vec::new(),
            }
        });
        let found = best(&results);
        assert!((found[0] - 7.0).hypot(found[1] - 3.0) < 1.0, "{found:?}");
        let dropped = results.entrants.iter().filter(|entrant| entrant.outcomes.len() < SEEDS).count();
        assert!(2 * dropped > results.entrants.len());
    }
}

#[test]
fn the_winner_is_at_the_edge_of_what_a_constraint_allows() {
    for trial in 0..20 {
        // More is always better, but one seed breaks past 6.2.
        let results = race(1, &[0], trial, |setting, seed| Outcome {
            value: Some(setting[0]),
            broke: vec![setting[0] > if seed == 31 { 6.2 } else { 9.0 }],
        });
        assert!((6.0..=6.2).contains(&best(&results)[0]), "{:?}", best(&results));
    }
    assert!(race(1, &[0], 0, |_, _| Outcome { value: Some(1.0), broke: vec![true] }).winner.is_none());
}

#[test]
fn a_winner_under_a_pass_rate_mostly_keeps_it_on_new_seeds() {
    let holds = |trial: &u64| {
        let breaks = |setting: &[f64], seed: usize| setting[0] > 6.0 + noise(*trial, seed);
        let results = race(1, &[8], *trial, |setting, seed| Outcome {
            value: Some(setting[0]),
            broke: vec![breaks(setting, seed)],
        });
        (SEEDS..2 * SEEDS).filter(|seed| breaks(best(&results), *seed)).count() <= 8
    };
    let held = (0..200).filter(holds).count();
    assert!(held >= 150, "{held}");
}
