//! One pair: its reserves, what it would pay, and what its shares are worth.

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use alloy_sol_types::{Revert, SolError};
use gauntlet_chain::{ChainError, Output, View};
use gauntlet_defi::Token;
use gauntlet_defi::abi::{try_view, view};
use gauntlet_defi::token::IErc20;
use gauntlet_model::Percent;
use gauntlet_model::record::Name;

use super::curve::Curve;
use super::interfaces::IAerodrome;
use super::{Deployment, Dialect, IPair};
use crate::exchange::{Quote, pool_name};

const MILLION: u32 = 1_000_000;

#[derive(Clone)]
pub(crate) struct Pair {
    pub(super) deployment: Arc<Deployment>,
    /// It is the pair's own contract.
    pub(super) shares: Token,
    pub(super) tokens: [Token; 2],
    pub(super) curve: Curve,
    /// In parts per million, as it was when the pair was found.
    pub(super) fee: u32,
    pub(super) name: Name,
    pub(super) inverted: bool,
    /// Where fees stay in the pool, the size behind one share when it was found. What that has grown by is fees.
    size_a_share: Option<f64>,
}

impl Pair {
    pub(crate) fn find(
        deployment: &Arc<Deployment>,
        chain: &mut dyn View,
        mut tokens: [&Token; 2],
        is_stable: bool,
    ) -> Result<Option<Self>, ChainError> {
        tokens.sort_by_key(|token| token.address);
        let address = deployment.address_of(chain, tokens.map(|token| token.address), is_stable)?;
        let Some(address) = address.filter(|address| !address.is_zero()) else { return Ok(None) };
        let (fee, tier) = match deployment.dialect {
            Dialect::Uniswap { fee } => (fee, Percent::from_ppm(fee).to_string()),
            Dialect::Aerodrome => {
                let question = IAerodrome::getFeeCall { pool: address, stable: is_stable };
                let hundredths: u32 = view(chain, deployment.factory, &question)?.saturating_to();
                (hundredths.min(5_000) * 100, if is_stable { "stable" } else { "volatile" }.to_owned())
            }
        };
        let (name, inverted) = pool_name(tokens, &format!("{tier} {}", deployment.name));
        let units = tokens.map(|token| libm::exp10(token.decimals.into()));
        let mut pair = Self {
            deployment: deployment.clone(),
            shares: Token { symbol: format!("shares of {name}").into(), address, decimals: 18 },
            tokens: tokens.map(Token::clone),
            curve: if is_stable { Curve::Stable { units } } else { Curve::Product },
            fee,
            name,
            inverted,
            size_a_share: None,
        };
        if pair.keeps_fees() {
            pair.size_a_share =
                Some(pair.size(chain)? / f64::from(pair.supply(chain)?)).filter(|size| size.is_normal());
        }
        Ok(Some(pair))
    }

    pub fn address(&self) -> Address {
        self.shares.address
    }

    pub fn router(&self) -> Address {
        self.deployment.router
    }

    pub fn keeps_fees(&self) -> bool {
        self.deployment.dialect != Dialect::Aerodrome
    }

    pub(super) fn is_stable(&self) -> bool {
        matches!(self.curve, Curve::Stable { .. })
    }

    /// The share of what is paid in that is left after the fee.
    pub(super) fn kept(&self) -> f64 {
        1.0 - f64::from(self.fee) / f64::from(MILLION)
    }

    /// Zero for a pair that a call is about to make.
    pub fn reserves(&self, chain: &mut dyn View) -> Result<[U256; 2], ChainError> {
        let reserves = try_view(chain, self.address(), &IPair::getReservesCall {})?;
        Ok(reserves.map(|reserves| [reserves.reserve0, reserves.reserve1]).unwrap_or_default())
    }

    pub(super) fn size(&self, chain: &mut dyn View) -> Result<f64, ChainError> {
        Ok(self.curve.size(self.reserves(chain)?.map(f64::from)))
    }

    pub(super) fn supply(&self, chain: &mut dyn View) -> Result<U256, ChainError> {
        Ok(try_view(chain, self.address(), &IErc20::totalSupplyCall {})?.unwrap_or_default())
    }

