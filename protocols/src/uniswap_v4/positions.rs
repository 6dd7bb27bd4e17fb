//! Finding an account's positions. The position manager counts them, and does not list them.

use std::sync::Arc;

use alloy_primitives::aliases::I24;
use alloy_primitives::{Address, B256, U256, keccak256};
use alloy_sol_types::SolValue;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::Token;
use gauntlet_defi::abi::{slot_of, try_view, view};
use gauntlet_defi::token::{IErc20, IErc721};

use super::Deployment;
use super::deployment::{key_of_pool, token_of};
use super::interfaces::IPositions;
use crate::concentrated::{Pool, Position, Range};

/// How far after its `liquidity` a pool has its mapping of positions.
const POSITIONS_OFFSET: u8 = 3;

#[derive(Default)]
pub(super) struct Ids {
    /// Oldest first.
    pub found: Vec<U256>,
    /// How many more the account has.
    pub unseen: u64,
}

impl Deployment {
    /// It looks among the `held`, and among all that have been minted on top of the world.
    pub(super) fn ids_of(&self, chain: &mut dyn View, owner: Address) -> Result<Ids, ChainError> {
        let count = try_view(chain, self.positions, &IErc20::balanceOfCall { owner })?.unwrap_or_default();
        let mut ids = Ids { found: Vec::new(), unseen: count.saturating_to() };
        if count.is_zero() {
            return Ok(ids);
        }
        let next: u64 = view(chain, self.positions, &IPositions::nextTokenIdCall {})?.saturating_to();
        let first_new = match slot_of(chain, self.positions, &IPositions::nextTokenIdCall {})? {
            Some(slot) => chain.world_storage(self.positions, slot)?.saturating_to(),
            None => next,
        };
        let old: std::collections::BTreeSet<_> =
            self.held.iter().copied().filter(|id| *id < first_new).collect();
        for id in (first_new..next).rev().chain(old).map(U256::from) {
            if ids.unseen == 0 {
                break;
            }
            if try_view(chain, self.positions, &IErc721::ownerOfCall { tokenId: id })? == Some(owner) {
                ids.found.push(id);
                ids.unseen -= 1;
            }
        }
        ids.found.sort_unstable();
        Ok(ids)
    }

    pub(super) fn position(
        self: &Arc<Self>,
        chain: &mut dyn View,
        known: &[Pool],
        id: U256,
    ) -> Result<Position, ChainError> {
        let held = view(chain, self.positions, &IPositions::getPoolAndPositionInfoCall { tokenId: id })?;
        let pool = match known.iter().find(|pool| key_of_pool(pool) == held.key) {
            Some(pool) => pool.clone(),
            None => {
                let first = Token::read_any(chain, token_of(held.key.currency0))?;
                let second = Token::read_any(chain, held.key.currency1)?;
                self.pool(chain, &held.key, [first, second], None)?
            }
        };
        let [lower, upper] = [8, 32].map(|bit: usize| I24::from_raw((held.info >> bit).wrapping_to()));
        let key = keccak256((self.positions, lower, upper, B256::from(id)).abi_encode_packed());
        let slot: U256 =
            keccak256((key, pool.layout.liquidity + U256::from(POSITIONS_OFFSET)).abi_encode()).into();
        let liquidity = chain.storage(self.manager, slot)?.wrapping_to();
        let growth0 = chain.storage(self.manager, slot + U256::ONE)?;
        let growth1 = chain.storage(self.manager, slot + U256::from(2))?;
        let range = Range { lower: lower.as_i32(), upper: upper.as_i32() };
        Ok(Position { id, pool, range, liquidity, settled: [(growth0, 0), (growth1, 0)] })
    }
}
