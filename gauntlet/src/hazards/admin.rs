//! What those in charge of a contract can do to its users.

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use alloy_sol_types::{SolCall, sol};
use gauntlet_agents::tools::encode_call;
use gauntlet_agents::{Names, Stop};
use gauntlet_chain::{Call, Chain, ChainError};
use gauntlet_model::{Amount, Percent, Problem};
use gauntlet_protocols::aave::Aave;
use gauntlet_protocols::aave::governance::Change;
use gauntlet_protocols::abi::{call, try_view};
use gauntlet_protocols::token::wrapped;
use gauntlet_scenarios::events::{AaveChange, AnyCall, Blacklist, Pause};

use super::{Hazard, must_land};
use crate::Error;

sol! {
    interface ICircle {
        function pauser() returns (address);
        function pause();
        function unpause();
        function blacklister() returns (address);
        function blacklist(address account);
        function unBlacklist(address account);
    }
}

pub(super) fn pause(chain: &mut dyn Chain, pause: &Pause, names: &Names) -> Result<Hazard, Error> {
    let (token, pauser) = in_charge(chain, names, &pause.token, &ICircle::pauserCall {})?;
    Ok(on_and_off(call(pauser, token, &ICircle::pauseCall {}), call(pauser, token, &ICircle::unpauseCall {})))
}

pub(super) fn blacklist(chain: &mut dyn Chain, listing: &Blacklist, names: &Names) -> Result<Hazard, Error> {
    let (token, admin) = in_charge(chain, names, &listing.token, &ICircle::blacklisterCall {})?;
    let account = names.address(&listing.account).map_err(|problem| problem.at("account"))?;
    Ok(on_and_off(
        call(admin, token, &ICircle::blacklistCall { account }),
        call(admin, token, &ICircle::unBlacklistCall { account }),
    ))
}

/// A token's address, and that of the holder of one of its roles.
fn in_charge<C: SolCall<Return = Address>>(
    chain: &mut dyn Chain,
    names: &Names,
    token: &str,
    role: &C,
) -> Result<(Address, Address), Error> {
    let token = names.token("token", token)?;
    let lacking = || {
        Problem::new(format!("{} has no {}", token.symbol, C::SIGNATURE))
            .help("use a `call` event")
            .at("token")
    };
    Ok((token.address, try_view(chain, token.address, role)?.ok_or_else(lacking)?))
}

fn on_and_off(on: Call, off: Call) -> Hazard {
    Box::new(move |chain, scene| {
        must_land(scene, &chain.send_as(on.clone())?)?;
        let off = off.clone();
        Ok(Some(Arc::new(move |chain, scene| must_land(scene, &chain.send_as(off.clone())?))))
    })
}

pub(super) fn change_aave(written: &AaveChange, names: &Names) -> Result<Hazard, Problem> {
    let asset = wrapped(names.token("token", &written.token)?.address);
    if names.venue.protocol::<Aave>().and_then(|aave| aave.reserve(asset)).is_none() {
        return Err(
            Problem::new(format!("this world has no Aave reserve of {}", &*written.token)).at("token")
        );
    }
    let [ltv, threshold, bonus] = [written.ltv, written.liquidation_threshold, written.liquidation_bonus]
        .map(|share| share.map(|share: Percent| share.of(U256::from(10_000)).to()));
    let AaveChange { frozen, paused, supply_cap, borrow_cap, .. } = *written;
    let change = Change { ltv, threshold, bonus, frozen, paused, supply_cap, borrow_cap };
    if change == Change::default() {
        return Err(
            Problem::new("this changes nothing").help("give a parameter, such as `liquidation_threshold`")
        );
    }
    Ok(Box::new(move |chain, _| match change.apply(chain, asset) {
        Err(ChainError::Engine(refusal)) => Err(Stop::Setup(Problem::new(refusal))),
        applied => Ok(applied.map(|()| None)?),
    }))
}

pub(super) fn any_call(written: &AnyCall, names: &Names) -> Result<Hazard, Problem> {
    let from = names.address(&written.from).map_err(|problem| problem.at("from"))?;
    let encoded =
        encode_call(&Names { me: from, ..*names }, &written.to, written.function.as_deref(), &written.args)?;
    let value = match written.value {
        Some(Amount::Exact(ether)) => {
            ether.to_raw(18).map_err(|message| Problem::new(message).at("value"))?
        }
        Some(Amount::Share(_)) => return Err(Problem::new("give this in ETH").at("value")),
        None => U256::ZERO,
    };
    let (call, may_fail) = (Call::new(from, encoded.to, encoded.data).with_value(value), written.may_fail);
    Ok(Box::new(move |chain, scene| {
        if !call.data.is_empty() && !chain.has_code(encoded.to)? {
            return Err(Stop::Setup(Problem::new(format!("there is no contract at {}", encoded.to))));
        }
        // The ETH is new, so that no agent's gas allowance pays for it.
        let balance = chain.account(from)?.balance;
        chain.set_balance(from, balance.saturating_add(value))?;
        let receipt = chain.send_as(call.clone())?;
        if receipt.succeeded() || !may_fail {
            must_land(scene, &receipt)?
        } else {
            chain.set_balance(from, balance)?
        }
        Ok(None)
    }))
}
