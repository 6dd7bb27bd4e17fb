//! What Uniswap's logs mean for a ledger.

use alloy_primitives::aliases::I24;
use alloy_primitives::{Address, I256, Log, U256};
use alloy_sol_types::SolEvent;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{event, try_view};
use gauntlet_defi::token::IErc721;
use gauntlet_defi::{Ledger, signed};

use super::adapter::swapped_in;
use super::interfaces::IFork;
use super::{Dialect, IPool, IPositions, Uniswap};
use crate::exchange::is_made;

impl Uniswap {
    pub(super) fn book_log(
        &self,
        chain: &mut dyn View,
        log: &Log,
        ledger: &mut Ledger,
    ) -> Result<bool, ChainError> {
        if log.address == self.deployment.positions {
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
        } else if let Some([took0, took1]) = swapped_in(log) {
            ledger.business(pool, token0, took0);
            ledger.business(pool, token1, took1);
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
            IFork::Swap::SIGNATURE_HASH,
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
            let tier = match self.deployment.dialect {
                Dialect::Slipstream { .. } => {
                    try_view(chain, pool, &IPool::tickSpacingCall {})?.map(I24::into_raw)
                }
                _ => try_view(chain, pool, &IPool::feeCall {})?,
            };
            let Some((tokens, tier)) = token0.zip(token1).map(<[Address; 2]>::from).zip(tier) else {
                return Ok(None);
            };
            Ok((self.deployment.address_of(chain, tokens, tier.to())? == pool).then_some(tokens))
        };
        Ok(gauntlet_chain::if_stored(ask())?.flatten())
    }

    fn is_made(&self, chain: &mut dyn View, token: Address) -> Result<bool, ChainError> {
        let is_listed =
            self.pools.iter().any(|pool| [pool.token0.address, pool.token1.address].contains(&token));
        is_made(chain, &self.trust, token, is_listed)
    }
}

fn book_manager(chain: &mut dyn View, log: &Log, ledger: &mut Ledger) -> Result<bool, ChainError> {
    let added = event::<IPositions::IncreaseLiquidity>(log).map(|added| added.tokenId);
    let Some(id) = added.or(event::<IPositions::Collect>(log).map(|collected| collected.tokenId)) else {
        return Ok(false);
    };
    // Only its owner could have burnt it.
    let holder = try_view(chain, log.address, &IErc721::ownerOfCall { tokenId: id })?;
    ledger.assign_liquidity(log.address, holder.unwrap_or(ledger.owner()));
    Ok(true)
}
