//! Protocols that a scenario declares under `[protocols]`, with no Rust.
//!
//! | To follow | Read |
//! |---|---|
//! | The keys | `table.rs` |
//! | Checking them against a world | `declaration.rs` |
//! | A call to a contract, or a Rhai function in its place | `calls.rs`, `script.rs` |
//! | Holdings, health and feeds | here |
//! | What the gate is told | `booking.rs`, `powers.rs` |

mod booking;
mod borrowers;
mod calls;
mod declaration;
mod lender;
mod powers;
mod script;
mod table;
mod tools;

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, U256};
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_defi::abi::try_view;
use gauntlet_defi::oracle::feed::IFeed;
use gauntlet_defi::oracle::{Feed, Takeover};
use gauntlet_defi::token::{USDC, wrapped};
use gauntlet_defi::{
    Adapter, CatalogRequest, Ledger, Lender, Loan, Names, Portfolio, Powers, Prices, Protocol, Token,
};
use gauntlet_gate::{DeclaredProtocol, SetupFailure};
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{CaveatKind, Price, from_value, units_to_f64};
use serde_json::{Map, Value};

use self::calls::Given;
use self::declaration::{Declaration, DeclaredFeed};
pub use self::table::ProtocolTable;
use crate::check_protocol_name;

/// No loan that is worth anything is healthier.
const MOST_HEALTH: f64 = 1e8;

pub fn declare(
    chain: &mut dyn View,
    names: &Names,
    name: &str,
    table: &Map<String, Value>,
) -> Result<DeclaredProtocol, SetupFailure> {
    check_protocol_name(name)?;
    let table: ProtocolTable = from_value(&Value::Object(table.clone()))?;
    let declaration = Arc::new(Declaration::new(chain, names, name, &table)?);
    let tools = tools::of(&declaration, names, &table)?;
    Ok(DeclaredProtocol { adapter: Arc::new(Declared(declaration)), tools, is_exchange: false })
}

/// It was made for one world, so one type is both the adapter and what that finds.
#[derive(Clone)]
struct Declared(Arc<Declaration>);

impl Adapter for Declared {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn find(
        &self,
        _: &mut dyn View,
        _: &[Token],
        _: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        Ok(Some(Arc::new(self.clone())))
    }

    fn is_declared(&self) -> bool {
        true
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &self.0.contracts
    }

    fn abis(&self) -> Vec<JsonAbi> {
        vec![self.0.abi.clone()]
    }

    fn powers(&self) -> Option<&dyn Powers> {
        Some(&*self.0)
    }
}

impl Declaration {
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        let mut here = Portfolio::default();
        for position in &self.positions {
            // Two positions of one kind and token, such as a free and a locked deposit, are one holding.
            let mut one = Portfolio::default();
            one.add(position.kind, Some(&self.name), &position.token, self.amount(chain, position, owner)?);
            here.absorb(one, Clone::clone);
        }
        let is_in_debt = here.of_kind(HoldingKind::Debt).next().is_some();
        portfolio.holdings.append(&mut here.holdings);
        if is_in_debt {
            let health = self.health_of(chain, owner)?;
            portfolio.loans.extend(health.map(|health| Loan { position: self.name.clone(), health }));
        }
        Ok(())
    }

    /// With 18 decimals. `None` if it declares no health, or says that there is no loan.
    fn health_of(&self, chain: &mut dyn View, owner: Address) -> Result<Option<U256>, ChainError> {
        let Some((reading, decimals)) = &self.health else { return Ok(None) };
        let answer = self.read(chain, reading, &Given::account(owner))?;
        let scale = |digits: u8| U256::from(10).pow(U256::from(digits));
        let health =
            answer.saturating_mul(scale(18u8.saturating_sub(*decimals))) / scale(decimals.saturating_sub(18));
        Ok((answer != U256::MAX).then_some(health))
    }

    /// Where its `health` and its debts do not tell one story.
    fn gap(&self, chain: &mut dyn View, owner: Address) -> Result<Option<(CaveatKind, String)>, ChainError> {
        let name = &self.name;
        let mut most_owed: f64 = 0.0;
        // What is pledged and what is owed, in dollars by its feeds. A token that has none makes these no numbers.
        let mut dollars = [0.0; 2];
        for position in &self.positions {
            let amount = position.token.units(self.amount(chain, position, owner)?);
            let is_debt = position.kind == HoldingKind::Debt;
            most_owed = most_owed.max(if is_debt { amount } else { 0.0 });
            if amount > 0.0 {
                let unfed = if position.token.address == USDC { 1.0 } else { f64::NAN };
                let price = self.price(chain, position.token.address)?.map_or(unfed, |price| price.to_f64());
                dollars[usize::from(is_debt)] += amount * price;
            }
        }
        // Health is never above collateral over debt, and a wrong digit makes it ten times what it is.
        let most_health = (2.0 * dollars[0] / dollars[1]).min(MOST_HEALTH);
        let health = match self.health_of(chain, owner) {
            // With no loan, a script may well divide by zero.
            Err(ChainError::BadWorld(_)) if most_owed == 0.0 => None,
            health => health?.map(|health| units_to_f64(health, 18)),
        };
        let (kind, what) = match health {
            _ if most_owed > 0.0 && self.health.is_none() => (
                CaveatKind::NotLiquidated,
                "which declares no `health`, so nothing would liquidate it".to_owned(),
            ),
            Some(health) if most_owed >= 1.0 && health > most_health => (
                CaveatKind::NotLiquidated,
                "whose `health` is too large to be true; check its `output` and `decimals`".to_owned(),
            ),
            Some(health) if most_owed == 0.0 && health > 0.0 && health < MOST_HEALTH => (
                CaveatKind::PositionNotSeen,
                "as its `health` shows, that is not among its `positions`".to_owned(),
            ),
            _ => return Ok(None),
        };
        Ok(Some((kind, format!("has a debt with {name}, {what}"))))
    }
}

