//! What those in charge of a contract can do to its users. Pauses and blacklists are as Circle's tokens have them.

use std::sync::Arc;

use alloy_primitives::{Address, U256};
use alloy_sol_types::{SolCall, sol};
use gauntlet_chain::{Call, Chain};
use gauntlet_defi::Names;
use gauntlet_defi::abi::{call, try_view};
use gauntlet_gate::{Hazard, SetupFailure, encode_call};
use gauntlet_model::{Amount, Problem};
use gauntlet_scenarios::events::{AnyCall, Blacklist, Pause};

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

pub(super) fn pause(chain: &mut dyn Chain, pause: &Pause, names: &Names) -> Result<Hazard, SetupFailure> {
    let (token, pauser) = in_charge(chain, names, &pause.token, &ICircle::pauserCall {})?;
    Ok(on_and_off(call(pauser, token, &ICircle::pauseCall {}), call(pauser, token, &ICircle::unpauseCall {})))
}

pub(super) fn blacklist(
    chain: &mut dyn Chain,
    listing: &Blacklist,
    names: &Names,
) -> Result<Hazard, SetupFailure> {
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
    getter: &C,
) -> Result<(Address, Address), SetupFailure> {
    let token = names.token("token", token)?;
    let lacking = || {
        Problem::new(format!("{} has no {}", token.symbol, C::SIGNATURE))
            .help("use a `call` event")
            .at("token")
    };
    Ok((token.address, try_view(chain, token.address, getter)?.ok_or_else(lacking)?))
}

fn on_and_off(on: Call, off: Call) -> Hazard {
    Box::new(move |chain, shared| {
        shared.record_event(&chain.send_as(on.clone())?)?;
        let off = off.clone();
        Ok(Some(Arc::new(move |chain, shared| shared.record_event(&chain.send_as(off.clone())?))))
    })
}

pub(super) fn any_call(written: &AnyCall, names: &Names) -> Result<Hazard, Problem> {
    let from = names.address(&written.from).map_err(|problem| problem.at("from"))?;
    let encoded =
        encode_call(&names.as_agent(from), &written.to, written.function.as_deref(), &written.args)?;
    let value = match written.value {
        Some(Amount::Exact(ether)) => {
            ether.to_raw(18).map_err(|message| Problem::new(message).at("value"))?
        }
        Some(Amount::Share(_)) => return Err(Problem::new("give this in ETH").at("value")),
        None => U256::ZERO,
    };
    let call = Call::new(from, encoded.to, encoded.data).with_value(value);
    let may_fail = written.may_fail;
    Ok(Box::new(move |chain, shared| {
        if !call.data.is_empty() && !chain.has_code(encoded.to)? {
            return Err(SetupFailure::Input(Problem::new(format!("there is no contract at {}", encoded.to))));
        }
        // The ETH is new, so that no agent's gas allowance pays for it.
        let balance = chain.account(from)?.balance;
        chain.set_balance(from, balance.saturating_add(value))?;
        let receipt = chain.send_as(call.clone())?;
        if receipt.succeeded() || !may_fail {
            shared.record_event(&receipt)?
        } else {
            chain.set_balance(from, balance)?
        }
        Ok(None)
    }))
}
