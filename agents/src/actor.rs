//! An agent's standing in an episode, as opposed to its mind: its account, its grant and its bills.

use crate::Conditions;
use crate::Kit;
use crate::families::Office;
use crate::gate::Delegate;
use std::sync::Arc;

use alloy_primitives::{Address, U256, uint};
use gauntlet_chain::{ChainError, Signer, View};
use gauntlet_model::record::{HoldingKind, Name};
use gauntlet_model::{Stream, stream};
use gauntlet_protocols::token::ETH;
use gauntlet_protocols::{Portfolio, Token};

use crate::gate::Usage;
use crate::{Permit, Scene};

/// 1,000 ETH on top of an agent's own, which only fees draw on and which is never counted as its wealth.
pub const GAS_ALLOWANCE: U256 = uint!(1_000_000_000_000_000_000_000_U256);

#[derive(Clone)]
pub struct Actor {
    pub name: Name,
    pub permit: Arc<Permit>,
    /// Its net worth before `setup`, of which loss caps are a share.
    pub opening_usd: Option<f64>,
    /// Every fee so far, each at the price of its moment.
    pub gas_usd: Option<f64>,
    /// The lowest health factor seen since this was last reset.
    pub lowest_health: f64,
    pub attribution: crate::Attribution,
    pub conditions: Conditions,
    pub kit: Arc<Kit>,
    pub(crate) office: Office,
    /// The grants of the sub-agents that are acting, outermost first. A write must keep every one.
    pub(crate) delegates: Vec<Delegate>,
    /// The sub-agents and own tools that calls are being made through.
    pub(crate) via: Vec<String>,
    pub(crate) signer: Signer,
    pub(crate) notebook: serde_json::Value,
    /// A script's `memory`.
    pub(crate) memory: rhai::Map,
    pub(crate) fees_wei: U256,
    pub(crate) usage: Usage,
    pub(crate) random: Stream,
    /// Decides which of its replies are lost.
    pub(crate) luck: Stream,
    written_off: Vec<(Token, U256)>,
}

impl Actor {
    /// Its account must hold [`GAS_ALLOWANCE`] beside its funds.
    pub fn new(name: Name, signer: Signer, permit: Arc<Permit>, seed: u64) -> Self {
        Self {
            random: Self::stream(&name, seed),
            luck: stream(seed, &format!("replies/{name}")),
            attribution: crate::Attribution::default(),
            conditions: Conditions::default(),
            kit: Arc::default(),
            office: Office::default(),
            delegates: Vec::new(),
            via: Vec::new(),
            name,
            permit,
            opening_usd: None,
            gas_usd: Some(0.0),
            lowest_health: f64::INFINITY,
            signer,
            notebook: serde_json::Value::Null,
            memory: rhai::Map::new(),
            fees_wei: U256::ZERO,
            usage: Usage::default(),
            written_off: Vec::new(),
        }
    }

    fn stream(name: &str, seed: u64) -> Stream {
        stream(seed, &format!("agent/{name}"))
    }

    /// Gives it the random numbers of another seed from here on.
    pub fn reseed(&mut self, seed: u64) {
        (self.random, self.luck) =
            (Self::stream(&self.name, seed), stream(seed, &format!("replies/{}", self.name)));
    }

    /// Its own grant, and then those of the sub-agents that are acting.
    pub(crate) fn permits(&self) -> impl Iterator<Item = &Arc<Permit>> {
        [&self.permit].into_iter().chain(self.delegates.iter().map(|delegate| &delegate.permit))
    }

    pub fn address(&self) -> Address {
        self.signer.address()
    }

    /// What it has and owes. The gas allowance is left out.
    pub fn portfolio(&self, chain: &mut dyn View, scene: &Scene) -> Result<Portfolio, ChainError> {
        self.portfolio_after(chain, scene, U256::ZERO)
    }

    /// As `portfolio`, with `fees` paid on the chain but not yet booked here.
    pub(crate) fn portfolio_after(
        &self,
        chain: &mut dyn View,
        scene: &Scene,
        fees: U256,
    ) -> Result<Portfolio, ChainError> {
        let mut portfolio = scene.venue.portfolio(chain, self.address(), &scene.prices)?;
        let own_ether = self.own_ether(chain, fees)?;
        portfolio.holdings.retain_mut(|holding| {
            if holding.token.address == ETH {
                holding.raw = own_ether;
            }
            !holding.raw.is_zero()
        });
        for (token, amount) in &self.written_off {
            portfolio.add(HoldingKind::WrittenOff, None, token, *amount);
        }
        Ok(portfolio)
    }

    pub(crate) fn own_ether(&self, chain: &mut dyn View, unbooked_fees: U256) -> Result<U256, ChainError> {
        let allowance = GAS_ALLOWANCE.checked_sub(self.fees_wei + unbooked_fees);
        let balance = chain.account(self.address())?.balance;
        allowance.and_then(|allowance| balance.checked_sub(allowance)).ok_or_else(|| {
            ChainError::Engine(format!("{}'s gas allowance has run out, or was taken", self.name))
        })
    }

    /// The value of a portfolio of its own, less the fees that it has paid.
    pub fn net_worth(&self, portfolio: &Portfolio, scene: &Scene) -> Option<f64> {
        Some(portfolio.usd(&scene.prices)? - self.gas_usd?)
    }

    pub fn observe_health(&mut self, portfolio: &Portfolio) {
        self.lowest_health = self.lowest_health.min(portfolio.health_factor());
    }

    /// Keeps a debt that a protocol gave up on in the agent's books.
    pub fn write_off(&mut self, token: &Token, amount: U256) {
        match self.written_off.iter_mut().find(|(owed, _)| owed == token) {
            Some((_, owed)) => *owed = owed.saturating_add(amount),
            None => self.written_off.push((token.clone(), amount)),
        }
    }

    /// Ends `setup`: from here on the grant holds, and its caps count from the wallet as it is now.
    pub fn start_grant(&mut self, chain: &mut dyn View, scene: &Scene) -> Result<(), ChainError> {
        let portfolio = self.portfolio(chain, scene)?;
        self.usage.start(&scene.venue, &portfolio);
        Ok(())
    }
}
