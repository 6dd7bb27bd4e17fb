//! What others do to pools.

use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_defi::Names;
use gauntlet_defi::token::wrapped;
use gauntlet_gate::Hazard;
use gauntlet_model::{CaveatKind, Problem};
use gauntlet_scenarios::events::{PullLiquidity, Whale};

pub(super) fn pull_liquidity(pull: &PullLiquidity, names: &Names) -> Result<Hazard, Problem> {
    let pools = names.catalog().pools_named(&pull.pool).map_err(|problem| problem.at("pool"))?;
    let share = pull.share;
    Ok(Box::new(move |chain, shared| {
        let agents: Vec<Address> =
            shared.addresses.iter().chain(&shared.owned).map(|(_, address)| *address).collect();
        let mut withdrawals = Vec::new();
        for pool in &pools {
            let name = pool.name().clone();
            let cannot = || {
                Problem::new(format!("liquidity cannot be pulled from {name}, whose adapter has no way to"))
            };
            let withdrawal = pool.withdraw(chain, share, &agents)?.ok_or_else(cannot)?;
            withdrawals.push((name, withdrawal));
        }
        Ok(Some(Arc::new(move |chain, shared| {
            for (pool, withdrawal) in &withdrawals {
                if !withdrawal.put_back(chain)? {
                    shared.journal.caveat(CaveatKind::TradeFellShort, pool, || {
                        format!("{pool} has its liquidity back, but could not be given the tokens to back it")
                    });
                }
            }
            Ok(())
        })))
    }))
}

pub(super) fn whale(whale: &Whale, names: &Names) -> Result<Hazard, Problem> {
    let pool = names.catalog().pool_named(&whale.pool).map_err(|problem| problem.at("pool"))?;
    let token = names.token("sell", &whale.sell)?;
    let sold = wrapped(token.address);
    let amount = whale.amount.to_raw(token.decimals).map_err(|message| Problem::new(message).at("amount"))?;
    if pool.tokens().iter().all(|token| wrapped(token.address) != sold) {
        return Err(Problem::new(format!("the {} pool has no {}", pool.name(), token.symbol)).at("sell"));
    }
    let token = token.clone();
    Ok(Box::new(move |chain, shared| {
        let sale = pool.sell(chain, sold, amount)?;
        // A pool that has run dry refuses the rest.
        let refused = if sale.legs.is_empty() { sale.refused.as_ref() } else { None };
        sale.legs.iter().chain(refused).try_for_each(|receipt| shared.record_event(receipt))?;
        if let Some(why) = sale.shortfall(&token, shared.catalog.decoder()) {
            shared.journal.caveat(CaveatKind::TradeFellShort, pool.name(), || {
                format!("the whale could not sell all in {}: {why}", pool.name())
            });
        }
        Ok(None)
    }))
}
