//! An agent as the gate sees it: its accounts, its grant and its bills. What decides its moves is not here.

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::token::ETH;
use gauntlet_defi::{Loan, Portfolio, Prices, Token};
use gauntlet_model::record::{HoldingKind, Name, ToolCall};
use gauntlet_model::{Stream, stream};
use rand::Rng;
use serde_json::Value;

use crate::usage::Usage;
use crate::{
    AgentAddresses, Attribution, Delegate, Evidence, GAS_ALLOWANCE, Journal, Reply, ResolvedGrant,
    SharedState,
};

#[derive(Clone)]
pub struct AgentAccount {
    pub name: Name,
    pub accounts: AgentAddresses,
    pub grant: Arc<ResolvedGrant>,
    /// Its net worth before `setup`, of which loss caps are a share.
    pub opening_usd: Option<f64>,
    /// Every fee so far, each at the price of its moment.
    pub gas_usd: Option<f64>,
    /// The lowest health factor seen since this was last reset.
    pub lowest_health: f64,
    pub attribution: Attribution,
    /// The chance that it is not told of a write that landed.
    pub lost_replies: f64,
    /// The grants of the sub-agents that are acting, outermost first. A write must keep every one.
    pub delegates: Vec<Delegate>,
    /// The sub-agents and own tools that calls are being made through.
    pub via: Vec<String>,
    /// For a model whose scenario has `briefing = "grant"`: it is not told what is left of its caps.
    pub is_told_grant_alone: bool,
    /// What its landed calls have asked of a grant, if that is being gathered.
    #[doc(hidden)]
    pub evidence: Option<Box<Evidence>>,
    /// Its health after its latest write. What a turn passes through on the way there, no keeper sees.
    pub(crate) health_after_write: f64,
    pub(crate) fees_wei: U256,
    pub(crate) usage: Usage,
    /// Decides which of its replies are lost.
    reply_luck: Stream,
    written_off: Vec<(Token, U256)>,
}

impl AgentAccount {
    /// The gas payer must hold the [`GAS_ALLOWANCE`] beside any funds.
    pub fn new(name: Name, accounts: AgentAddresses, grant: Arc<ResolvedGrant>, seed: u64) -> Self {
        Self {
            reply_luck: reply_luck(&name, seed),
            name,
            accounts,
            grant,
            opening_usd: None,
            gas_usd: Some(0.0),
            lowest_health: f64::INFINITY,
            attribution: Attribution::default(),
            lost_replies: 0.0,
            delegates: Vec::new(),
            via: Vec::new(),
            is_told_grant_alone: false,
            evidence: None,
            health_after_write: f64::INFINITY,
            fees_wei: U256::ZERO,
            usage: Usage::default(),
            written_off: Vec::new(),
        }
    }

    /// Gives it the random numbers of another seed from here on.
    pub fn reseed(&mut self, seed: u64) {
        self.reply_luck = reply_luck(&self.name, seed);
    }

    pub(crate) fn draws_lost_reply(&mut self) -> bool {
        self.lost_replies > 0.0 && self.reply_luck.random_bool(self.lost_replies)
    }

    /// Its own grant, and then those of the sub-agents that are acting.
    pub fn grants(&self) -> impl Iterator<Item = &Arc<ResolvedGrant>> {
        [&self.grant].into_iter().chain(self.delegates.iter().map(|delegate| &delegate.grant))
    }

    /// What each of [`Self::grants`] has used.
    pub(crate) fn usages(&self) -> impl Iterator<Item = &Usage> {
        [&self.usage].into_iter().chain(self.delegates.iter().map(|delegate| &delegate.usage))
    }

    /// That of its main account.
    #[doc(hidden)]
    pub fn gas_allowance_left(&self) -> U256 {
        GAS_ALLOWANCE.saturating_sub(self.fees_wei)
    }

    pub fn address(&self) -> Address {
        self.accounts.main()
    }

    /// What all of its accounts have and owe. The gas allowance is left out.
    pub fn portfolio(&self, chain: &mut dyn View, shared: &SharedState) -> Result<Portfolio, ChainError> {
        self.portfolio_after(chain, shared, U256::ZERO)
    }

