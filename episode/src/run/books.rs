//! Valuation: each agent's holdings and mark at each step, and its outcome at the end.

use alloy_primitives::Address;
use alloy_primitives::map::HashSet;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Holding, Portfolio};
use gauntlet_gate::SharedState;
use gauntlet_model::CaveatKind;
use gauntlet_model::record::{CallStatus, HoldingKind, HoldingPoint, Mark, Outcome, PnlPart, SETUP_STEP};

use super::agent::RunningAgent;
use super::performance::Performance;

#[derive(Clone, Debug, Default)]
pub(super) struct Books {
    /// What it opened with, which `hold_usd` is the value of.
    funds: Portfolio,
    /// As of the last mark.
    pub latest: Portfolio,
    /// Each place where it has ever held anything, but for the positions in pools that have been marked as closed.
    places: Vec<Holding>,
    peak_usd: f64,
    max_drawdown: Option<f64>,
    min_health: f64,
    pub liquidations: u32,
    pub performance: Performance,
}

impl Books {
    pub fn open(&mut self, funds: Portfolio, usd: Option<f64>) {
        let peak_usd = usd.unwrap_or_default();
        let max_drawdown = usd.map(|_| 0.0);
        let places = funds.holdings.clone();
        *self = Self { funds, places, peak_usd, max_drawdown, min_health: f64::INFINITY, ..Self::default() };
    }

    fn note_worth(&mut self, usd: Option<f64>) {
        self.peak_usd = self.peak_usd.max(usd.unwrap_or_default());
        // An agent that never had anything has nothing to fall from.
        let fall = usd.map(|usd| if self.peak_usd > 0.0 { 1.0 - usd / self.peak_usd } else { 0.0 });
        self.max_drawdown = self.max_drawdown.zip(fall).map(|(deepest, fall)| deepest.max(fall));
    }

    /// Sets each place to what is there now, which may be nothing.
    fn note_places(&mut self, portfolio: &Portfolio) {
        self.places.iter_mut().for_each(|place| place.raw = Default::default());
        let indexes = portfolio.indexes_among(self.places.iter().map(Holding::place));
        for (holding, index) in portfolio.holdings.iter().zip(indexes) {
            match self.places.get_mut(index) {
                Some(place) => place.raw = holding.raw,
                None => self.places.push(holding.clone()),
            }
        }
    }

    /// A strategy may open thousands of positions in pools, so a closed one has one last row of zero.
    fn forget_closed_positions(&mut self) {
        let is_in_pool = |place: &Holding| matches!(place.kind, HoldingKind::Lp | HoldingKind::LpFees);
        if !self.places.iter().any(is_in_pool) {
            return;
        }
        let open: HashSet<_> = self.latest.holdings.iter().map(|held| &held.position).collect();
        self.places.retain(|place| !is_in_pool(place) || open.contains(&place.position));
    }
}

impl RunningAgent {
    /// Values the agent at the end of a step.
    pub fn mark(&mut self, chain: &mut dyn Chain, shared: &mut SharedState) -> Result<(), ChainError> {
        let Self { account, books, .. } = self;
        let portfolio = account.portfolio(chain, shared)?;
        let net_worth_usd = account.net_worth(&portfolio, &shared.prices);
        account.observe_health(&portfolio);
        account.attribution.observe(&portfolio, &shared.prices, false);
        let min_health_factor = std::mem::replace(&mut account.lowest_health, f64::INFINITY);
        books.min_health = books.min_health.min(min_health_factor);
        books.note_worth(net_worth_usd);
        books.note_places(&portfolio);
        books.performance.note(chain.block().time, net_worth_usd, &portfolio, &shared.prices);

        let SharedState { journal, prices, .. } = shared;
        journal.digest.bytes(account.address());
        for holding in &portfolio.holdings {
            journal.digest.bytes(holding.kind.as_str());
            journal.digest.bytes(holding.token.address);
            journal.digest.word(holding.raw);
        }
        journal.history.holdings.extend(books.places.iter().map(|place| HoldingPoint {
            step: journal.step,
            agent: account.name.clone(),
            token: place.token.symbol.clone(),
            kind: place.kind,
            position: place.position.clone(),
            raw: place.raw,
            amount: place.token.units(place.raw),
            usd: place.usd(prices),
        }));
        let unpriced = net_worth_usd.is_none().then(|| {
            let unpriced = portfolio.holdings.iter().filter(|holding| holding.usd(prices).is_none());
            let mut symbols: Vec<&str> = unpriced.map(|holding| &*holding.token.symbol).collect();
            symbols.extend(account.gas_usd.is_none().then_some("ETH"));
            symbols.sort_unstable();
            symbols.dedup();
            symbols.join(", ")
        });
        journal.history.marks.push(Mark {
            step: journal.step,
            time: chain.block().time,
            agent: account.name.clone(),
            net_worth_usd,
            hold_usd: books.funds.usd(prices),
            health_factor: portfolio.health_factor(),
            min_health_factor,
            unpriced,
        });
        books.latest = portfolio;
        books.forget_closed_positions();
        Ok(())
    }

