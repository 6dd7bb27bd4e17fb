//! A price feed with the usual aggregator interface, which answers from storage that the episode writes.
//!
//! It is assembled here so that a fork or a state file needs neither a compiler nor a download.

use alloy_primitives::{Address, Bytes, U256, uint};
use alloy_sol_types::{Revert, SolCall, SolError, SolValue, sol};
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_model::Price;

use super::assembly::{Assembly, op};
use crate::abi::try_view;

sol! {
    #[sol(abi)]
    interface IFeed {
        function decimals() returns (uint8);
        function latestAnswer() returns (int256);
        function latestTimestamp() returns (uint256);
        function latestRound() returns (uint256);
        /// The answer again, for lenders that ask by this name.
        function price() returns (uint256);
        function latestRoundData() returns (uint80 roundId, int256 answer, uint256 startedAt, uint256 updatedAt, uint80 answeredInRound);
        function getRoundData(uint80 id) returns (uint80 roundId, int256 answer, uint256 startedAt, uint256 updatedAt, uint80 answeredInRound);
        function description() returns (string);
        function version() returns (uint256);
    }
}

/// Far from the slots of whatever contract the feed replaces.
const ANSWER: U256 = uint!(0x6761756e746c65742f666565642f616e73776572_U256);
const TIME: U256 = uint!(0x6761756e746c65742f666565642f74696d65_U256);

/// A round is at this slot plus its time: its answer, and then in the low 64 bits the time of the round before, or 0.
const ROUNDS: U256 = uint!(0x6761756e746c65742f666565642f726f756e64730000000000000000_U256);
/// That of the aggregators on Base.
const VERSION: u8 = 6;

enum Word {
    Stored(U256),
    Constant(u8),
}

/// Puts a feed that has only a latest answer at an address. The replica has this code, and so its hash depends on it.
pub fn install(chain: &mut dyn Chain, feed: Address, decimals: u8) -> Result<(), ChainError> {
    chain.set_code(feed, code(decimals, None))
}

/// The latest answer of a feed with eight decimals. `None` if there is no feed, or its answer is not positive.
pub fn latest_price(chain: &mut dyn View, feed: Address) -> Result<Option<Price>, ChainError> {
    let answer = try_view(chain, feed, &IFeed::latestAnswerCall {})?;
    Ok(answer.and_then(|answer| Price::from_feed(answer.try_into().ok()?)))
}

/// Whether an answer has ever been published at an address.
pub fn is_installed(chain: &mut dyn Chain, feed: Address) -> Result<bool, ChainError> {
    Ok(!chain.storage(feed, TIME)?.is_zero())
}

/// Publishes an answer at a time, which is also the round's number.
pub fn publish(chain: &mut dyn Chain, feed: Address, answer: U256, time: u64) -> Result<(), ChainError> {
    chain.set_storage(feed, ANSWER, answer)?;
    chain.set_storage(feed, TIME, U256::from(time))
}

/// Puts a feed that also has a description and past rounds at an address, in place of any code that was there.
pub fn install_with_rounds(
    chain: &mut dyn Chain,
    feed: Address,
    decimals: u8,
    description: &str,
) -> Result<(), ChainError> {
    let now = U256::from(chain.block().time);
    chain.set_code(feed, code(decimals, Some(description)))?;
    chain.set_storage(feed, TIME, now)?;
    chain.set_storage(feed, ROUNDS + now, U256::ZERO)
}

/// Publishes an answer now, and keeps it as a round. A second answer at one time replaces the first.
pub fn publish_round(chain: &mut dyn Chain, feed: Address, answer: U256) -> Result<(), ChainError> {
    let now = chain.block().time;
    let slot = ROUNDS + U256::from(now);
    let mut previous: u64 = chain.storage(feed, TIME)?.wrapping_to();
    if previous == now {
        previous = chain.storage(feed, slot)?.wrapping_to();
    }
    chain.set_storage(feed, slot, answer << 64 | U256::from(previous))?;
    publish(chain, feed, answer, now)
}

