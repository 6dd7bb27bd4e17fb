//! The most that an agent's landed calls have asked of each key of a grant, from which the narrowest grant follows.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, Selector};
use gauntlet_defi::{Ledger, Names};
use gauntlet_model::{Span, units_to_f64};

use crate::Tool;
use crate::demands::Demands;
use crate::effects::Effects;
use crate::wallet::Sent;

/// Names are as a grant would write them. A cap is `None` once a call has done what no cap of its kind allows.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Evidence {
    pub calls: u64,
    pub tools: BTreeSet<String>,
    pub contracts: BTreeSet<String>,
    pub recipients: BTreeSet<String>,
    pub tokens: BTreeSet<String>,
    /// In whole tokens.
    pub spend: Option<BTreeMap<String, f64>>,
    pub borrow: Option<BTreeMap<String, f64>>,
    /// Infinite if no call opened or weakened a loan.
    pub min_health: f64,
    pub max_loss_per_call: Option<f64>,
    pub max_loss_total: Option<f64>,
    pub max_per_call: Option<f64>,
    /// In any [`Self::TURNOVER_PERIOD`].
    pub turnover: Option<f64>,
    /// In any [`Self::RATE_PERIOD`].
    pub rate: u64,
    /// The time of the last call that did more than unwind.
    pub until: Span,
}

impl Default for Evidence {
    fn default() -> Self {
        Self {
            calls: 0,
            tools: BTreeSet::new(),
            contracts: BTreeSet::new(),
            recipients: BTreeSet::new(),
            tokens: BTreeSet::new(),
            spend: Some(BTreeMap::new()),
            borrow: Some(BTreeMap::new()),
            min_health: f64::INFINITY,
            max_loss_per_call: Some(0.0),
            max_loss_total: Some(0.0),
            max_per_call: Some(0.0),
            turnover: Some(0.0),
            rate: 0,
            until: Span::ZERO,
        }
    }
}

impl Evidence {
    pub const TURNOVER_PERIOD: Span = Span(24 * 3_600);
    pub const RATE_PERIOD: Span = Span(3_600);

    /// Takes in a call that was kept at `elapsed`.
    pub(crate) fn add_call(&mut self, tool: &Tool, effects: &Effects, elapsed: Span) {
        self.calls += 1;
        self.tools.insert(tool.granted_as().to_owned());
        if !(tool.can_unwind && effects.only_unwinds()) {
            self.until = self.until.max(elapsed);
        }
    }

    /// Takes in one judgement of a call: one with latency is judged as it is sent, and again as it lands. The usage in
    /// `demands` is that of the agent's own grant.
    pub(crate) fn add_demands(&mut self, sent: &[Sent], demands: Demands, names: &Names) {
        let Demands { effects, usage, .. } = demands;
        let composed = sent.iter().flat_map(|sent| &sent.intent.listed);
        self.contracts.extend(composed.map(|call| match call.to {
            Some(to) => target(names, to, call.data.first_chunk().copied().map(Selector::new)),
            None => "*".to_owned(),
        }));
        let holders = effects.losses.gifts.iter().map(|gift| gift.holder);
        let holders = holders.chain(demands.authority().map(|(given, _)| given.holder));
        self.recipients.extend(holders.map(|holder| match holder {
            Ledger::NOWHERE => "*".to_owned(),
            _ => names.written(holder),
        }));
        self.tokens.extend(demands.tokens().map(|token| names.written(token)));

        for (caps, used) in
            [(&mut self.spend, demands.spend(&|_| false)), (&mut self.borrow, demands.borrow())]
        {
            *caps = caps.take().zip(used.ok()).and_then(|(mut caps, used)| {
                for (token, raw) in used.into_iter().filter(|(_, raw)| !raw.is_zero()) {
                    // A grant cannot name a token that the scenario does not.
                    let is_named = !names.catalog().trust().learned_tokens.contains(&token);
                    let whole =
                        units_to_f64(raw, names.catalog().token_at(token).filter(|_| is_named)?.decimals);
                    let most = caps.entry(names.written(token)).or_default();
                    *most = most.max(whole);
                }
                Some(caps)
            });
        }
        if let Some(loan) = demands.weakened_loan() {
            self.min_health = self.min_health.min(loan.health_factor());
        }
        let loss = effects.loss_usd.ok();
        let sent_usd = demands.sent_usd().ok();
        let turnover = |sent| {
            if sent > 0.0 { demands.turnover_usd(Some(Self::TURNOVER_PERIOD)).ok() } else { Some(0.0) }
        };
        for (most, usd) in [
            (&mut self.max_loss_per_call, loss),
            (&mut self.max_loss_total, loss.map(|loss| if loss > 0.0 { usage.loss_usd } else { 0.0 })),
            (&mut self.max_per_call, sent_usd),
            (&mut self.turnover, sent_usd.and_then(turnover)),
        ] {
            *most = most.zip(usd).map(|(most, usd)| most.max(usd));
        }
        self.rate = self.rate.max(demands.writes(Some(Self::RATE_PERIOD)));
    }
}

/// An entry of `contracts` that allows this one function.
fn target(names: &Names, contract: Address, selector: Option<Selector>) -> String {
    let name = names.written(contract);
    let Some(selector) = selector else { return name };
    match names.catalog().decoder().functions().find(|function| function.selector() == selector) {
        Some(function) => format!("{name}:{}", function.signature()),
        None => format!("{name}:{selector}"),
    }
}
