//! Paths have the statistics that they state, and oracles keep their rules.

use gauntlet_scenarios::{Document, Market};
use gauntlet_testkit::{assert_close, assert_has};

use crate::plan;

const SEEDS: u64 = 20_000;

/// Each token's log return over half a year, for each seed.
fn returns(market: &str) -> Vec<Vec<f64>> {
    let (plan, scenario) =
        plan(&Document::parse("test", &format!("duration = '0.5y'\nstep = '0.125y'\n{market}")).unwrap())
            .unwrap();
    let of_seed = |seed| {
        let mut market = Market::new(plan.clone(), &scenario, seed);
        let closing = (0..=4).fold(Vec::new(), |_, step| market.advance(step));
        closing.iter().map(|price| (price.unwrap().to_f64() / 100.0).ln()).collect()
    };
    (0..SEEDS).map(of_seed).collect()
}

fn mean(returns: &[Vec<f64>], of: impl Fn(&[f64]) -> f64) -> f64 {
    returns.iter().map(|row| of(row)).sum::<f64>() / SEEDS as f64
}

fn covariance(returns: &[Vec<f64>], one: usize, other: usize) -> f64 {
    mean(returns, |row| row[one] * row[other])
        - mean(returns, |row| row[one]) * mean(returns, |row| row[other])
}

fn correlation(returns: &[Vec<f64>], one: usize, other: usize) -> f64 {
    covariance(returns, one, other)
        / (covariance(returns, one, one) * covariance(returns, other, other)).sqrt()
}

// Each tolerance is three to four standard errors.

#[test]
fn gbm_has_its_drift_volatility_and_correlations() {
    let alone = "market.WETH = { model = 'gbm', volatility = '60%', drift = '30%' }";
    let all = returns(&format!(
        "{alone}\nmarket.USDC = {{ model = 'gbm', volatility = '10%', correlation = -0.3 }}\n\
         market.cbBTC = {{ model = 'gbm', volatility = '40%', correlation = {{ WETH = 0.8, USDC = 0.1 }} }}"
    ));
    assert_close(mean(&all, |row| row[0].exp()), 0.15f64.exp(), 0.012);
    for (token, volatility) in [(0, 0.6), (1, 0.1), (2, 0.4)] {
        assert_close((covariance(&all, token, token) * 2.0).sqrt() / volatility, 1.0, 0.018);
    }
    for (one, other, stated) in [(0, 1, -0.3), (0, 2, 0.8), (1, 2, 0.1), (0, 3, 1.0)] {
        assert_close(correlation(&all, one, other), stated, 0.022);
    }
    assert!(returns(alone).iter().zip(&all).all(|(alone, joined)| alone[0] == joined[0]));
}

#[test]
fn jumps_add_mertons_variance_and_leave_the_mean_alone() {
    let all = returns(
        "market.WETH = { model = 'jump', volatility = '20%', jumps_per_year = 6, jump_size = '-10%', jump_spread = '8%' }",
    );
    let log_size = 0.9f64.ln() - 0.08 * 0.08 / 2.0;
    assert_close(mean(&all, |row| row[0].exp()), 1.0, 0.007);
    assert_close(covariance(&all, 0, 0), 0.5 * (0.04 + 6.0 * (log_size * log_size + 0.08 * 0.08)), 0.003);
}

#[test]
fn a_market_that_cannot_be_is_refused() {
    let random =
        |correlation: &str| format!("{{ model = 'gbm', volatility = '9%', correlation = {correlation} }}");
    for (market, words) in [
        (
            format!(
                "market.WETH = {}\nmarket.USDC = {}\nmarket.cbBTC = {}",
                random("{ USDC = 0.9 }"),
                random("{ cbBTC = 0.9 }"),
                random("{ WETH = -0.9 }")
            ),
            "no prices could have",
        ),
        (format!("market.WETH = {}", random("0.5")), "another token that has a random path"),
        ("market.WETH.follows = 'wstETH'".into(), "in a circle"),
        ("market.WETH.volatility = '80%'".into(), "does not use `volatility`"),
    ] {
        assert_has(
            &plan(&Document::parse("test", &format!("duration = '1h'\nstep = '1h'\n{market}")).unwrap())
                .err()
                .unwrap(),
            &[words],
        );
    }
}

/// A token's reference prices and oracle answers at each hour.
fn hours(settings: &str, token: usize) -> (Vec<f64>, Vec<f64>) {
    let (plan, scenario) =
        plan(&Document::parse("test", &format!("duration = '6h'\nstep = '1h'\n{settings}")).unwrap())
            .unwrap();
    let mut market = Market::new(plan, &scenario, 0);
    let at = |step| {
        let references = market.advance(step);
        market.oracle_updates(&references);
        (references[token].unwrap().to_f64(), market.oracle_answers()[token].unwrap().to_f64())
    };
    (0..=6).map(at).unzip()
}

#[test]
fn a_follower_moves_with_its_leader_and_a_depeg_passes() {
    let settings = "market.USDC.follows = 'wstETH'\nevents = [{ at = '1h', shock = { token = 'WETH', change = '-50%' } }, \
        { at = '1h', depeg = { token = 'wstETH', change = '-20%', over = '2h', for = '3h' } }]";
    assert_eq!(hours(settings, 1).0, [100.0, 50.0, 45.0, 40.0, 40.0, 45.0, 50.0]);
    assert_eq!(hours(settings, 0).0[3], 50.0);
}

#[test]
fn oracles_answer_by_deviation_heartbeat_and_lag() {
    for (more, answers) in [
        ("oracle.deviation = '2%'", [100, 100, 102, 102, 102, 105, 105]),
        ("oracle.heartbeat = '3h'", [100, 100, 100, 103, 103, 103, 106]),
        ("oracle = { deviation = '2%', heartbeat = '2h' }", [100, 100, 102, 102, 104, 104, 106]),
        ("oracle.lag = '90m'", [100, 100, 100, 101, 102, 103, 104]),
        (
            "[[events]]\nat = '2h'\noracle = { token = 'WETH', frozen = true, for = '3h' }",
            [100, 101, 101, 101, 101, 105, 106],
        ),
        (
            "[[events]]\nat = '2h'\noracle = { token = 'WETH', price = 7, for = '1m' }",
            [100, 101, 7, 103, 104, 105, 106],
        ),
    ] {
        let settings = format!("[market.WETH]\nmodel = 'points'\npoints = [['6h', 106]]\n{more}");
        assert_eq!(hours(&settings, 0).1, answers.map(f64::from), "{more}");
    }
}
