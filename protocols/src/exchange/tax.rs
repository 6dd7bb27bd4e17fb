//! Quoting tokens that keep a share of each transfer, which no pool's own sums show.

use alloy_primitives::{Address, U256};
use alloy_sol_types::SolCall;
use gauntlet_chain::{ChainError, View, if_stored};
use gauntlet_defi::abi::{READER, call};
use gauntlet_defi::token::{IErc20, is_plain};
use gauntlet_defi::{Decoder, MARKET, Token};
use gauntlet_gate::Refusal;

use super::{AnyPool, Quote, Route};

/// What `trader` would part with and be left with.
pub(super) fn quote(
    chain: &mut dyn View,
    route: &Route,
    trader: Address,
    amount: U256,
    decoder: &Decoder,
) -> Result<Quote, Refusal> {
    let hops = route.hops();
    let mut amount_in = amount;
    let mut moving = amount;
    for (index, (side, pool)) in hops.iter().enumerate() {
        let [sold, bought] = [*side, 1 - side].map(|side| pool.tokens()[side]);
        let contract = pool.market().id().contract();
        if index == 0 && !is_plain(sold.address) {
            let payer = if sold.balance(chain, trader)? >= amount { trader } else { MARKET };
            moving = arriving(chain, sold, [payer, contract], amount)?;
            if moving < amount && matches!(pool, AnyPool::Ticks(_)) {
                let symbol = &sold.symbol;
                let why = format!(
                    "{symbol} keeps a share of each transfer, so this pool would not be paid in full"
                );
                return Err(Refusal::Reverted(why));
            }
        }
        let quote = pool
            .quote(chain, *side, moving)?
            .map_err(|output| Refusal::Reverted(decoder.explain(&output)))?;
        if index == 0 && quote.amount_in < moving {
            amount_in = quote.amount_in;
        }
        let receiver = hops.get(index + 1).map_or(trader, |(_, next)| next.market().id().contract());
        moving = arriving(chain, bought, [contract, receiver], quote.amount_out)?;
    }
    Ok(Quote { amount_in, amount_out: moving })
}

/// How much of a transfer arrives. All of it, where that cannot be tried.
fn arriving(
    chain: &mut dyn View,
    token: &Token,
    [from, to]: [Address; 2],
    amount: U256,
) -> Result<U256, ChainError> {
    if is_plain(token.address) || from == to {
        return Ok(amount);
    }
    let balance = call(READER, token.address, &IErc20::balanceOfCall { owner: to });
    let transfer = call(from, token.address, &IErc20::transferCall { to, value: amount });
    let outputs = if_stored(chain.calls(&[balance.clone(), transfer, balance]))?.unwrap_or_default();
    let returned: Option<Vec<_>> = outputs.iter().map(|output| output.returned()).collect();
    let number = |data| IErc20::balanceOfCall::abi_decode_returns(data).ok();
    let gain = match returned.as_deref() {
        Some([before, _, after]) => {
            number(after).zip(number(before)).map(|(after, before)| after.saturating_sub(before))
        }
        _ => None,
    };
    // A token that refuses by returning false moves nothing.
    Ok(gain.filter(|gain| !gain.is_zero()).unwrap_or(amount))
}