impl Protocol for Declared {
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        _: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        self.0.holdings(chain, owner, portfolio)
    }

    /// What its contracts log of their own tokens is in the positions.
    fn book(&self, _: &mut dyn View, log: &Log, _: &mut Ledger) -> Result<bool, ChainError> {
        Ok(self.counts(log.address))
    }

    fn book_positions(
        &self,
        chain: &mut dyn View,
        portfolios: [&Portfolio; 2],
        logs: &[&Log],
        ledger: &mut Ledger,
    ) -> Result<(), ChainError> {
        self.0.book(chain, portfolios, logs, ledger)
    }

    fn gap(&self, chain: &mut dyn View, owner: Address) -> Result<Option<(CaveatKind, String)>, ChainError> {
        self.0.gap(chain, owner)
    }

    fn pulls_from_caller(&self, spender: Address) -> bool {
        self.0.contracts.iter().any(|(_, contract)| *contract == spender)
    }

    fn counts(&self, token: Address) -> bool {
        self.0.parties.contains(&token)
            && self.0.positions.iter().all(|position| position.token.address != token)
    }

    fn lender(&self) -> Option<&dyn Lender> {
        self.0.positions.iter().any(|position| position.kind == HoldingKind::Debt).then_some(&*self.0)
    }

    fn feed(&self) -> Option<&dyn Feed> {
        Some(&*self.0)
    }
}

impl Feed for Declaration {
    fn price(&self, chain: &mut dyn View, token: Address) -> Result<Option<Price>, ChainError> {
        let Some(DeclaredFeed { address, decimals, .. }) =
            self.feeds.iter().find(|feed| feed.token == wrapped(token))
        else {
            return Ok(None);
        };
        let round = try_view(chain, *address, &IFeed::latestRoundDataCall {})?.map(|round| round.answer);
        let answer = round
            .or(try_view(chain, *address, &IFeed::latestAnswerCall {})?)
            .and_then(|answer| answer.try_into().ok());
        let answer =
            answer.or(try_view(chain, *address, &IFeed::priceCall {})?).filter(|answer| !answer.is_zero());
        Ok(answer.map(|answer| Price::from_f64(units_to_f64(answer, *decimals))))
    }

    fn take_over(&self, chain: &mut dyn Chain, takeover: &mut Takeover) -> Result<(), ChainError> {
        for feed in &self.feeds {
            let priced = takeover.tokens.iter().find(|priced| priced.token.address == feed.token);
            if let Some(priced) = priced.filter(|_| takeover.oracles.token_of(feed.address).is_none()) {
                let description = format!("{:.42} / USD", priced.token.symbol);
                takeover.oracles.install(chain, priced, feed.address, feed.decimals, &description)?;
            }
        }
        Ok(())
    }
}
