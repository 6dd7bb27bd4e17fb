//! A call to an exchange, and paying for it.

use alloy_primitives::{Address, Bytes, Log, U256};
use gauntlet_chain::{Call, Chain, ChainError};
use gauntlet_defi::Token;
use gauntlet_defi::token::ETH;
use gauntlet_gate::{Refusal, Wallet};
use gauntlet_model::Percent;

use super::DECODER;
use crate::permit2;

/// A sale of an exact amount.
#[derive(Clone, Copy)]
pub(crate) struct Trade {
    pub owner: Address,
    pub amount: U256,
    pub min_out: U256,
}

/// Liquidity that is to be added. Amounts are in the pool's order.
pub(crate) struct Deposit {
    pub owner: Address,
    /// What it takes at the pool's price now.
    pub desired: [U256; 2],
    /// The most that the owner would part with.
    pub offered: [U256; 2],
    pub liquidity: f64,
    pub slippage: Percent,
}

impl Deposit {
    /// Rounding to whole units of liquidity can cost a small amount more than any share of it.
    pub fn least(&self) -> [U256; 2] {
        self.desired.map(|amount| (amount - self.slippage.of(amount)).saturating_sub(U256::from(2)))
    }
}

pub(crate) struct Order {
    pub to: Address,
    pub data: Bytes,
    /// For a deposit, the most that it takes of each of the pool's tokens.
    pub takes: [U256; 2],
    /// Whether `to` takes tokens through Permit2.
    pub through_permit2: bool,
}

/// A token as a tool was told it and as a pool has it, which differ for ETH and WETH.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub named: &'a Token,
    pub in_pool: &'a Token,
}

impl Order {
    pub fn new(to: Address, data: impl Into<Bytes>) -> Self {
        Self { to, data: data.into(), takes: [U256::ZERO; 2], through_permit2: false }
    }

    pub fn taking(self, takes: [U256; 2]) -> Self {
        Self { takes, ..self }
    }

    pub fn through_permit2(self) -> Self {
        Self { through_permit2: true, ..self }
    }

    /// Sends it as one of the harness's own accounts. It must succeed.
    pub fn execute(self, chain: &mut dyn Chain, from: Address) -> Result<(), ChainError> {
        let receipt = chain.send_as(Call::new(from, self.to, self.data))?;
        let failed = || {
            ChainError::Engine(format!("a call to {} failed: {}", self.to, DECODER.explain(&receipt.output)))
        };
        receipt.succeeded().then_some(()).ok_or_else(failed)
    }

    /// Sends it with so much ETH, and gives its logs.
    pub fn send(&self, wallet: &mut Wallet, ether: U256) -> Result<Vec<Log>, Refusal> {
        let call = Call::new(wallet.address(), self.to, self.data.clone()).with_value(ether);
        Ok(wallet.send_call(call)?.logs.clone())
    }

    /// Runs `pay`, in which the order takes up to `amount`, and returns how much it took. `pay` is given the ETH to send.
    pub(super) fn paying(
        &self,
        wallet: &mut Wallet,
        Side { named, in_pool }: Side,
        amount: U256,
        pay: impl FnOnce(&mut Wallet, U256) -> Result<(), Refusal>,
    ) -> Result<U256, Refusal> {
        if in_pool.address != ETH {
            let pay = |wallet: &mut Wallet| pay(wallet, U256::ZERO);
            return match self.through_permit2 {
                true => permit2::paying(wallet, named, self.to, amount, pay),
                false => wallet.paying(named, self.to, amount, pay),
            };
        }
        let is_wrapped = named.address != ETH && !amount.is_zero();
        if is_wrapped {
            wallet.unwrap(amount)?;
        }
        let before = wallet.balance(in_pool)?;
        pay(wallet, amount)?;
        let taken = before.saturating_sub(wallet.balance(in_pool)?);
        if is_wrapped && taken < amount {
            wallet.wrap(amount - taken)?;
        }
        Ok(taken)
    }
}

impl Side<'_> {
    /// Runs `get`, and returns how much it brought in, which is left as the token that was named.
    pub fn receiving(
        self,
        wallet: &mut Wallet,
        get: impl FnOnce(&mut Wallet) -> Result<(), Refusal>,
    ) -> Result<U256, Refusal> {
        if self.in_pool.address != ETH {
            return wallet.receiving(self.named, |wallet| get(wallet));
        }
        let before = wallet.balance(self.in_pool)?;
        get(wallet)?;
        let received = wallet.balance(self.in_pool)?.saturating_sub(before);
        if self.named.address != ETH && !received.is_zero() {
            wallet.wrap(received)?;
        }
        Ok(received)
    }
}
