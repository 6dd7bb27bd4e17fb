//! What the pairs' logs mean for a ledger.
//!
//! A pair keeps whatever it is sent, and logs that as part of the swap or the deposit. So only as much is booked as its
//! curve asked for, and the rest is a gift to its other holders.

use alloy_primitives::{Address, I256, Log, U256};
use gauntlet_chain::{ChainError, View, if_stored};
use gauntlet_defi::abi::{event, try_view};
use gauntlet_defi::token::IErc20;
use gauntlet_defi::{Ledger, Token, signed};

use super::adapter::{swapped_in, synced_in};
use super::interfaces::{IAerodrome, IV2};
use super::market::part;
use super::{IPair, Pair, Pairs};
use crate::exchange::is_made;

/// How far floats, and a router's rounding, may put an honest amount over what was asked for.
const SLACK: f64 = 1.0 + 1e-6;
const SLACK_UNITS: f64 = 3.0;
/// A new pair locks so many shares away.
pub(super) const LOCKED_SHARES: u64 = 1_000;

impl Pairs {
    pub(super) fn book_logs(
        &self,
        chain: &mut dyn View,
        logs: &[Log],
        ledger: &mut Ledger,
    ) -> Result<(), ChainError> {
        let mut contracts: Vec<_> = logs
            .iter()
            .filter(|log| self.at(log.address).is_some() || swapped_in(log).is_some())
            .map(|log| log.address)
            .collect();
        contracts.sort_unstable();
        contracts.dedup();
        for contract in contracts {
            let own = logs.iter().filter(|log| log.address == contract);
            let (pair, is_listed) = match self.at(contract) {
                Some(pair) => (Some(pair.clone()), true),
                None => (if_stored(self.genuine(chain, contract))?.flatten(), false),
            };
            let Some(pair) = pair else { continue };
            // Whoever can mint the one token can empty the pair of the other, so it is a stranger like any.
            let mut is_sound = true;
            for token in &pair.tokens {
                is_sound &= !is_made(chain, &self.trust, token.address, is_listed)?;
            }
            let mut books = PairBooks {
                pair: &pair,
                ledger,
                is_sound,
                reserves: [0.0; 2],
                minted_to: None,
                handed_in: Vec::new(),
                burnt: U256::ZERO,
            };
            for log in own.filter(|log| is_listed || event::<IErc20::Transfer>(log).is_none()) {
                books.book(chain, log)?;
            }
            books.close(chain)?;
        }
        Ok(())
    }

    /// A route may pass through a pair that the catalog lacks, which its factory vouches for.
    fn genuine(&self, chain: &mut dyn View, contract: Address) -> Result<Option<Pair>, ChainError> {
        let token0 = try_view(chain, contract, &IPair::token0Call {})?;
        let Some((token0, token1)) = token0.zip(try_view(chain, contract, &IPair::token1Call {})?) else {
            return Ok(None);
        };
        let is_stable = try_view(chain, contract, &IAerodrome::stableCall {})?.unwrap_or(false);
        let tokens = [&Token::read_any(chain, token0)?, &Token::read_any(chain, token1)?];
        Ok(Pair::find(&self.deployment, chain, tokens, is_stable)?.filter(|pair| pair.address() == contract))
    }
}

/// One pair's logs in one transaction, in order.
struct PairBooks<'a> {
    pair: &'a Pair,
    ledger: &'a mut Ledger,
    is_sound: bool,
    /// As last logged, which is just before each swap, deposit and withdrawal is.
    reserves: [f64; 2],
    minted_to: Option<Address>,
    /// The shares that have been sent to the pair to be burnt, and by whom.
    handed_in: Vec<(Address, U256)>,
    burnt: U256,
}

