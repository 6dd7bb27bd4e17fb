//! Others' supply, by which an event sets how much of a reserve is lent out.

use alloy_primitives::{Address, U256, address};
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_defi::abi::{self, READER, view};
use gauntlet_defi::{Crowd, Token, funding};
use gauntlet_gate::{SetupFailure, SharedState};
use gauntlet_model::record::Name;
use gauntlet_model::{CaveatKind, Percent, Problem};

use super::governance::{Change, govern};
use super::reserve::times_ray;
use super::{IPool, IScaledToken, POOL, POSITION, Reserve};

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

impl Reserve {
    /// All reserves share one position, so each one's crowd has its token's address too.
    pub(super) fn crowd_name(&self) -> Name {
        format!("{POSITION} {}", self.token.address).into()
    }

    /// Its cash and what it has lent, which are what its rates are read from too.
    pub(super) fn opening_crowd(&self, chain: &mut dyn View) -> Result<Crowd, ChainError> {
        let scaled_debt = view(chain, self.debt_token, &IScaledToken::scaledTotalSupplyCall {})?;
        let debt = times_ray(scaled_debt, U256::from(self.data(chain)?.variableBorrowIndex));
        let supplied = self.cash(chain)?.saturating_add(debt);
        Ok(Crowd { supplied: Some(supplied.saturating_to::<i128>()), ..Crowd::default() })
    }
}

/// Returns what was added to the supply, which is negative for what was taken out.
pub(super) fn set_use(
    chain: &mut dyn Chain,
    shared: &mut SharedState,
    reserve: &Reserve,
    share: Percent,
) -> Result<i128, SetupFailure> {
    let debt = reserve.total_debt(chain)?;
    if debt.is_zero() {
        return Err(nothing_is_borrowed().into());
    }
    let cash = U256::saturating_from(f64::from(debt) * (1.0 / share.fraction() - 1.0));
    let asked = cash.saturating_to::<i128>() - reserve.cash(chain)?.saturating_to::<i128>();
    let added = change_supply(chain, shared, reserve, asked)?;
    if added != asked {
        shared.journal.caveat(CaveatKind::TradeFellShort, &reserve.crowd_name(), || {
            let symbol = &reserve.token.symbol;
            format!("others have too little in Aave's reserve of {symbol} to take it to an event's `use`")
        });
    }
    Ok(added)
}

/// Adds to the crowd's supply, or takes out as much of it as is theirs and is not lent. Returns the change.
pub(super) fn change_supply(
    chain: &mut dyn Chain,
    shared: &mut SharedState,
    reserve: &Reserve,
    asked: i128,
) -> Result<i128, SetupFailure> {
    let crowd = shared.crowds.entry(reserve.crowd_name()).or_default();
    let added = crowd.within_means(asked).max(-reserve.cash(chain)?.saturating_to::<i128>());
    let amount = U256::from(added.unsigned_abs());
    if added > 0 {
        supply(chain, reserve, amount)?;
    } else if added < 0 {
        withdraw(chain, reserve, amount)?;
    }
    crowd.supplied = crowd.supplied.map(|supplied| supplied.saturating_add(added));
    Ok(added)
}

/// Where the supply cap has no room for it, the cap is raised by that much.
fn supply(chain: &mut dyn Chain, reserve: &Reserve, amount: U256) -> Result<(), ChainError> {
    let asset = reserve.token.address;
    let [cap, _] = reserve.caps(chain)?;
    if reserve.supply_room(chain)?.is_some_and(|room| room < amount) {
        let raised = cap.to::<u64>() + reserve.token.units(amount).ceil() as u64;
        Change { supply_cap: Some(raised), ..Change::default() }.apply(chain, asset)?;
    }
    funding::top_up(chain, &reserve.token, CROWD, amount, "supply a reserve of Aave's")?;
    funding::allow(chain, &reserve.token, CROWD, POOL)?;
    govern(chain, CROWD, POOL, &IPool::supplyCall { asset, amount, onBehalfOf: CROWD, referralCode: 0 })
}

fn withdraw(chain: &mut dyn Chain, reserve: &Reserve, amount: U256) -> Result<(), ChainError> {
    let asset = reserve.token.address;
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
    chain.set_storage(reserve.a_token, slot, U256::ZERO)
}
