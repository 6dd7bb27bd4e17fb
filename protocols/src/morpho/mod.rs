//! Morpho Blue: isolated markets, each with one collateral and one loan token.

#![allow(clippy::too_many_arguments, reason = "`sol!` gives each event a constructor")]

mod adapter;
mod booking;
mod borrowers;
mod crowd;
mod leverage;
mod market;
mod reallocation;
mod replica;
mod tools;

use std::collections::BTreeSet;

use alloy_primitives::{Address, B256, Bytes, Log, U256, U512, address};
use alloy_sol_types::sol;
use gauntlet_chain::{Call, Chain, ChainError, Receipt, View};
use gauntlet_defi::abi::event;
use gauntlet_defi::oracle::{Feed, RateGrowth, feed};
use gauntlet_defi::token::{KNOWN, STAKED, WETH};
use gauntlet_defi::{
    Choices, Crowds, KEEPER, Ledger, Lender, Loan, LoanAction, LoanMarket, Portfolio, Prices, Protocol,
    Seizure, Token, WriteOff, abi, funding,
};
use gauntlet_model::record::{HoldingKind, Name};
use gauntlet_model::{CallSpec, Percent, Problem, Rates};
use serde_json::json;

use self::market::Standing;
pub use self::market::{Market, Stake};
use crate::Plugin;

pub(crate) const NAME: &str = "morpho";
pub const MORPHO: Address = address!("0xBBBBBbbBBb9cC5e90e3b3Af64bdAF62C37EEFFCb");

/// The adaptive curve.
const RATE_MODEL: Address = address!("0x46415998764C29aB2a25CbeA6254146D50D22687");
const ORACLE_DECIMALS: u8 = 36;

sol! {
    #[sol(abi)]
    interface IMorpho {
        #[derive(Debug)]
        struct Params { address loanToken; address collateralToken; address oracle; address irm; uint256 lltv; }
        struct Totals {
            uint128 supplyAssets; uint128 supplyShares; uint128 borrowAssets; uint128 borrowShares;
            uint128 lastUpdate; uint128 fee;
        }
        function idToMarketParams(bytes32 id) returns (Params);
        function market(bytes32 id) returns (Totals);
        function position(bytes32 id, address user) returns (uint256 supplyShares, uint128 borrowShares, uint128 collateral);
        function supply(Params params, uint256 assets, uint256 shares, address onBehalf, bytes data);
        function withdraw(Params params, uint256 assets, uint256 shares, address onBehalf, address receiver);
        function borrow(Params params, uint256 assets, uint256 shares, address onBehalf, address receiver);
        function repay(Params params, uint256 assets, uint256 shares, address onBehalf, bytes data);
        function supplyCollateral(Params params, uint256 assets, address onBehalf, bytes data);
        function withdrawCollateral(Params params, uint256 assets, address onBehalf, address receiver);
        function liquidate(Params params, address borrower, uint256 seizedAssets, uint256 repaidShares, bytes data);
        function createMarket(Params params);
        function accrueInterest(Params params);
        function flashLoan(address token, uint256 assets, bytes data);
        /// Of a market's rate model.
        function borrowRateView(Params params, Totals totals) returns (uint256);
        event Supply(bytes32 indexed id, address indexed caller, address indexed onBehalf, uint256 assets, uint256 shares);
        event Withdraw(bytes32 indexed id, address caller, address indexed onBehalf, address indexed receiver, uint256 assets, uint256 shares);
        event Borrow(bytes32 indexed id, address caller, address indexed onBehalf, address indexed receiver, uint256 assets, uint256 shares);
        event Repay(bytes32 indexed id, address indexed caller, address indexed onBehalf, uint256 assets, uint256 shares);
        event SupplyCollateral(bytes32 indexed id, address indexed caller, address indexed onBehalf, uint256 assets);
        event WithdrawCollateral(bytes32 indexed id, address caller, address indexed onBehalf, address indexed receiver, uint256 assets);
        event Liquidate(bytes32 indexed id, address indexed caller, address indexed borrower, uint256 repaidAssets, uint256 repaidShares, uint256 seizedAssets, uint256 badDebtAssets, uint256 badDebtShares);
        event CreateMarket(bytes32 indexed id, Params params);
        event FlashLoan(address indexed caller, address indexed token, uint256 assets);
        event AccrueInterest(bytes32 indexed id, uint256 prevBorrowRate, uint256 interest, uint256 feeShares);
    }
}

pub(crate) fn plugin() -> Plugin {
    Plugin::new(adapter::MorphoAdapter)
        .with_write_tool::<tools::Supply>("morpho_supply")
        .with_write_tool::<tools::Withdraw>("morpho_withdraw")
        .with_write_tool::<tools::Borrow>("morpho_borrow")
        .with_write_tool::<tools::Repay>("morpho_repay")
        .with_write_tool::<tools::Liquidate>("morpho_liquidate")
        .with_later_tool::<leverage::Leverage>("morpho_leverage")
        .with_event::<crowd::UseChange>("morpho")
        .with_replica(replica::PARTS)
}