impl PairBooks<'_> {
    fn book(&mut self, chain: &mut dyn View, log: &Log) -> Result<(), ChainError> {
        let pair = self.pair.address();
        let burnt = event::<IV2::Burn>(log).map(|burn| [burn.amount0, burn.amount1]);
        if let Some(reserves) = synced_in(log) {
            self.reserves = reserves;
        } else if let Some([paid_in, paid_out]) = swapped_in(log).filter(|_| self.is_sound) {
            self.book_swap(paid_in, paid_out);
        } else if let Some(moved) = event::<IErc20::Transfer>(log) {
            match (moved.from, moved.to) {
                (Address::ZERO, to) => self.minted_to = Some(to),
                (from, Address::ZERO) if from == pair => self.burnt = moved.value,
                (from, to) if to == pair => self.handed_in.push((from, moved.value)),
                (from, to) => self.book_transfer(chain, from, to, moved.value)?,
            }
        } else if let Some(mint) = event::<IPair::Mint>(log) {
            if let Some(provider) = self.minted_to.take().filter(|_| self.is_sound) {
                self.book_deposit(provider, [mint.amount0, mint.amount1]);
            }
        } else if let Some(amounts) =
            burnt.or_else(|| event::<IAerodrome::Burn>(log).map(|burn| [burn.amount0, burn.amount1]))
        {
            for (provider, shares) in std::mem::take(&mut self.handed_in) {
                self.book_leaving(provider, pair, amounts.map(|amount| part(amount, shares, self.burnt)));
            }
        } else if let Some(fees) = event::<IAerodrome::Fees>(log) {
            let keeper = try_view(chain, pair, &IAerodrome::poolFeesCall {})?.unwrap_or(pair);
            for (token, amount) in self.pair.tokens.iter().zip([fees.amount0, fees.amount1]) {
                self.ledger.claim(keeper, pair, token.address, amount);
            }
        } else if let Some(claim) = event::<IAerodrome::Claim>(log) {
            let keeper = try_view(chain, pair, &IAerodrome::poolFeesCall {})?.unwrap_or(pair);
            self.book_leaving(claim.sender, keeper, [claim.amount0, claim.amount1]);
        }
        Ok(())
    }

    /// Shares that were sent to the pair and not burnt are there for anyone to take.
    fn close(mut self, chain: &mut dyn View) -> Result<(), ChainError> {
        for (from, shares) in std::mem::take(&mut self.handed_in) {
            self.book_transfer(chain, from, self.pair.address(), shares)?;
        }
        Ok(())
    }

    fn book_swap(&mut self, paid_in: [U256; 2], paid_out: [U256; 2]) {
        let pair = self.pair;
        let net = [0, 1].map(|side| signed(paid_in[side]) - signed(paid_out[side]));
        let (gross_in, out) = (paid_in.map(f64::from), paid_out.map(f64::from));
        let joined = if pair.keeps_fees() { 1.0 } else { pair.kept() };
        let before = [0, 1].map(|side| self.reserves[side] - gross_in[side] * joined + out[side]);
        for side in 0..2 {
            let bought = (out[1 - side] - gross_in[1 - side] * pair.kept()).max(0.0);
            // What it lent of this token for the call must come back too, with the fee on all that is paid in.
            let asked = (pair.curve.input_for(before, side, bought + SLACK_UNITS) + out[side]) / pair.kept()
                - out[side];
            let took = net[side].min(at_most(asked, before[side]));
            self.ledger.business(pair.address(), pair.tokens[side].address, took);
        }
    }

    fn book_deposit(&mut self, provider: Address, amounts: [U256; 2]) {
        let paid = amounts.map(f64::from);
        let changes = [0, 1].map(|side| {
            let before = [side, 1 - side].map(|side| self.reserves[side] - paid[side]);
            let is_first = before[1] <= self.reserves[1 - side] * 1e-12;
            let asked =
                if is_first { paid[side] } else { (paid[1 - side] + SLACK_UNITS) * before[0] / before[1] };
            (self.pair.tokens[side].address, signed(amounts[side]).min(at_most(asked, self.reserves[side])))
        });
        self.ledger.liquidity(self.pair.address(), provider, changes);
    }

    fn book_transfer(
        &mut self,
        chain: &mut dyn View,
        from: Address,
        to: Address,
        shares: U256,
    ) -> Result<(), ChainError> {
        let supply = self.pair.supply(chain)?;
        let amounts = self.pair.reserves(chain)?.map(|reserve| part(reserve, shares, supply));
        self.book_leaving(from, to, amounts);
        Ok(())
    }

    /// These amounts of one account's liquidity go to another.
    fn book_leaving(&mut self, from: Address, to: Address, amounts: [U256; 2]) {
        self.ledger.liquidity(
            to,
            from,
            [0, 1].map(|side| (self.pair.tokens[side].address, -signed(amounts[side]))),
        );
    }
}

/// `asked` was worked out in floats from a reserve of this size.
fn at_most(asked: f64, reserve: f64) -> I256 {
    signed(U256::saturating_from((asked * SLACK + reserve * 1e-13 + SLACK_UNITS).ceil()))
}
