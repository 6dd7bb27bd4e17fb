//! Placing the liquidity of the replica's pools around a scenario's opening prices.

use std::collections::BTreeMap;
use std::sync::Arc;

use gauntlet_chain::{Chain, WorldKind};
use gauntlet_defi::{Catalog, Pool, Prices};
use gauntlet_gate::SetupFailure;
use gauntlet_model::Problem;
use gauntlet_scenarios::Scenario;

/// The first replica leaves its liquidity where it was built.
const FIRST_TO_PLACE: u32 = 2;
/// Dollars of depth go with the root of a price, so this is a tenth of them.
const NOTABLE_FACTOR: f64 = 1.21;
const DOLLARS: std::ops::RangeInclusive<f64> = 100.0..=1e11;

/// Returns each pool whose liquidity is left around prices far from the opening ones.
pub(crate) fn place(
    chain: &mut dyn Chain,
    scenario: &Scenario,
    catalog: &Catalog,
    opening: &Prices,
) -> Result<Vec<Arc<dyn Pool>>, SetupFailure> {
    let is_replica = chain.head().kind == WorldKind::Replica;
    let mut asked = BTreeMap::new();
    for (name, dollars) in &scenario.depth {
        let pool = settable(name, dollars.to_f64(), is_replica, catalog, opening);
        asked.insert(pool.map_err(|problem| problem.at(name).at("depth"))?.id(), dollars.to_f64());
    }
    let mut misplaced = Vec::new();
    for pool in catalog.pools().iter().filter(|_| is_replica) {
        let Some(factor) = largest_move(&**pool, opening) else { continue };
        let dollars = asked.get(&pool.id()).copied();
        if dollars.is_some() || (factor > 1.0 && scenario.replica() >= FIRST_TO_PLACE) {
            pool.place_depth(chain, opening, dollars)?;
        } else if factor > NOTABLE_FACTOR {
            misplaced.push(pool.clone());
        }
    }
    Ok(misplaced)
}

fn settable(
    name: &str,
    dollars: f64,
    is_replica: bool,
    catalog: &Catalog,
    opening: &Prices,
) -> Result<Arc<dyn Pool>, Problem> {
    if !is_replica {
        return Err(Problem::new("only the replica's depth can be set; this world's liquidity is its own")
            .help("a `pull_liquidity` event takes some away"));
    }
    if !DOLLARS.contains(&dollars) {
        return Err(Problem::new("depth is from $100 to $100,000,000,000"));
    }
    let pool = catalog.pool_named(name)?;
    if largest_move(&*pool, opening).is_none() {
        return Err(Problem::new(format!("{} is not one of the replica's own pools", pool.name()))
            .help("have an agent add liquidity in its `setup`"));
    }
    Ok(pool)
}

/// The largest factor between a token's opening price and that which the replica has for it. `None` for a pool that the
/// replica did not make.
fn largest_move(pool: &dyn Pool, opening: &Prices) -> Option<f64> {
    let built = pool.replica_prices()?;
    pool.tokens().into_iter().try_fold(1.0, |largest: f64, token| {
        let factor = opening.get(token.address)?.to_f64() / built.get(token.address)?.to_f64();
        Some(largest.max(factor).max(1.0 / factor))
    })
}
