//! Others' supply, by which an event sets how much of a reserve is lent out.

use alloy_primitives::{Address, I256, U256, address};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::abi::{self, READER, view};
use gauntlet_defi::{Token, funding, signed};
use gauntlet_gate::{SetupFailure, SharedState};
use gauntlet_model::{CaveatKind, Percent, Problem};

use super::governance::{Change, govern};
use super::{IPool, IScaledToken, POOL, Reserve};

/// The harness's account that stands for all other suppliers.
pub(crate) const CROWD: Address = address!("0x00000000000000000000000000000000006a000b");

pub(crate) fn check_use(share: Option<Percent>) -> Result<(), Problem> {
    let is_possible = share.is_none_or(|share| (0.01..=1.0).contains(&share.fraction()));
    is_possible.then_some(()).ok_or_else(|| Problem::new("this is from 1% to 100%").at("use"))
}

pub(crate) fn nothing_is_borrowed() -> Problem {
    Problem::new("nothing is borrowed there, so no supply gives it a use").at("use")
}

/// Whether the token cannot move between the crowd and the `holder` of a market's cash.
pub(crate) fn is_frozen(chain: &mut dyn Chain, token: &Token, holder: Address) -> Result<bool, ChainError> {
    Ok(token.is_frozen_for(chain, CROWD)? || token.is_frozen_for(chain, holder)?)
}

/// Whether an event can move the token. If not, `use` stays as it is, and that is a caveat.
pub(crate) fn can_move(
    chain: &mut dyn Chain,
    shared: &mut SharedState,
    token: &Token,
    holder: Address,
) -> Result<bool, ChainError> {
    let is_frozen = is_frozen(chain, token, holder)?;
    if is_frozen {
        shared.journal.caveat(CaveatKind::TradeFellShort, &token.symbol, || {
            format!(
                "{} was paused or frozen as an event's `use` began or ended, so others did not move their supply, \
                 then or later",
                token.symbol
            )
        });
    }
    Ok(!is_frozen)
}

/// Returns what was added to the supply, which is negative for what was taken out.
pub(super) fn set_use(
    chain: &mut dyn Chain,
    reserve: &Reserve,
    share: Percent,
) -> Result<I256, SetupFailure> {
    let debt = reserve.total_debt(chain)?;
    if debt.is_zero() {
        return Err(nothing_is_borrowed().into());
    }
    let cash = U256::saturating_from(f64::from(debt) * (1.0 / share.fraction() - 1.0));
    let added = signed(cash) - signed(reserve.cash(chain)?);
    change_supply(chain, reserve, added).map(|()| added)
}

/// Where the supply cap has no room for what others add, it is raised by that much.
pub(super) fn change_supply(
    chain: &mut dyn Chain,
    reserve: &Reserve,
    added: I256,
) -> Result<(), SetupFailure> {
    let asset = reserve.token.address;
    if added.is_positive() {
        let amount = added.into_raw();
        let [cap, _] = reserve.caps(chain)?;
        if reserve.supply_room(chain)?.is_some_and(|room| room < amount) {
            let raised = cap.to::<u64>() + reserve.token.units(amount).ceil() as u64;
            Change { supply_cap: Some(raised), ..Change::default() }.apply(chain, asset)?;
        }
        funding::top_up(chain, &reserve.token, CROWD, amount, "supply a reserve of Aave's")?;
        funding::allow(chain, &reserve.token, CROWD, POOL)?;
        return Ok(govern(
            chain,
            CROWD,
            POOL,
            &IPool::supplyCall { asset, amount, onBehalfOf: CROWD, referralCode: 0 },
        )?);
    }
    let amount = added.unsigned_abs().min(reserve.cash(chain)?);
    if amount.is_zero() {
        return Ok(());
    }
    // Who supplies a forked reserve cannot be read from its state, so the crowd is given the receipts that it hands in.
    let slots_of = |chain: &mut dyn Chain, user| {
        chain.slots_read(&abi::call(READER, reserve.a_token, &IScaledToken::scaledBalanceOfCall { user }))
    };
    let shared = slots_of(chain, READER)?;
    let own = slots_of(chain, CROWD)?.into_iter().find(|slot| !shared.contains(slot));
    let (_, slot) = own.unwrap_or_default();
    let all = view(chain, reserve.a_token, &IScaledToken::scaledTotalSupplyCall {})?;
    chain.set_storage(reserve.a_token, slot, all)?;
    govern(chain, CROWD, POOL, &IPool::withdrawCall { asset, amount, to: CROWD })?;
    Ok(chain.set_storage(reserve.a_token, slot, U256::ZERO)?)
}
