//! All of an account's positions on one exchange.

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use gauntlet_chain::{ChainError, View, remembered};
use gauntlet_defi::{Holding, Portfolio, Prices};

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
    for key in periphery.position_keys(chain, owner)? {
        positions.extend(periphery.clone().position_at(chain, known, owner, key)?);
    }
    positions.sort_by_key(|position| position.id);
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
    let value = |chain: &mut dyn View, keys: &[U256]| -> Result<Vec<(U256, Holding)>, ChainError> {
        let (mut valued, mut own) = (Vec::new(), Portfolio::default());
        for key in keys {
            let Some(position) = periphery.clone().position_at(chain, known, owner, *key)? else { continue };
            position.add_to(chain, prices, &mut own)?;
            valued.extend(own.holdings.drain(..).map(|holding| (position.id, holding)));
        }
        Ok(valued)
    };
    let keys = periphery.position_keys(chain, owner)?;
    let (whole_lots, rest) = keys.as_chunks::<LOT>();
    let mut lots = Vec::new();
    for lot in whole_lots {
        let mut key = [periphery.name().as_bytes(), owner.as_slice()].concat();
        lot.iter().for_each(|position| key.extend(position.to_le_bytes::<32>()));
        known.iter().for_each(|pool| key.extend(pool.name.bytes()));
        for (token, price) in prices.iter() {
            key.extend(token.into_iter().chain(price.raw().to_le_bytes()));
        }
        lots.push(remembered(chain, key, |chain| value(chain, lot))?);
    }
    let rest = value(chain, rest)?;
    let mut all: Vec<_> = lots.iter().flat_map(|lot| lot.iter()).chain(&rest).collect();
    all.sort_by(|(one, _), (other, _)| one.cmp(other));
    portfolio.holdings.extend(all.into_iter().map(|(_, holding)| holding.clone()));
    Ok(())
}