/// What both kinds of feed have comes first, and so costs the same gas in each.
fn code(decimals: u8, description: Option<&str>) -> Bytes {
    use Word::{Constant, Stored};
    let round = vec![Stored(TIME), Stored(ANSWER), Stored(TIME), Stored(TIME), Stored(TIME)];
    let getters = [
        (IFeed::latestAnswerCall::SELECTOR, vec![Stored(ANSWER)]),
        (IFeed::latestRoundDataCall::SELECTOR, round),
        (IFeed::decimalsCall::SELECTOR, vec![Constant(decimals)]),
        (IFeed::latestTimestampCall::SELECTOR, vec![Stored(TIME)]),
        (IFeed::latestRoundCall::SELECTOR, vec![Stored(TIME)]),
        (IFeed::priceCall::SELECTOR, vec![Stored(ANSWER)]),
    ];
    let mut selectors: Vec<_> = getters.iter().map(|(selector, _)| *selector).collect();
    if description.is_some() {
        selectors.extend([
            IFeed::descriptionCall::SELECTOR,
            IFeed::versionCall::SELECTOR,
            IFeed::getRoundDataCall::SELECTOR,
        ]);
    }

    let mut code = Assembly::default();
    code.push(&[0]).ops(&[op::CALLDATALOAD]).push(&[224]).ops(&[op::SHR]);
    for selector in selectors {
        code.ops(&[op::DUP1]).push(&selector).ops(&[op::EQ]).jump_if(selector);
    }
    code.push(&[0]).ops(&[op::DUP1, op::REVERT]);
    for (selector, words) in getters {
        code.label(selector);
        for (offset, word) in (0..=u8::MAX).step_by(32).zip(&words) {
            match word {
                Stored(slot) => code.push_word(*slot).ops(&[op::SLOAD]),
                Constant(value) => code.push(&[*value]),
            };
            code.store_at(offset);
        }
        code.end(op::RETURN, 32 * words.len() as u8);
    }
    if let Some(description) = description {
        code.label(IFeed::descriptionCall::SELECTOR).end_with(op::RETURN, &description.abi_encode());
        code.label(IFeed::versionCall::SELECTOR).end_with(op::RETURN, &U256::from(VERSION).abi_encode());
        get_round_data(code.label(IFeed::getRoundDataCall::SELECTOR));
    }
    code.finish()
}

/// A round's number is its time. Callers count down from one, so a number that is N short of a round's means the Nth
/// round before that. The comments show the stack, with its top last.
fn get_round_data(code: &mut Assembly) {
    let to_previous = |code: &mut Assembly| {
        code.push_word(ROUNDS).ops(&[op::ADD, op::SLOAD]).push(&[0xff; 8]).ops(&[op::AND]);
    };
    // id, round
    code.push(&[4]).ops(&[op::CALLDATALOAD]).push_word(TIME).ops(&[op::SLOAD]);
    code.ops(&[op::DUP1, op::DUP3, op::GT]).jump_if("no data");

    // Finds the earliest round at or after the id: id, round, previous
    to_previous(code.label("find").ops(&[op::DUP1]));
    code.ops(&[op::DUP1, op::ISZERO]).jump_if("found");
    code.ops(&[op::DUP3, op::DUP2, op::LT]).jump_if("found");
    code.ops(&[op::SWAP1, op::POP]).jump("find");

    // id, round, rounds still to go back
    code.label("found").ops(&[op::POP, op::DUP2, op::DUP2, op::SUB]);
    code.label("back").ops(&[op::DUP1, op::ISZERO]).jump_if("answer");
    to_previous(code.push(&[1]).ops(&[op::SWAP1, op::SUB, op::SWAP1]));
    code.ops(&[op::DUP1, op::ISZERO]).jump_if("no data");
    code.ops(&[op::SWAP1]).jump("back");

    // id, round
    code.label("answer").ops(&[op::POP, op::DUP1]).store_at(64).ops(&[op::DUP1]).store_at(96);
    code.push_word(ROUNDS).ops(&[op::ADD, op::SLOAD]).push(&[64]).ops(&[op::SHR]).store_at(32);
    code.ops(&[op::DUP1]).store_at(0).store_at(128).end(op::RETURN, 160);

    code.label("no data").end_with(op::REVERT, &Revert::from("No data present").abi_encode());
}
