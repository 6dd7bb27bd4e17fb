//! What Uniswap v4's logs mean for a ledger.
//!
//! The manager logs no amounts for a change of liquidity. They are what it gained or lost in the transaction beyond its
//! swaps, but a deposit is never booked as more than its liquidity can have cost.

use std::collections::BTreeMap;

use alloy_primitives::{Address, B256, FixedBytes, I256, Log, U256};
use gauntlet_chain::{ChainError, View, if_stored};
use gauntlet_defi::abi::{event, try_view};
use gauntlet_defi::token::{IErc721, wrapped};
use gauntlet_defi::{FlowKind, Ledger, SqrtPrice, signed};

use super::UniswapV4;
use super::adapter::took_in;
use super::deployment::{id_of, token_of};
use super::interfaces::{IManager, IPositions};
use crate::concentrated::{Pool, Range};
use crate::exchange::is_made;

/// The most that one account's changes of liquidity can have cost it of one token, less the least that they can have paid.
struct Provided {
    provider: Address,
    token: Address,
    most: f64,
    /// All that it moved, which floats have rounded.
    gross: f64,
}

impl UniswapV4 {
    pub(super) fn book_logs(
        &self,
        chain: &mut dyn View,
        logs: &[Log],
        ledger: &mut Ledger,
    ) -> Result<(), ChainError> {
        let manager = self.deployment.manager;
        let own: Vec<&Log> = logs.iter().filter(|log| log.address == manager).collect();
        // Each pool's price as last logged.
        let mut prices = BTreeMap::new();
        let mut provided = Vec::new();
        for (index, log) in own.iter().enumerate() {
            if let Some(opening) = event::<IManager::Initialize>(log) {
                prices.insert(opening.id, SqrtPrice(opening.sqrtPriceX96).to_raw());
            } else if let Some(swap) = event::<IManager::Swap>(log) {
                prices.insert(swap.id, SqrtPrice(swap.sqrtPriceX96).to_raw());
                for (token, took) in
                    self.sound_tokens(chain, swap.id)?.into_iter().flatten().zip(took_in(&swap))
                {
                    ledger.business(manager, token, took);
                }
            } else if let Some(change) = event::<IManager::ModifyLiquidity>(log) {
                let Some(pool) = self.pool(change.id) else { continue };
                let is_deposit = change.liquidityDelta.is_positive();
                if is_deposit && self.sound_tokens(chain, change.id)?.is_none() {
                    continue;
                }
                let later_swap = own[index..]
                    .iter()
                    .filter_map(|log| event::<IManager::Swap>(log))
                    .find(|swap| swap.id == change.id);
                let price = match (prices.get(&change.id), later_swap) {
                    (Some(price), _) => Some(*price),
                    (None, None) => Some(pool.raw_price(chain)?),
                    // That swap started from a price that no log has.
                    (None, Some(_)) => None,
                };
                let provider = self.provider_of(chain, &change, logs)?;
                add_change(&mut provided, pool, provider, &change, price);
            } else if let Some(claims) = event::<IManager::Transfer>(log) {
                // A hook may leave its cut with the manager, as claims on a currency.
                let party = |account: Address| if account.is_zero() { manager } else { account };
                let token = token_of(Address::from_word(claims.id.into()));
                if !ledger.is_owner(claims.from) && !ledger.is_owner(claims.to) {
                    ledger.claim(party(claims.from), party(claims.to), token, claims.amount);
                }
            }
        }
        book_provided(manager, provided, ledger);
        Ok(())
    }

    /// The tokens of a pool, unless an agent made one of them or the scenario does not name its hook.
    fn sound_tokens(&self, chain: &mut dyn View, id: B256) -> Result<Option<[Address; 2]>, ChainError> {
        let listed = self.pool(id).map(|pool| [pool.token0.address, pool.token1.address]);
        let tokens = match listed {
            Some(tokens) => Some(tokens),
            None => {
                // A route may pass through a pool that the catalog lacks. The position manager has the keys of most.
                let question = IPositions::poolKeysCall { poolId: FixedBytes::from_slice(&id[..25]) };
                let key = if_stored(try_view(chain, self.deployment.positions, &question))?.flatten();
                key.filter(|key| id_of(key) == id && key.hooks.is_zero())
                    .map(|key| [key.currency0, key.currency1].map(token_of))
            }
        };
        for token in tokens.into_iter().flatten() {
            if is_made(chain, &self.trust, token, listed.is_some())? {
                return Ok(None);
            }
        }
        Ok(tokens)
    }

    /// The position manager's positions are its tokens' holders'.
    fn provider_of(
        &self,
        chain: &mut dyn View,
        change: &IManager::ModifyLiquidity,
        logs: &[Log],
    ) -> Result<Address, ChainError> {
        if change.sender != self.deployment.positions {
            return Ok(change.sender);
        }
        let id = U256::from_be_bytes(change.salt.0);
        let transfers =
            logs.iter().filter(|log| log.address == change.sender).filter_map(event::<IErc721::Transfer>);
        let burnt_by =
            transfers.rev().find(|moved| moved.tokenId == id && moved.to.is_zero()).map(|moved| moved.from);
        let holder = try_view(chain, change.sender, &IErc721::ownerOfCall { tokenId: id })?;
        Ok(burnt_by.or(holder).unwrap_or(change.sender))
    }
}

fn add_change(
    provided: &mut Vec<Provided>,
    pool: &Pool,
    provider: Address,
    change: &IManager::ModifyLiquidity,
    price: Option<f64>,
) {
    let range = Range { lower: change.tickLower.as_i32(), upper: change.tickUpper.as_i32() };
    let size = f64::from(change.liquidityDelta.unsigned_abs());
    let sign = if change.liquidityDelta.is_negative() { -1.0 } else { 1.0 };
    let per_unit = match price {
        Some(price) => range.amounts(price),
        None if sign > 0.0 => [range.amounts(0.0)[0], range.amounts(f64::INFINITY)[1]],
        None => [0.0; 2],
    };
    for (token, per_unit) in [&pool.token0, &pool.token1].into_iter().zip(per_unit) {
        let token = wrapped(token.address);
        let place = provided.iter().position(|entry| (entry.provider, entry.token) == (provider, token));
        let entry = match place {
            Some(place) => &mut provided[place],
            None => provided.push_mut(Provided { provider, token, most: 0.0, gross: 0.0 }),
        };
        entry.most += sign * size * per_unit;
        entry.gross += size * per_unit + 1.0;
    }
}

/// Whatever fees were paid out go to the last provider, which is the ledger's owner if that is among them.
fn book_provided(manager: Address, mut provided: Vec<Provided>, ledger: &mut Ledger) {
    provided.sort_by_key(|entry| ledger.is_owner(entry.provider));
    for (index, entry) in provided.iter().enumerate() {
        let is_last = provided[index + 1..].iter().all(|later| later.token != entry.token);
        let amount = if is_last {
            ledger.unexplained_gain(manager, entry.token).min(to_raw(entry.most + entry.gross * 1e-7 + 4.0))
        } else {
            to_raw(entry.most)
        };
        let (from, to) =
            if amount.is_negative() { (entry.provider, manager) } else { (manager, entry.provider) };
        ledger.add(FlowKind::Liquidity, from, to, entry.token, amount.unsigned_abs());
    }
}

fn to_raw(amount: f64) -> I256 {
    let size = signed(U256::saturating_from(amount.abs().round()));
    if amount < 0.0 { -size } else { size }
}
