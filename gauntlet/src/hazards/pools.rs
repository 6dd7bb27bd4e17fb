//! What others do to pools.

use std::sync::Arc;

use gauntlet_agents::Names;
use gauntlet_model::{CaveatKind, Problem};
use gauntlet_protocols::token::wrapped;
use gauntlet_protocols::uniswap::{Drain, Uniswap};
use gauntlet_scenarios::events::{PullLiquidity, Whale};

use super::{Hazard, must_land};
use crate::stage::{one_pool, pools};

pub(super) fn pull_liquidity(pull: &PullLiquidity, names: &Names) -> Result<Hazard, Problem> {
    let pools: Vec<_> =
        pools(names.venue, &pull.pool).map_err(|problem| problem.at("pool"))?.into_iter().cloned().collect();
    let share = pull.share;
    Ok(Box::new(move |chain, scene| {
        let mut spared = Vec::new();
        for (uniswap, (_, agent)) in
            scene.venue.protocol::<Uniswap>().into_iter().cycle().zip(scene.cast.iter())
        {
            spared.extend(uniswap.positions(chain, *agent)?);
        }
        let drains = pools
            .iter()
            .map(|pool| Drain::start(chain, pool, share, &spared))
            .collect::<Result<Vec<_>, _>>()?;
        let pools = pools.clone();
        Ok(Some(Arc::new(move |chain, scene| {
            for (drain, pool) in drains.iter().zip(&pools) {
                if !drain.end(chain)? {
                    scene.journal.caveat(CaveatKind::TradeFellShort, &pool.name, || {
                        format!(
                            "{} has its liquidity back, but could not be given the tokens to back it",
                            pool.name
                        )
                    });
                }
            }
            Ok(())
        })))
    }))
}

pub(super) fn whale(whale: &Whale, names: &Names) -> Result<Hazard, Problem> {
    let pool = one_pool(names.venue, &whale.pool).map_err(|problem| problem.at("pool"))?.clone();
    let token = names.token("sell", &whale.sell)?;
    let (sold, amount) = (
        wrapped(token.address),
        whale.amount.to_raw(token.decimals).map_err(|message| Problem::new(message).at("amount"))?,
    );
    if ![pool.token0.address, pool.token1.address].contains(&sold) {
        return Err(Problem::new(format!("the {} pool has no {}", pool.name, token.symbol)).at("sell"));
    }
    let token = token.clone();
    Ok(Box::new(move |chain, scene| {
        let sale = pool.sell(chain, sold, amount)?;
        // A pool that has run dry refuses the rest.
        let refused = sale.refused.iter().filter(|_| sale.legs.is_empty());
        sale.legs.iter().chain(refused).try_for_each(|receipt| must_land(scene, receipt))?;
        if let Some(why) = sale.shortfall(&token) {
            scene.journal.caveat(CaveatKind::TradeFellShort, &pool.name, || {
                format!("the whale could not sell all in {}: {why}", pool.name)
            });
        }
        Ok(None)
    }))
}
