//! Lows and highs between steps have the laws that they should.

use gauntlet_scenarios::{Document, Market};
use gauntlet_testkit::assert_close;

use crate::plan;

type Measure = fn(&[f64]) -> f64;

/// For each seed, the least that `measure` of the tokens' log levels was in half a year, at steps and between them.
fn least(steps: u64, seeds: u64, keys: &str, measure: Measure) -> Vec<f64> {
    let text = format!("duration = '0.5y'\nstep = '{}s'\n{keys}", 15_768_000 / steps);
    let (plan, scenario) = plan(&Document::parse("test", &text).unwrap()).unwrap();
    let of_seed = |seed| {
        let mut market = Market::new(plan.clone(), &scenario, seed);
        let mut seen = Vec::new();
        for step in 0..=steps {
            seen.push(market.advance(step));
            seen.extend(
                market
                    .bridge()
                    .into_iter()
                    .flat_map(|bridge| bridge.extremes())
                    .map(|extreme| extreme.prices),
            );
        }
        let logs = seen
            .iter()
            .map(|prices| prices.iter().map(|it| (it.unwrap().to_f64() / 100.0).ln()).collect::<Vec<_>>());
        logs.map(|logs| measure(&logs)).fold(0.0, f64::min)
    };
    (0..seeds).map(of_seed).collect()
}

fn share_under(least: &[f64], barrier: f64) -> f64 {
    least.iter().filter(|log| **log < barrier).count() as f64 / least.len() as f64
}

/// The chance that a Brownian motion with this yearly drift and volatility touches a barrier below it in half a year.
fn touches(barrier: f64, drift: f64, volatility: f64) -> f64 {
    let below = |x: f64| libm::erfc(-x / volatility) / 2.0;
    below(barrier - drift / 2.0)
        + (2.0 * drift * barrier / (volatility * volatility)).exp() * below(barrier + drift / 2.0)
}

// Each tolerance is about three standard errors.

#[test]
fn each_of_two_correlated_tokens_and_their_ratio_touch_a_barrier_as_the_formula_says() {
    let keys = "market.WETH = { model = 'gbm', volatility = '80%' }\n\
        market.cbBTC = { model = 'gbm', volatility = '60%', correlation = 0.9 }";
    let of_ratio = (0.64f64 + 0.36 - 2.0 * 0.9 * 0.48).sqrt();
    let cases: [(Measure, f64, f64); 4] = [
        (|logs| logs[0], -0.32, 0.8),
        (|logs| -logs[2], 0.18, 0.6),
        (|logs| logs[0] - logs[2], -0.14, of_ratio),
        // wstETH follows WETH.
        (|logs| logs[3], -0.32, 0.8),
    ];
    for (measure, drift, volatility) in cases {
        let least = least(1, 10_000, keys, measure);
        for barrier in [-0.15, -0.4] {
            assert_close(share_under(&least, barrier), touches(barrier, drift, volatility), 0.015);
        }
    }
}

#[test]
fn with_jumps_one_step_goes_as_low_as_many() {
    let keys = "market.WETH = { model = 'jump', volatility = '30%', jumps_per_year = 20, jump_size = '0%', jump_spread = '15%' }";
    let [coarse, fine] =
        [(1, 10_000), (20, 2_500)].map(|(steps, seeds)| least(steps, seeds, keys, |logs| logs[0]));
    assert_close(share_under(&coarse, -0.4), share_under(&fine, -0.4), 0.033);
}

#[test]
fn looking_between_steps_changes_no_steps_price() {
    let text = "duration = '9d'\nstep = '1d'\nmarket.WETH = { model = 'jump', volatility = '80%', jumps_per_year = 400 }";
    let (plan, scenario) = plan(&Document::parse("test", text).unwrap()).unwrap();
    let [mut looked, mut blind] = [(); 2].map(|()| Market::new(plan.clone(), &scenario, 7));
    for step in 0..=9 {
        assert_eq!(looked.advance(step), blind.advance(step));
        let extremes = looked.bridge().map(|bridge| bridge.extremes()).unwrap_or_default();
        assert_eq!(looked.meet(extremes).is_empty(), step == 0);
    }
}
