//! What Uniswap's logs mean for a ledger.

use alloy_primitives::{Address, I256, Log, U256};
use alloy_sol_types::SolEvent;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{event, try_view};
use gauntlet_defi::token::IErc721;
use gauntlet_defi::{Ledger, signed};

use super::{IPool, IPositions, POSITION_MANAGER, Uniswap, pool_address};

impl Uniswap {
    pub(super) fn book_log(
        &self,
        chain: &mut dyn View,
        log: &Log,
        ledger: &mut Ledger,
    ) -> Result<bool, ChainError> {
        if log.address == POSITION_MANAGER {
            return book_manager(chain, log, ledger);
        }
        let Some(tokens) = self.tokens_of_pool(chain, log)? else { return Ok(false) };
        let pool = log.address;
        let [token0, token1] = tokens;
        if let Some(paid) = event::<IPool::Collect>(log) {
            let [amount0, amount1] = [paid.amount0, paid.amount1].map(|amount| -signed(U256::from(amount)));
            ledger.liquidity(pool, paid.owner, [(token0, amount0), (token1, amount1)]);
        } else if self.is_made(chain, token0)? || self.is_made(chain, token1)? {
            // Whoever can mint the one token can empty the pool of the other, so it is a stranger like any.
            ledger.liquidity(pool, pool, tokens.map(|token| (token, I256::ZERO)));
        } else if let Some(swap) = event::<IPool::Swap>(log) {
            ledger.business(pool, token0, swap.amount0);
            ledger.business(pool, token1, swap.amount1);
        } else if let Some(mint) = event::<IPool::Mint>(log) {
            ledger.liquidity(
                pool,
                mint.owner,
                [(token0, signed(mint.amount0)), (token1, signed(mint.amount1))],
            );
        } else if let Some(loan) = event::<IPool::Flash>(log) {
            let fee_ppm = try_view(chain, pool, &IPool::feeCall {})?.map_or(U256::ZERO, U256::from);
            for (token, amount) in [(token0, loan.amount0), (token1, loan.amount1)] {
                ledger.borrow(loan.recipient, pool, token, amount);
                ledger.repay(loan.recipient, pool, token, amount);
                // More than its fee can be paid, and that is a gift.
                let fee = amount.saturating_mul(fee_ppm).div_ceil(U256::from(1_000_000));
                ledger.business(pool, token, signed(fee));
            }
        }
        Ok(true)
    }

    /// Of the pool that a log is from. A route may pass through one that the catalog lacks, which its address proves.
    fn tokens_of_pool(&self, chain: &mut dyn View, log: &Log) -> Result<Option<[Address; 2]>, ChainError> {
        let pool = log.address;
        if let Some(known) = self.pool_at(pool) {
            return Ok(Some([known.token0.address, known.token1.address]));
        }
        let of_pools = [
            IPool::Swap::SIGNATURE_HASH,
            IPool::Mint::SIGNATURE_HASH,
            IPool::Collect::SIGNATURE_HASH,
            IPool::Flash::SIGNATURE_HASH,
        ];
        if !log.topics().first().is_some_and(|topic| of_pools.contains(topic)) {
            return Ok(None);
        }
        // A contract that only looks like a pool may keep these in storage that a stored episode never read.
        let mut ask = || {
            let token0 = try_view(chain, pool, &IPool::token0Call {})?;
            let token1 = try_view(chain, pool, &IPool::token1Call {})?;
            Ok(token0.zip(token1).zip(try_view(chain, pool, &IPool::feeCall {})?))
        };
        let told = gauntlet_chain::if_stored(ask())?.flatten();
        let genuine = told.filter(|((token0, token1), fee)| pool_address(*token0, *token1, fee.to()) == pool);
        Ok(genuine.map(|(tokens, _)| tokens.into()))
    }

    fn is_made(&self, chain: &mut dyn View, token: Address) -> Result<bool, ChainError> {
        let is_listed =
            self.pools.iter().any(|pool| [pool.token0.address, pool.token1.address].contains(&token));
        if is_listed {
            return Ok(self.trust.made_tokens.contains(&token));
        }
        Ok(!gauntlet_chain::if_stored(self.trust.predates_agents(chain, token))?.unwrap_or(true))
    }
}

fn book_manager(chain: &mut dyn View, log: &Log, ledger: &mut Ledger) -> Result<bool, ChainError> {
    let added = event::<IPositions::IncreaseLiquidity>(log).map(|added| added.tokenId);
    let Some(id) = added.or(event::<IPositions::Collect>(log).map(|collected| collected.tokenId)) else {
        return Ok(false);
    };
    // Only its owner could have burnt it.
    let holder = try_view(chain, POSITION_MANAGER, &IErc721::ownerOfCall { tokenId: id })?;
    ledger.assign_liquidity(POSITION_MANAGER, holder.unwrap_or(ledger.owner()));
    Ok(true)
}