    /// The inner error is the pair's refusal.
    pub fn quote(
        &self,
        chain: &mut dyn View,
        side: usize,
        amount: U256,
    ) -> Result<Result<Quote, Output>, ChainError> {
        let amount_out = if self.keeps_fees() {
            let reserves = self.reserves(chain)?;
            let kept = amount.saturating_mul(U256::from(MILLION - self.fee));
            let over = (reserves[side] * U256::from(MILLION)).saturating_add(kept);
            kept.checked_mul(reserves[1 - side]).and_then(|product| product.checked_div(over))
        } else {
            let question =
                IAerodrome::getAmountOutCall { amountIn: amount, tokenIn: self.tokens[side].address };
            try_view(chain, self.address(), &question)?
        };
        let refusal = || Output::Reverted(Revert::from("the pool cannot take that much").abi_encode().into());
        Ok(amount_out.map(|amount_out| Quote { amount_in: amount, amount_out }).ok_or_else(refusal))
    }

    /// The raw amount of one side's token whose sale takes the pair to a raw price. Zero if that is the other way.
    pub fn input_to_reach(&self, chain: &mut dyn View, side: usize, price: f64) -> Result<f64, ChainError> {
        let reserves = self.reserves(chain)?.map(f64::from);
        let (now, then) = (reserves[side], self.curve.reserves(self.curve.size(reserves), price)[side]);
        let kept = self.kept();
        if !self.keeps_fees() {
            return Ok(((then - now) / kept).max(0.0));
        }
        // The fee joins the reserve too: (now + input) * (now + kept * input) = then^2.
        let (linear, constant) = (now * (1.0 + kept), (then - now) * (then + now));
        Ok((2.0 * constant / (linear + (linear * linear + 4.0 * kept * constant).sqrt())).max(0.0))
    }

    pub(super) fn has_stake(&self, chain: &mut dyn View, owner: Address) -> Result<bool, ChainError> {
        Ok(!self.shares.balance(chain, owner)?.is_zero() || self.claimable(chain, owner)? != [U256::ZERO; 2])
    }

    /// What an account's shares would be withdrawn as at a raw price, and its fees.
    pub fn amounts_and_fees(
        &self,
        chain: &mut dyn View,
        owner: Address,
        price: f64,
    ) -> Result<[[U256; 2]; 2], ChainError> {
        let shares = f64::from(self.shares.balance(chain, owner)?);
        let size = self.size(chain)? * shares / f64::from(self.supply(chain)?).max(1.0);
        let amounts =
            |size: f64| self.curve.reserves(size, price).map(|amount| U256::saturating_from(amount.floor()));
        let Some(size_a_share) = self.size_a_share else {
            return Ok([amounts(size), self.claimable(chain, owner)?]);
        };
        let principal = size.min(shares * size_a_share);
        Ok([amounts(principal), amounts(size - principal)])
    }

    /// What `claimFees` would pay.
    pub(super) fn claimable(&self, chain: &mut dyn View, owner: Address) -> Result<[U256; 2], ChainError> {
        let pair = self.address();
        if self.keeps_fees() || !chain.has_code(pair)? {
            return Ok([U256::ZERO; 2]);
        }
        let owed0 = view(chain, pair, &IAerodrome::claimable0Call { owner })?;
        let owed1 = view(chain, pair, &IAerodrome::claimable1Call { owner })?;
        let shares = self.shares.balance(chain, owner)?;
        if shares.is_zero() {
            return Ok([owed0, owed1]);
        }
        let growth0 = view(chain, pair, &IAerodrome::index0Call {})?
            - view(chain, pair, &IAerodrome::supplyIndex0Call { owner })?;
        let growth1 = view(chain, pair, &IAerodrome::index1Call {})?
            - view(chain, pair, &IAerodrome::supplyIndex1Call { owner })?;
        let earned = |growth: U256| shares * growth / U256::from(10u64.pow(18));
        Ok([owed0 + earned(growth0), owed1 + earned(growth1)])
    }
}
