//! The events that act on the chain. Those that only move a price, a feed or the clock are the market's.

mod admin;
mod pools;

use alloy_primitives::Address;
use gauntlet_chain::Chain;
use gauntlet_defi::Names;
use gauntlet_defi::token::wrapped;
use gauntlet_gate::{EventKind, Hazard, Registry, SetupFailure, SharedState};
use gauntlet_model::Problem;
use gauntlet_scenarios::Scenario;
use gauntlet_scenarios::events::{Effect, Event};

/// For each of the scenario's events, what it does on the chain, if anything.
pub(crate) fn of(
    chain: &mut dyn Chain,
    scenario: &Scenario,
    registry: &Registry,
    names: &Names,
) -> Result<Vec<Option<Hazard>>, SetupFailure> {
    let mut hazards = Vec::new();
    for (index, event) in scenario.events.iter().enumerate() {
        let hazard = resolve(chain, event, registry, names);
        hazards.push(hazard.map_err(|failure| failure.at(event.key()).at(index).at("events"))?);
    }
    Ok(hazards)
}

/// To add a hazard that belongs to no protocol, give it a type in the scenario format, a function, and a line here.
fn resolve(
    chain: &mut dyn Chain,
    event: &Event,
    registry: &Registry,
    names: &Names,
) -> Result<Option<Hazard>, SetupFailure> {
    let (key, settings) = &event.written;
    Ok(Some(match &event.effect {
        Effect::PullLiquidity(pull) => pools::pull_liquidity(pull, names)?,
        Effect::Whale(whale) => pools::whale(whale, names)?,
        Effect::Pause(pause) => admin::pause(chain, pause, names)?,
        Effect::Blacklist(listing) => admin::blacklist(chain, listing, names)?,
        Effect::Call(call) => admin::any_call(call, names)?,
        Effect::OfProtocol(_) => (kind_of(key, registry)?.1.resolve)(settings, names)?,
        Effect::Oracle(fault) => {
            let token = wrapped(names.token("token", &fault.token)?.address);
            if names.catalog().oracle_price(chain, token)?.is_none() {
                return Err(Problem::new(format!("this world has no oracle for {}", &*fault.token))
                    .at("token")
                    .into());
            }
            return Ok(None);
        }
        Effect::Shock(_) | Effect::FeeSpike(_) | Effect::SequencerOutage(_) | Effect::Warp(_) => {
            return Ok(None);
        }
    }))
}

/// Whether two events may act on the same thing: they are of one kind, and no token, account or pool tells them apart.
pub(crate) fn overlap(one: &Event, other: &Event, shared: &SharedState) -> bool {
    let names = shared.names(Address::ZERO);
    let both = |key: &str| one.written.1[key].as_str().zip(other.written.1[key].as_str());
    let token = |name| names.catalog().token(name).ok().map(|token| wrapped(token.address));
    let pools =
        |name| Vec::from_iter(names.catalog().pools_named(name).iter().flatten().map(|pool| pool.id()));
    one.key() == other.key()
        && both("token").is_none_or(|(one, other)| token(one) == token(other))
        && both("account").is_none_or(|(one, other)| names.address(one).ok() == names.address(other).ok())
        && both("pool").is_none_or(|(one, other)| pools(one).iter().any(|pool| pools(other).contains(pool)))
}

/// A protocol's kind of event, with the name of that protocol.
pub(crate) fn kind_of<'a>(key: &str, registry: &'a Registry) -> Result<(&'a str, &'a EventKind), Problem> {
    let known = Effect::KEYS.into_iter().chain(registry.events().map(|(_, kind)| kind.key));
    registry.event(key).ok_or_else(|| Problem::unknown("key", key, known))
}
