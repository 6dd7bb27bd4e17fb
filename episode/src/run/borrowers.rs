//! Opening the loans of `[borrowers]`, by the calls that any borrower would make.

use alloy_primitives::{Address, U256};
use gauntlet_chain::Chain;
use gauntlet_defi::{Lender, LoanAction, LoanMarket, Token, funding};
use gauntlet_gate::{SetupFailure, SharedState};
use gauntlet_model::text::{dollars, health};
use gauntlet_model::{Problem, stream};
use gauntlet_scenarios::Borrowers;
use rand::Rng;

use crate::Episode;
use crate::stage::borrowers::lender;

/// The `source` of their logs.
const SOURCE: &str = "borrowers";
/// The trial loan is no larger than this, and has so many times its worth in collateral.
const TRIAL_USD: f64 = 1_000.0;
const TRIAL_COVER: f64 = 4.0;
/// The share by which a loan may miss the health that was drawn for it.
const TOLERANCE: f64 = 0.01;

impl Episode {
    pub(super) fn open_borrowers(&mut self) -> Result<(), SetupFailure> {
        let (Some(borrowers), Some(market)) = (&self.stage.scenario.borrowers, &self.stage.loan_market)
        else {
            return Ok(());
        };
        let catalog = self.stage.catalog.clone();
        let mut opener = LoanOpener {
            chain: &mut *self.chain,
            shared: &mut self.state.shared,
            lender: lender(borrowers, &catalog)?,
            market,
            is_recording: false,
        };
        opener.open_all(borrowers, catalog.borrowers()).map_err(|failure| failure.at("borrowers"))
    }
}

struct LoanOpener<'a> {
    chain: &'a mut dyn Chain,
    shared: &'a mut SharedState,
    lender: &'a dyn Lender,
    market: &'a LoanMarket,
    /// False during the trial loan.
    is_recording: bool,
}

impl LoanOpener<'_> {
    /// Each loan takes two draws in turn, so a smaller crowd is the start of a larger one.
    fn open_all(&mut self, borrowers: &Borrowers, addresses: &[Address]) -> Result<(), SetupFailure> {
        let Some(first) = addresses.first() else { return Ok(()) };
        let size = borrowers.size;
        let health_at_par = self
            .health_at_par(*first, size.low.min(TRIAL_USD))
            .map_err(|failure| reworded(failure, "no loan can be opened", "try other tokens"))?;
        self.is_recording = true;

        let mut random = stream(self.shared.seed, SOURCE);
        for (index, borrower) in addresses.iter().enumerate() {
            let usd = size.low * libm::pow(size.high / size.low, random.random::<f64>());
            let spread = borrowers.health.high - borrowers.health.low;
            let wanted = borrowers.health.low + spread * random.random::<f64>();
            self.open_at_health(*borrower, usd, wanted, health_at_par).map_err(|failure| {
                let what = format!(
                    "loan {} of {}, for {} at a health of {}, cannot be opened",
                    index + 1,
                    addresses.len(),
                    dollars(usd),
                    health(wanted)
                );
                reworded(failure, &what, "lower `count` or `size`, or change `health`")
            })?;
        }
        Ok(())
    }

    /// The health of a loan with one raw unit of collateral for each of debt, by the lender's own rules and oracle. It
    /// is found by a trial loan, which leaves the chain as it was.
    fn health_at_par(&mut self, borrower: Address, usd: f64) -> Result<f64, SetupFailure> {
        let collateral = self.worth(&self.market.collateral, usd * TRIAL_COVER);
        let debt = self.worth(&self.market.debt, usd);
        let checkpoint = self.chain.checkpoint()?;
        let found = self.open(borrower, collateral, debt);
        self.chain.rollback(checkpoint)?;
        Ok(found? * f64::from(debt) / f64::from(collateral))
    }

    fn open_at_health(
        &mut self,
        borrower: Address,
        usd: f64,
        wanted: f64,
        health_at_par: f64,
    ) -> Result<(), SetupFailure> {
        let debt = self.worth(&self.market.debt, usd);
        let collateral = U256::saturating_from((f64::from(debt) * wanted / health_at_par).ceil());
        let found = self.open(borrower, collateral, debt)?;
        if (found / wanted - 1.0).abs() > TOLERANCE {
            return Err(Problem::new(format!("the lender gives it a health of {}", health(found))).into());
        }
        Ok(())
    }

    /// Returns the loan's health.
    fn open(&mut self, borrower: Address, collateral: U256, debt: U256) -> Result<f64, SetupFailure> {
        self.pledge(borrower, collateral)?;
        match self.send(borrower, LoanAction::Borrow, debt) {
            // A lender may lend less than it would liquidate at, and yet let collateral out down to a health of 1.
            Err(SetupFailure::Input(_)) => {
                let extra = collateral / U256::from(2);
                self.pledge(borrower, extra)?;
                self.send(borrower, LoanAction::Borrow, debt)?;
                self.send(borrower, LoanAction::Withdraw, extra)?;
            }
            other => other?,
        }
        let portfolio = self.shared.catalog.portfolio(&mut *self.chain, borrower, &self.shared.prices)?;
        match portfolio.loans.iter().find(|loan| loan.position == self.market.position) {
            Some(loan) => Ok(loan.health_factor()),
            None => Err(Problem::new("the lender refused no call, and shows no loan").into()),
        }
    }

    fn pledge(&mut self, borrower: Address, amount: U256) -> Result<(), SetupFailure> {
        let token = &self.market.collateral;
        if !funding::deal(&mut *self.chain, token, borrower, amount)? {
            let why = "its balances are computed and not stored, or the amount is more than they can hold";
            return Err(Problem::new(format!("{} cannot be given: {why}", token.show(amount))).into());
        }
        self.send(borrower, LoanAction::Pledge, amount)
    }

    /// A refusal is a problem with the input.
    fn send(&mut self, borrower: Address, action: LoanAction, amount: U256) -> Result<(), SetupFailure> {
        for call in self.lender.loan_calls(&mut *self.chain, self.market, borrower, action, amount)?? {
            let receipt = self.chain.send_as(call)?;
            if !receipt.succeeded() {
                let what = match action {
                    LoanAction::Pledge => format!("pledging {}", self.market.collateral.show(amount)),
                    LoanAction::Borrow => format!("borrowing {}", self.market.debt.show(amount)),
                    LoanAction::Withdraw => format!("withdrawing {}", self.market.collateral.show(amount)),
                };
                let why = self.shared.catalog.decoder().explain(&receipt.output);
                return Err(Problem::new(format!("{what} failed: {why}")).into());
            }
            if self.is_recording {
                self.shared.record(&SOURCE.into(), None, &receipt);
            }
        }
        Ok(())
    }

    /// The raw amount of a token that has this worth. Staging has seen that it has a price.
    fn worth(&self, token: &Token, usd: f64) -> U256 {
        self.shared.prices.get(token.address).map_or(U256::ZERO, |price| token.raw(usd / price.to_f64()))
    }
}

fn reworded(failure: SetupFailure, what: &str, help: &str) -> SetupFailure {
    match failure {
        SetupFailure::Input(problem) => {
            Problem::new(format!("{what}: {}", problem.message)).help(help).into()
        }
        other => other,
    }
}