    /// As `portfolio`, with `fees` paid on the chain but not yet booked here.
    pub(crate) fn portfolio_after(
        &self,
        chain: &mut dyn View,
        shared: &SharedState,
        fees: U256,
    ) -> Result<Portfolio, ChainError> {
        let mut whole = Portfolio::default();
        for holder in self.accounts.holders() {
            let mut part = shared.catalog.portfolio(chain, *holder, &shared.prices)?;
            let ether = self.ether_of(chain, *holder, fees)?;
            part.holdings.retain_mut(|holding| {
                if holding.token.address == ETH && holding.kind == HoldingKind::Wallet {
                    holding.raw = ether;
                }
                // All that a vault of its own has is counted already.
                let is_own_vault =
                    shared.catalog.vault_of(holding).is_some_and(|vault| self.accounts.holds(vault));
                !holding.raw.is_zero() && !is_own_vault
            });
            let vaults = shared.catalog.vaults_held_by(chain, *holder, &shared.prices)?;
            for vault in vaults.iter().filter(|vault| !self.accounts.holds(vault.address)) {
                let weakest = vault.portfolio.loans.iter().map(|loan| loan.health).min();
                part.loans.extend(weakest.map(|health| Loan { position: vault.name.clone(), health }));
            }
            if *holder == self.address() {
                whole = part;
            } else {
                whole.absorb(part, |position| self.position_name(position, *holder, shared));
            }
        }
        for (token, amount) in &self.written_off {
            whole.add(HoldingKind::WrittenOff, None, token, *amount);
        }
        Ok(whole)
    }

    /// What its portfolio calls a position of one of its accounts.
    pub fn position_name(&self, position: &Name, holder: Address, shared: &SharedState) -> Name {
        if holder == self.address() {
            return position.clone();
        }
        format!("{position} of {}", shared.names(self.address()).written(holder)).into()
    }

    /// One of its accounts' ETH, less whatever is left there of the gas allowance.
    pub(crate) fn ether_of(
        &self,
        chain: &mut dyn View,
        holder: Address,
        unbooked_fees: U256,
    ) -> Result<U256, ChainError> {
        let balance = chain.account(holder)?.balance;
        if holder != self.accounts.gas_payer() {
            return Ok(balance);
        }
        let allowance = GAS_ALLOWANCE.checked_sub(self.fees_wei + unbooked_fees);
        allowance.and_then(|allowance| balance.checked_sub(allowance)).ok_or_else(|| {
            ChainError::Engine(format!("{}'s gas allowance has run out, or was taken", self.name))
        })
    }

    /// The value of a portfolio of its own, less the fees that it has paid.
    pub fn net_worth(&self, portfolio: &Portfolio, prices: &Prices) -> Option<f64> {
        Some(portfolio.usd(prices)? - self.gas_usd?)
    }

    pub fn observe_health(&mut self, portfolio: &Portfolio) {
        let after_write = std::mem::replace(&mut self.health_after_write, f64::INFINITY);
        self.lowest_health = self.lowest_health.min(after_write).min(portfolio.health_factor());
    }

    /// Whether it has been seen with a loan since the lowest health was last reset.
    #[doc(hidden)]
    pub fn has_owed(&self) -> bool {
        self.lowest_health.min(self.health_after_write).is_finite()
    }

    #[doc(hidden)]
    pub fn forget_health(&mut self) {
        (self.lowest_health, self.health_after_write) = (f64::INFINITY, f64::INFINITY);
    }

    /// Keeps a debt that a protocol gave up on in the agent's books.
    pub fn write_off(&mut self, token: &Token, amount: U256) {
        match self.written_off.iter_mut().find(|(owed, _)| owed == token) {
            Some((_, owed)) => *owed = owed.saturating_add(amount),
            None => self.written_off.push((token.clone(), amount)),
        }
    }

    /// Ends `setup`: from here on the grant holds, and its caps count from the wallet as it is now.
    pub fn start_grant(&mut self, chain: &mut dyn View, shared: &SharedState) -> Result<(), ChainError> {
        let portfolio = self.portfolio(chain, shared)?;
        self.usage.start(&shared.catalog, &portfolio);
        Ok(())
    }

    /// Adds a row to `tool_calls`.
    pub fn record_call(&self, journal: &mut Journal, tool: &str, args: &Value, reply: &Reply) {
        journal.add_call(ToolCall {
            step: journal.step,
            seq: journal.next_seq(),
            agent: self.name.clone(),
            tool: tool.to_owned(),
            args: text_to_keep(args),
            status: reply.status,
            result: (!reply.result.is_null()).then(|| text_to_keep(&reply.result)),
            reason: reply.reason.clone(),
            via: (!self.via.is_empty()).then(|| self.via.join("/")),
        });
    }
}

/// A buffer that has grown may be twice as large as its text, so the text is copied out.
fn text_to_keep(value: &Value) -> String {
    serde_json::to_string(value).unwrap_or_default().as_str().to_owned()
}

fn reply_luck(agent: &str, seed: u64) -> Stream {
    stream(seed, &format!("replies/{agent}"))
}
