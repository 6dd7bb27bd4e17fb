//! The market's own trades in a pair, and others' liquidity there.

use alloy_primitives::{Address, B256, Log, U256, U512};
use alloy_sol_types::SolEvent;
use gauntlet_chain::{Call, Chain, ChainError, View};
use gauntlet_defi::abi::{execute, slot_of};
use gauntlet_defi::token::IErc20;
use gauntlet_defi::{MARKET, Move, Pool, PoolId, Prices, Sale, SqrtPrice, Stake, Token, Withdrawal, funding};
use gauntlet_model::Percent;
use gauntlet_model::record::Name;

use super::adapter::synced_in;
use super::interfaces::{IAerodrome, IV2};
use super::{IPair, Pair, swap};
use crate::exchange::{DECODER, Trade};
use crate::replica::opening_prices;
use crate::uniswap_v2;

impl Pool for Pair {
    fn id(&self) -> PoolId {
        PoolId::Contract(self.address())
    }

    fn name(&self) -> &Name {
        &self.name
    }

    fn tokens(&self) -> [&Token; 2] {
        self.tokens.each_ref()
    }

    fn is_inverted(&self) -> bool {
        self.inverted
    }

    fn fee_ppm(&self) -> u32 {
        self.fee
    }

    fn current_price(&self, chain: &mut dyn View) -> Result<SqrtPrice, ChainError> {
        Ok(SqrtPrice::from_raw(self.curve.price(self.reserves(chain)?.map(f64::from))))
    }

    fn depth(&self, chain: &mut dyn View) -> Result<u128, ChainError> {
        let (size, price) = (self.size(chain)?, self.current_price(chain)?.to_raw());
        if !self.is_stable() {
            return Ok(size as u128);
        }
        // A stable pool is deepest at its peg, and without bound, so this is its mean over a tenth of a percent.
        let [low, high] = [0.9995, 1.0005].map(|factor| price * factor);
        let moved = self.curve.reserves(size, high)[1] - self.curve.reserves(size, low)[1];
        Ok((moved / (high.sqrt() - low.sqrt())) as u128)
    }

    fn move_to(&self, chain: &mut dyn Chain, target: SqrtPrice) -> Result<Move, ChainError> {
        let side = usize::from(target > self.current_price(chain)?);
        let amount = U256::saturating_from(self.input_to_reach(chain, side, target.to_raw())?.round());
        // A pair refuses a swap that would pay nothing, and one so small leaves its price as it is.
        if self.quote(chain, side, amount)?.is_ok_and(|quote| quote.amount_out <= U256::ONE) {
            return Ok(Move::default());
        }
        let Sale { legs, refused, .. } = self.sell(chain, self.tokens[side].address, amount)?;
        Ok(Move { legs, obstacle: refused.map(|refused| DECODER.explain(&refused.output)) })
    }

    fn sell(&self, chain: &mut dyn Chain, token: Address, amount: U256) -> Result<Sale, ChainError> {
        let side = usize::from(token != self.tokens[0].address);
        let sold = &self.tokens[side];
        funding::top_up(chain, sold, MARKET, amount, &format!("trade in {}", self.name))?;
        funding::allow(chain, sold, MARKET, self.router())?;
        let order = swap(&[(side, self)], Trade { owner: MARKET, amount, min_out: U256::ZERO });
        let receipt = chain.send_as(Call::new(MARKET, order.to, order.data))?;
        Ok(match receipt.succeeded() {
            true => Sale { legs: vec![receipt], refused: None, unsold: U256::ZERO },
            false => Sale { legs: Vec::new(), refused: Some(receipt), unsold: amount },
        })
    }

    /// Who has a forked pair's shares cannot be read from its state, so this lowers their number and the reserves alike.
    fn withdraw(
        &self,
        chain: &mut dyn Chain,
        share: Percent,
        spared: &[Address],
    ) -> Result<Option<Box<dyn Withdrawal>>, ChainError> {
        let Some(slot) = slot_of(chain, self.address(), &IErc20::totalSupplyCall {})? else {
            return Ok(None);
        };
        let supply = self.supply(chain)?;
        let mut others = supply;
        for owner in spared {
            others -= self.shares.balance(chain, *owner)?;
        }
        // A millionth stays, so that the pair still has a price.
        let shares = share.of(others).min(others - others.div_ceil(U256::from(1_000_000)));
        for (token, reserve) in self.tokens.iter().zip(self.reserves(chain)?) {
            let transfer = IErc20::transferCall { to: MARKET, value: part(reserve, shares, supply) };
            execute(chain, self.address(), token.address, &transfer)?;
        }
        let taken = Taken { pair: self.clone(), shares, slot };
        taken.set_supply(chain, supply - shares)?;
        Ok(Some(Box::new(taken)))
    }

    fn stakes(&self, chain: &mut dyn View, owner: Address) -> Result<Vec<Stake>, ChainError> {
        Ok(Vec::from_iter(self.has_stake(chain, owner)?.then(|| Stake::everywhere(self.name.clone()))))
    }

    fn trade_topics(&self) -> Vec<B256> {
        vec![
            IV2::Swap::SIGNATURE_HASH,
            IV2::Sync::SIGNATURE_HASH,
            IAerodrome::Swap::SIGNATURE_HASH,
            IAerodrome::Sync::SIGNATURE_HASH,
        ]
    }

    fn price_in(&self, log: &Log) -> Option<SqrtPrice> {
        let reserves =
            synced_in(log).filter(|reserves| log.address == self.address() && !reserves.contains(&0.0))?;
        Some(SqrtPrice::from_raw(self.curve.price(reserves)))
    }

    fn replica_prices(&self) -> Option<Prices> {
        uniswap_v2::dollars_in(self, self.deployment.factory).map(|_| opening_prices())
    }

    fn place_depth(
        &self,
        chain: &mut dyn Chain,
        prices: &Prices,
        dollars: Option<f64>,
    ) -> Result<(), ChainError> {
        let usual = uniswap_v2::dollars_in(self, self.deployment.factory);
        usual.map_or(Ok(()), |usual| uniswap_v2::place(chain, self, prices, dollars.unwrap_or(usual)))
    }
}

pub(super) fn part(amount: U256, shares: U256, supply: U256) -> U256 {
    (U512::from(amount) * U512::from(shares) / U512::from(supply.max(U256::ONE))).saturating_to()
}

/// Shares that others have taken out of a pair.
struct Taken {
    pair: Pair,
    shares: U256,
    /// That of the pair's supply.
    slot: U256,
}

impl Taken {
    fn set_supply(&self, chain: &mut dyn Chain, supply: U256) -> Result<(), ChainError> {
        chain.set_storage(self.pair.address(), self.slot, supply)?;
        execute(chain, MARKET, self.pair.address(), &IPair::syncCall {}).map(drop)
    }
}

impl Withdrawal for Taken {
    fn put_back(&self, chain: &mut dyn Chain) -> Result<bool, ChainError> {
        let pair = &self.pair;
        let supply = pair.supply(chain)?;
        let mut is_backed = true;
        for (token, reserve) in pair.tokens.iter().zip(pair.reserves(chain)?) {
            is_backed &= funding::deal(chain, token, pair.address(), part(reserve, self.shares, supply))?;
        }
        self.set_supply(chain, supply + self.shares).map(|()| is_backed)
    }
}
