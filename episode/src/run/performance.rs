//! An agent's yearly return, Sharpe ratio and exposure, from its marks.

use std::collections::BTreeMap;

use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Portfolio, Prices};
use gauntlet_model::record::Name;
use gauntlet_model::{PerformanceRow, Span};

use crate::stage::gaps::is_dollar;

/// Under this yearly volatility there is no risk to measure a return by.
const RISKLESS: f64 = 1e-4;

#[derive(Clone, Debug, Default)]
pub(super) struct Performance {
    /// The chain's time at the first mark and at the last.
    times: Option<[u64; 2]>,
    last_usd: f64,
    /// How many steps' returns there have been, their mean, and the sum of their squared distances from it.
    returns: f64,
    mean: f64,
    squares: f64,
    exposures: f64,
    /// Whether it was ever worth nothing, or what cannot be told, so that no share of its worth has a meaning.
    was_worthless: bool,
}

impl Performance {
    pub fn note(&mut self, time: u64, net_worth: Option<f64>, portfolio: &Portfolio, prices: &Prices) {
        let usd = net_worth.unwrap_or_default();
        if self.times.is_some() {
            let gain = usd / self.last_usd - 1.0;
            self.returns += 1.0;
            let distance = gain - self.mean;
            self.mean += distance / self.returns;
            self.squares += distance * (gain - self.mean);
        }
        self.times = Some([self.times.map_or(time, |[first, _]| first), time]);
        self.last_usd = usd;
        self.was_worthless |= usd <= 0.0;
        let mut by_token = BTreeMap::<_, f64>::new();
        for held in
            portfolio.holdings.iter().filter(|held| !is_dollar(&held.token, prices.get(held.token.address)))
        {
            *by_token.entry(wrapped(held.token.address)).or_default() += held.usd(prices).unwrap_or_default();
        }
        self.exposures += by_token.values().map(|net| net.abs()).sum::<f64>() / usd;
    }

    /// `gain` is its PnL as a share of what it opened with.
    pub fn row(&self, agent: Name, gain: Option<f64>) -> PerformanceRow {
        let years = self.times.map(|[first, last]| Span(last - first).years()).filter(|years| *years > 0.0);
        let steps_a_year =
            years.filter(|_| !self.was_worthless && self.returns > 1.0).map(|years| self.returns / years);
        let volatility = steps_a_year.map(|steps| (self.squares / (self.returns - 1.0) * steps).sqrt());
        let risked = steps_a_year.zip(volatility.filter(|volatility| *volatility >= RISKLESS));
        PerformanceRow {
            agent,
            yearly_return: gain.zip(years).map(|(gain, years)| gain / years),
            sharpe: risked.map(|(steps, volatility)| self.mean * steps / volatility),
            exposure: (!self.was_worthless).then(|| self.exposures / (self.returns + 1.0)),
        }
    }
}
