//! Giving an account tokens, whatever the token's storage layout.

use alloy_primitives::{Address, U256};
use alloy_sol_types::SolCall;
use gauntlet_chain::{Chain, ChainError};

use crate::abi::{READER, try_view};
use crate::token::{ETH, IErc20, WETH};
use crate::{Token, abi};

/// Adds `amount` to an account's balance. False, with nothing changed, if the token's balances are
/// computed and not stored, as a rebasing token's are, or if the amount does not fit.
pub fn deal(chain: &mut dyn Chain, token: &Token, owner: Address, amount: U256) -> Result<bool, ChainError> {
    let checkpoint = chain.checkpoint()?;
    let dealt = match token.address {
        ETH => add_ether(chain, owner, amount)?,
        // Backed by ether, so that it can be unwrapped.
        WETH => {
            add_ether(chain, WETH, amount)? && raise(chain, WETH, &IErc20::balanceOfCall { owner }, amount)?
        }
        address => {
            // A supply that is not stored needs no raising.
            raise(chain, address, &IErc20::totalSupplyCall {}, amount)?;
            raise(chain, address, &IErc20::balanceOfCall { owner }, amount)?
        }
    };
    if dealt {
        chain.keep(checkpoint);
    } else {
        chain.rollback(checkpoint)?;
    }
    Ok(dealt)
}

/// Gives one of the harness's own accounts more than it can use, and lets `spender` draw on it.
pub fn bankroll(
    chain: &mut dyn Chain,
    token: &Token,
    account: Address,
    spender: Address,
) -> Result<bool, ChainError> {
    // Less for a token that packs its balances into few bits.
    for whole_tokens in [1e12, 1e9, 1e6] {
        if deal(chain, token, account, token.raw(whole_tokens))? {
            let approval =
                abi::call(account, token.address, &IErc20::approveCall { spender, value: U256::MAX });
            return Ok(chain.send_as(approval)?.succeeded());
        }
    }
    Ok(false)
}

/// Sees that one of the harness's own accounts has `needed`, and says whether it had to be given more. That it cannot
/// be is an error: on Base someone would have the tokens, and would do the `task`.
pub fn top_up(
    chain: &mut dyn Chain,
    token: &Token,
    account: Address,
    needed: U256,
    task: &str,
) -> Result<bool, ChainError> {
    if token.balance(chain, account)? >= needed {
        return Ok(false);
    }
    if deal(chain, token, account, needed)? {
        return Ok(true);
    }
    let symbol = &token.symbol;
    Err(ChainError::Engine(format!(
        "Gauntlet cannot {task}: that takes {symbol}, whose balances it cannot write"
    )))
}

/// Lets `spender` draw on one of the harness's own accounts, where [`bankroll`] has not: the token came in later.
pub fn allow(
    chain: &mut dyn Chain,
    token: &Token,
    account: Address,
    spender: Address,
) -> Result<(), ChainError> {
    let allowance = try_view(chain, token.address, &IErc20::allowanceCall { owner: account, spender })?;
    if allowance.is_some_and(|allowance| allowance.is_zero()) {
        chain.send_as(abi::call(
            account,
            token.address,
            &IErc20::approveCall { spender, value: U256::MAX },
        ))?;
    }
    Ok(())
}

fn add_ether(chain: &mut dyn Chain, owner: Address, amount: U256) -> Result<bool, ChainError> {
    // Far below 2^256, so that no sum of balances and fees can overflow.
    let balance = chain.account(owner)?.balance.checked_add(amount).filter(|sum| sum.bit_len() < 200);
    balance.map(|balance| chain.set_balance(owner, balance)).transpose().map(|set| set.is_some())
}

/// Raises what `getter` returns by `amount`: tries each slot that it reads, at each place in that slot.
/// Adding leaves the slot's other bits alone, and reading back shows that nothing overflowed into them.
fn raise<C>(chain: &mut dyn Chain, token: Address, getter: &C, amount: U256) -> Result<bool, ChainError>
where
    C: SolCall<Return = U256>,
{
    let Some(before) = try_view(chain, token, getter)? else { return Ok(false) };
    let Some(wanted) = before.checked_add(amount) else { return Ok(false) };
    if amount.is_zero() {
        return Ok(true);
    }
    let mut slots = chain.slots_read(&abi::call(READER, token, getter))?;
    // What is also read for a stranger, such as a proxy's target, is not this account's. Changing it
    // would send a fork off to fetch accounts that do not exist.
    let stranger = IErc20::balanceOfCall { owner: READER };
    let shared = chain.slots_read(&abi::call(READER, token, &stranger))?;
    slots.retain(|slot| !shared.contains(slot));
    for shift in (0..256).step_by(8) {
        for (address, slot) in &slots {
            let old = chain.storage(*address, *slot)?;
            let Some(new) = amount.checked_shl(shift).and_then(|added| old.checked_add(added)) else {
                continue;
            };
            chain.set_storage(*address, *slot, new)?;
            if try_view(chain, token, getter)? == Some(wanted) {
                return Ok(true);
            }
            chain.set_storage(*address, *slot, old)?;
        }
    }
    Ok(false)
}
