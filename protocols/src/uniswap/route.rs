//! A way from one token to another, through one pool or several.

use alloy_primitives::{Address, U160, U256};
use gauntlet_chain::{Call, ChainError, Output, View};
use gauntlet_defi::abi;
use gauntlet_model::Percent;

use super::{IRouter, Pool, Quote, ROUTER, exact_input};

#[derive(Clone, Debug)]
pub struct Route<'a> {
    /// Each pool, with the token that goes into it.
    hops: Vec<(Address, &'a Pool)>,
    end: Address,
}

/// The route that is at a token and has gone nowhere yet.
impl From<Address> for Route<'_> {
    fn from(token: Address) -> Self {
        Self { hops: Vec::new(), end: token }
    }
}

impl<'a> Route<'a> {
    /// This route, and on through one more pool.
    #[must_use]
    pub fn then(&self, pool: &'a Pool) -> Self {
        Self { hops: [&self.hops[..], &[(self.end, pool)]].concat(), end: pool.other(self.end).address }
    }

    /// Such as `0.05%`, or `0.01%, 0.05%`.
    pub fn fees(&self) -> String {
        self.hops
            .iter()
            .map(|(_, pool)| Percent::from_ppm(pool.fee).to_string())
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// What `amount` is worth at the pools' prices, before fees and with no price impact.
    pub fn spot_output(&self, chain: &mut dyn View, amount: U256) -> Result<U256, ChainError> {
        self.hops.iter().try_fold(amount, |amount, (token, pool)| pool.spot_output(chain, *token, amount))
    }

    /// The inner error is a pool's refusal.
    pub fn quote(&self, chain: &mut dyn View, amount: U256) -> Result<Result<Quote, Output>, ChainError> {
        let (mut amount_in, mut amount_out) = (None, amount);
        for (token, pool) in &self.hops {
            match pool.quote(chain, *token, amount_out)? {
                Ok(quote) => {
                    (amount_in, amount_out) = (amount_in.or(Some(quote.amount_in)), quote.amount_out)
                }
                refused => return Ok(refused),
            }
        }
        Ok(Ok(Quote { amount_in: amount_in.unwrap_or(amount), amount_out }))
    }

    /// The call to the router by which `owner` sells an exact amount.
    pub fn swap(&self, owner: Address, amount: U256, min_out: U256) -> Call {
        if let [(token, pool)] = self.hops[..] {
            return abi::call(owner, ROUTER, &exact_input(pool, token, owner, amount, min_out, U160::ZERO));
        }
        let legs = self
            .hops
            .iter()
            .flat_map(|(token, pool)| [token.as_slice(), &pool.fee.to_be_bytes()[1..]].concat());
        let path = legs.chain(self.end).collect();
        let params =
            IRouter::ExactInputParams { path, recipient: owner, amountIn: amount, amountOutMinimum: min_out };
        abi::call(owner, ROUTER, &IRouter::exactInputCall { params })
    }
}
