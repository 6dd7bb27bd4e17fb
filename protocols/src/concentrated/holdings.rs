//! All of an account's positions on one exchange.

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use gauntlet_chain::{ChainError, View, remembered};
use gauntlet_defi::{Portfolio, Prices};

use super::{Periphery, Pool, Position};

/// The gate values an agent at every call, so many positions are valued in lots, and a lot again only if it has changed.
const LOT: usize = 32;

/// Those that hold anything, oldest first. Their pools need not be among the `known`.
pub(crate) fn positions(
    periphery: Arc<dyn Periphery>,
    chain: &mut dyn View,
    known: &[Pool],
    owner: Address,
) -> Result<Vec<Position>, ChainError> {
    let mut positions = Vec::new();
    for id in periphery.position_ids(chain, owner)? {
        positions.extend(periphery.clone().open_position(chain, known, id)?);
    }
    Ok(positions)
}

/// Adds them in that order, as they would stand at the reference prices.
pub(crate) fn add_holdings(
    periphery: Arc<dyn Periphery>,
    chain: &mut dyn View,
    known: &[Pool],
    (owner, prices): (Address, &Prices),
    portfolio: &mut Portfolio,
) -> Result<(), ChainError> {
    let add = |chain: &mut dyn View, ids: &[U256], portfolio: &mut Portfolio| {
        ids.iter().try_for_each(|id| match periphery.clone().open_position(chain, known, *id)? {
            Some(position) => position.add_to(chain, prices, portfolio),
            None => Ok(()),
        })
    };
    let ids = periphery.position_ids(chain, owner)?;
    let (lots, rest) = ids.as_chunks::<LOT>();
    for lot in lots {
        let mut key = periphery.name().as_bytes().to_vec();
        lot.iter().for_each(|id| key.extend(id.to_le_bytes::<32>()));
        known.iter().for_each(|pool| key.extend(pool.name.bytes()));
        prices
            .iter()
            .for_each(|(token, price)| key.extend(token.into_iter().chain(price.raw().to_le_bytes())));
        let valued = remembered(chain, key, |chain| {
            let mut valued = Portfolio::default();
            add(chain, lot, &mut valued).map(|()| valued)
        })?;
        portfolio.holdings.extend_from_slice(&valued.holdings);
    }
    add(chain, rest, portfolio)
}