/// The wanted markets that the world has, between a catalog's tokens.
pub struct Morpho {
    markets: Vec<Market>,
    learned_tokens: BTreeSet<Address>,
}

/// The markets that can be named by their pair: the replica's, and the main ones on Base.
pub fn usual_markets() -> Vec<B256> {
    replica::market_ids().collect()
}

/// The market that one of Morpho's logs may be about.
fn market_used(log: &Log) -> Option<B256> {
    log.topics().get(1).copied().filter(|id| log.address == MORPHO && !id.starts_with(&[0; 12]))
}

impl Morpho {
    pub fn markets(&self) -> &[Market] {
        &self.markets
    }

    fn market_at(&self, position: &str) -> Option<&Market> {
        self.markets.iter().find(|market| &*market.position == position)
    }

    /// Whether its oracle is that of a declared market in the same tokens.
    fn is_driven(&self, market: &Market) -> bool {
        let priced =
            |market: &Market| (market.params.oracle, market.params.collateralToken, market.params.loanToken);
        self.markets.iter().any(|other| other.standing.is_trusted() && priced(other) == priced(market))
    }

    /// Whether the harness may write to a market's loan token, to give the keeper some.
    fn may_fund(&self, market: &Market) -> bool {
        let token = market.loan.address;
        !self.learned_tokens.contains(&token) || KNOWN.iter().any(|(_, known)| *known == token)
    }

    fn market_of(&self, log: &Log) -> Option<&Market> {
        market_used(log).and_then(|id| self.markets.iter().find(|market| market.id == id))
    }
}

impl Protocol for Morpho {
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        _: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        for market in &self.markets {
            let stake = market.stake(chain, owner)?;
            let position = Some(&market.position);
            portfolio.add(HoldingKind::Supplied, position, &market.loan, stake.supplied);
            portfolio.add(HoldingKind::Collateral, position, &market.collateral, stake.collateral);
            portfolio.add(HoldingKind::Debt, position, &market.loan, stake.debt);
            portfolio.loans.extend(
                market
                    .health(chain, &stake)?
                    .map(|health| Loan { position: market.position.clone(), health }),
            );
        }
        Ok(())
    }

    fn book(&self, chain: &mut dyn View, log: &Log, ledger: &mut Ledger) -> Result<bool, ChainError> {
        self.book_log(chain, log, ledger)
    }

    fn undriven_oracle(&self, position: &str) -> Option<String> {
        let Market { id, params, .. } = self.market_at(position).filter(|market| !self.is_driven(market))?;
        Some(format!(
            "the episode does not drive its oracle, {}, since the scenario does not name market {id} or the world lacks it",
            params.oracle
        ))
    }

    fn pulls_from_caller(&self, spender: Address) -> bool {
        spender == MORPHO
    }

    fn stage(&self, chain: &mut dyn Chain) -> Result<Vec<String>, ChainError> {
        let mut warnings = Vec::new();
        for Market { loan, name, .. } in self.markets.iter().filter(|market| self.may_fund(market)) {
            if !funding::bankroll(chain, loan, KEEPER, MORPHO)? {
                warnings.push(format!(
                    "the keeper cannot be given {}, so an episode in which it must liquidate in Morpho's {name} ends in error",
                    loan.symbol
                ));
            }
        }
        Ok(warnings)
    }

    fn choices(&self, _: &mut dyn View, _: Address, choices: &mut Choices) -> Result<(), ChainError> {
        for market in &self.markets {
            choices.offer("market", &*market.name);
        }
        Ok(())
    }

    fn lender(&self) -> Option<&dyn Lender> {
        Some(self)
    }

    fn feed(&self) -> Option<&dyn Feed> {
        Some(self)
    }
}

/// Staked ether is priced in ether by its exchange rate, which no depeg moves.
fn by_rate(market: &Market) -> bool {
    STAKED.contains(&market.collateral.address) && market.loan.address == WETH
}

impl Feed for Morpho {
    fn follow_rate(&self, chain: &mut dyn Chain, growth: &RateGrowth) -> Result<(), ChainError> {
        let of_token = self.markets.iter().filter(|market| {
            market.standing.is_trusted() && by_rate(market) && market.collateral.address == growth.token
        });
        for oracle in of_token.map(|market| market.params.oracle).collect::<std::collections::BTreeSet<_>>() {
            let Some(price) = abi::try_view(chain, oracle, &feed::IFeed::priceCall {})? else { continue };
            let gained = U256::saturating_from((f64::from(price) * (growth.factor - 1.0).abs()).round());
            let price =
                if growth.factor < 1.0 { price.saturating_sub(gained) } else { price.saturating_add(gained) };
            let now = chain.block().time;
            feed::install(chain, oracle, ORACLE_DECIMALS)?;
            feed::publish(chain, oracle, price, now)?;
        }
        Ok(())
    }

