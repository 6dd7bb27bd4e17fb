//! Finding the pairs in a world, valuing shares, and booking logs for the gate.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, U256};
use gauntlet::protocol::{
    Adapter, CatalogRequest, Choices, Ledger, MARKET, Pool, PoolId, PoolSwap, Protocol, abi, funding, signed,
};
use gauntlet::{Chain, ChainError, HoldingKind, Portfolio, Prices, Token, View};

use crate::pair::{IPair, Pair};

pub(crate) struct PairAdapter;

/// The pairs of one world.
pub(crate) struct Exchange {
    pub pairs: Vec<Pair>,
}

impl Adapter for PairAdapter {
    fn name(&self) -> &str {
        "pair"
    }

    /// Only a contract that the scenario declares is trusted to be a pair: an agent could deploy a look-alike.
    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        let token_at = |address| tokens.iter().find(|token| token.address == address).cloned();
        let mut pairs = Vec::new();
        for contract in
            request.contracts.iter().filter(|contract| contract.abi.function("pairReserves").is_some())
        {
            let first = token_at(abi::view(chain, contract.address, &IPair::firstCall {})?);
            let second = token_at(abi::view(chain, contract.address, &IPair::secondCall {})?);
            if let (Some(first), Some(second)) = (first, second) {
                let name = format!("{}/{} 0.3% pair", first.symbol, second.symbol).into();
                pairs.push(Pair {
                    address: contract.address,
                    contract: contract.name.clone(),
                    name,
                    tokens: [first, second],
                });
            }
        }
        Ok(Some(Arc::new(Exchange { pairs })))
    }

    fn abis(&self) -> Vec<JsonAbi> {
        vec![IPair::abi::contract()]
    }

    fn explain(&self, code: &str) -> Option<String> {
        (code == "TooLittleOut").then(|| "the swap would give less than `min_out`".to_owned())
    }

    fn swap_in(&self, log: &Log) -> Option<PoolSwap> {
        let swap = abi::event::<IPair::Swapped>(log)?;
        Some(PoolSwap {
            pool: PoolId::Contract(log.address),
            sells_first: swap.sellsFirst,
            amount_in: swap.amountIn,
            amount_out: swap.amountOut,
        })
    }
}

impl Exchange {
    pub fn pair_at(&self, address: Address) -> Option<&Pair> {
        self.pairs.iter().find(|pair| pair.address == address)
    }
}

impl Protocol for Exchange {
    /// Shares are valued as if the pair were at the reference price, so that pushing it gains an agent nothing.
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        prices: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        for pair in &self.pairs {
            let shares = abi::view(chain, pair.address, &IPair::sharesOfCall { owner })?;
            if shares.is_zero() {
                continue;
            }
            let share =
                f64::from(shares) / f64::from(abi::view(chain, pair.address, &IPair::totalSharesCall {})?);
            let [first, second] = pair.reserves(chain)?.map(f64::from);
            let price = prices.raw_ratio(&pair.tokens[0], &pair.tokens[1]).unwrap_or(second / first);
            let at_price = [(first * second / price).sqrt(), (first * second * price).sqrt()];
            for (token, reserve) in pair.tokens.iter().zip(at_price) {
                portfolio.add(
                    HoldingKind::Lp,
                    Some(&pair.name),
                    token,
                    U256::saturating_from((share * reserve).floor()),
                );
            }
        }
        Ok(())
    }

    /// The tokens' own logs have left the pair with all that it was paid. This strikes out what it gave value for.
    fn book(&self, _: &mut dyn View, log: &Log, ledger: &mut Ledger) -> Result<bool, ChainError> {
        let Some(pair) = self.pair_at(log.address) else { return Ok(false) };
        let [first, second] = pair.tokens.each_ref().map(|token| token.address);
        if let Some(swap) = abi::event::<IPair::Swapped>(log) {
            let (sold, bought) = if swap.sellsFirst { (first, second) } else { (second, first) };
            ledger.business(pair.address, sold, signed(swap.amountIn));
            ledger.business(pair.address, bought, -signed(swap.amountOut));
        } else if let Some(joined) = abi::event::<IPair::Joined>(log) {
            let added = [(first, signed(joined.firstIn)), (second, signed(joined.secondIn))];
            ledger.liquidity(pair.address, joined.owner, added);
        } else if let Some(left) = abi::event::<IPair::Left>(log) {
            let removed = [(first, -signed(left.firstOut)), (second, -signed(left.secondOut))];
            ledger.liquidity(pair.address, left.owner, removed);
        } else {
            // Were its shares a token, their transfers would have to be booked like any other's.
            return Ok(false);
        }
        Ok(true)
    }

    fn pulls_from_caller(&self, spender: Address) -> bool {
        self.pair_at(spender).is_some()
    }

    fn stage(&self, chain: &mut dyn Chain) -> Result<Vec<String>, ChainError> {
        let mut warnings = Vec::new();
        for pair in &self.pairs {
            for token in &pair.tokens {
                if !funding::bankroll(chain, token, MARKET, pair.address)? {
                    warnings.push(format!(
                        "the market cannot be given {} to trade in {}",
                        token.symbol, pair.name
                    ));
                }
            }
        }
        Ok(warnings)
    }

    fn tradable_pools(&self) -> Vec<Arc<dyn Pool>> {
        self.pairs.iter().map(|pair| Arc::new(pair.clone()) as _).collect()
    }

    fn choices(&self, _: &mut dyn View, _: Address, choices: &mut Choices) -> Result<(), ChainError> {
        for pair in &self.pairs {
            choices.offer("pair", &*pair.contract);
        }
        Ok(())
    }
}