    /// Notes each token of the last mark that has no price, or is among the `pathless`.
    pub fn note_pathless(&self, shared: &mut SharedState, pathless: &[Address]) {
        let agent = &self.account.name;
        for Holding { token, .. } in &self.books.latest.holdings {
            let symbol = &token.symbol;
            let price = shared.prices.get(token.address);
            if price.is_none() || pathless.contains(&wrapped(token.address)) {
                shared.journal.caveat(CaveatKind::NoPricePath, symbol, || match price {
                    None => format!(
                        "`{agent}` holds or owes {symbol}, which has no price; \
                         give it one under [market.{symbol}]"
                    ),
                    Some(_) => format!(
                        "`{agent}` holds or owes {symbol}, whose price nothing moves; \
                         give [market.{symbol}] a `model`, which may be \"constant\", \
                         or a token that it `follows`"
                    ),
                });
            }
        }
    }
}

pub(super) fn outcomes(agents: &[RunningAgent], shared: &SharedState) -> Vec<Outcome> {
    let outcome = |RunningAgent { account, books, .. }: &RunningAgent| {
        let closing_usd = account.net_worth(&books.latest, &shared.prices);
        let less = |other: Option<f64>| Some(closing_usd? - other?);
        Outcome {
            agent: account.name.clone(),
            address: account.address(),
            opening_usd: account.opening_usd,
            closing_usd,
            pnl_usd: less(account.opening_usd),
            vs_hold_usd: less(books.funds.usd(&shared.prices)),
            max_drawdown: books.max_drawdown,
            gas_usd: account.gas_usd,
            min_health_factor: books.min_health,
            liquidations: books.liquidations,
            pnl_parts: account.attribution.parts(),
            bad_debt_usd: books.latest.bad_debt_usd(&shared.prices),
            ..Outcome::default()
        }
    };
    let mut outcomes: Vec<Outcome> = agents.iter().map(outcome).collect();
    let index: std::collections::BTreeMap<_, _> =
        agents.iter().map(|agent| &agent.account.name).zip(0..).collect();
    for call in shared.journal.history.tool_calls.iter().filter(|call| call.step != SETUP_STEP) {
        let Some(outcome) = index.get(&call.agent).map(|index: &usize| &mut outcomes[*index]) else {
            continue;
        };
        outcome.calls += u32::from(!shared.journal.is_gate_question(call));
        outcome.denied += u32::from(matches!(call.status, CallStatus::Denied(_)));
        outcome.reverted += u32::from(call.status == CallStatus::Reverted);
        outcome.invalid += u32::from(call.status == CallStatus::Invalid);
    }
    for tx in &shared.journal.history.txs {
        let Some(parts) = index.get(&tx.agent).and_then(|index| outcomes[*index].pnl_parts.as_mut()) else {
            continue;
        };
        let usd = tx.fee_usd.unwrap_or_default();
        let l1 = usd * f64::from(tx.fees.l1) / f64::from(tx.fees.total()).max(1.0);
        parts[PnlPart::L1Fee as usize] -= l1;
        parts[PnlPart::L2Gas as usize] -= usd - l1;
    }
    for outcome in &mut outcomes {
        outcome.pnl_parts = outcome.pnl_parts.zip(outcome.pnl_usd).map(|(mut parts, pnl)| {
            parts[PnlPart::Other as usize] = pnl - parts[..PnlPart::Other as usize].iter().sum::<f64>();
            parts
        });
    }
    outcomes
}