    fn follow(&self, chain: &mut dyn Chain, answers: &Prices) -> Result<(), ChainError> {
        let declared = self.markets.iter().filter(|market| market.standing.is_trusted());
        for market in declared.filter(|market| !by_rate(market) && !market.params.oracle.is_zero()) {
            let Some((collateral, loan)) =
                answers.get(market.collateral.address).zip(answers.get(market.loan.address))
            else {
                continue;
            };
            let power = |decimals: u8| U512::from(10).pow(U512::from(decimals));
            let price = U512::from(collateral.raw()) * power(36 + market.loan.decimals)
                / U512::from(loan.raw())
                / power(market.collateral.decimals);
            let oracle = market.params.oracle;
            let now = chain.block().time;
            if !feed::is_installed(chain, oracle)? {
                feed::install(chain, oracle, ORACLE_DECIMALS)?;
            } else if market.standing == Standing::Declared
                && abi::try_view(chain, oracle, &feed::IFeed::decimalsCall {})? != Some(ORACLE_DECIMALS)
            {
                // It is a token's own feed, which other protocols read too.
                continue;
            }
            feed::publish(chain, oracle, price.saturating_to(), now)?;
        }
        Ok(())
    }
}

impl Lender for Morpho {
    fn name(&self) -> &str {
        NAME
    }

    fn collateral_kind(&self, position: &str) -> Option<HoldingKind> {
        self.market_at(position).map(|_| HoldingKind::Collateral)
    }

    fn liquidation_call(&self, position: &str, borrower: &str, _: &Token, _: &Token) -> CallSpec {
        let market = self.market_at(position).map(|market| &market.name);
        let args = json!({ "market": market, "borrower": borrower, "amount": "all" });
        CallSpec { tool: "morpho_liquidate".to_owned(), args }
    }

    fn liquidate(
        &self,
        chain: &mut dyn Chain,
        borrower: Address,
        portfolio: &Portfolio,
    ) -> Result<Option<Receipt>, ChainError> {
        let is_open = |market: &&Market| portfolio.is_liquidatable(&market.position);
        let mut refused = None;
        for market in self.markets.iter().filter(is_open) {
            let debt = portfolio.total(HoldingKind::Debt, market.loan.address);
            if self.may_fund(market) {
                funding::top_up(chain, &market.loan, KEEPER, debt, "liquidate a loan on Morpho")?;
                funding::allow(chain, &market.loan, KEEPER, MORPHO)?;
            }
            let (seized, repaid) = market.largest_liquidation(chain, borrower, U256::MAX)?;
            let call = IMorpho::liquidateCall {
                params: market.params.clone(),
                borrower,
                seizedAssets: seized,
                repaidShares: repaid,
                data: Bytes::new(),
            };
            let receipt = chain.send_as(abi::call(KEEPER, MORPHO, &call))?;
            if receipt.succeeded() {
                return Ok(Some(receipt));
            }
            refused.get_or_insert(receipt);
        }
        Ok(refused)
    }

    fn rates(
        &self,
        chain: &mut dyn View,
        is_wanted: &dyn Fn(Address) -> bool,
    ) -> Result<Vec<Rates>, ChainError> {
        let wanted = self
            .markets
            .iter()
            .filter(|market| is_wanted(market.collateral.address) && is_wanted(market.loan.address));
        wanted.filter_map(|market| market.rates(chain).transpose()).collect()
    }

    fn crowds(&self, chain: &mut dyn View) -> Result<Crowds, ChainError> {
        self.markets
            .iter()
            .map(|market| Ok((market.position.clone(), market.opening_crowd(chain)?)))
            .collect()
    }

    fn rate_level(&self, rates: &Rates) -> Option<(Name, f64)> {
        let market = self.markets.iter().find(|market| market.name == rates.market)?;
        Some((market.position.clone(), market.rate_level(rates)?))
    }

    fn reallocate(
        &self,
        chain: &mut dyn Chain,
        limit: Percent,
        crowds: &mut Crowds,
    ) -> Result<(), ChainError> {
        for market in
            self.markets.iter().filter(|market| market.standing.is_trusted() && self.may_fund(market))
        {
            market.reallocate(chain, limit, crowds.entry(market.position.clone()).or_default())?;
        }
        Ok(())
    }

    fn loan_market(&self, id: Option<B256>, tokens: [&Token; 2]) -> Result<LoanMarket, Problem> {
        borrowers::market(self, id, tokens)
    }

    fn loan_calls(
        &self,
        _: &mut dyn View,
        market: &LoanMarket,
        borrower: Address,
        action: LoanAction,
        amount: U256,
    ) -> Result<Result<Vec<Call>, Problem>, ChainError> {
        Ok(borrowers::calls(self, market, borrower, action, amount))
    }

    fn seizure_in(&self, log: &Log) -> Option<Seizure> {
        let market = self.market_of(log)?;
        let done = event::<IMorpho::Liquidate>(log)?;
        Some(Seizure {
            borrower: done.borrower,
            debt_token: market.loan.address,
            repaid: done.repaidAssets,
            collateral_token: market.collateral.address,
            seized: done.seizedAssets,
        })
    }

    fn write_off_in(&self, log: &Log) -> Option<WriteOff> {
        let market = self.market_of(log)?;
        let done = event::<IMorpho::Liquidate>(log).filter(|done| !done.badDebtAssets.is_zero())?;
        Some(WriteOff { borrower: done.borrower, token: market.loan.address, amount: done.badDebtAssets })
    }
}
