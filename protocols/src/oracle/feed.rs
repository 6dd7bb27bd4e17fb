//! A price feed that answers as Chainlink's do, from two storage slots that the episode writes.
//!
//! It is assembled here so that a fork or a state file needs neither a compiler nor a download.

use alloy_primitives::{Address, Bytes, U256, uint};
use alloy_sol_types::{SolCall, sol};
use gauntlet_chain::{Chain, ChainError};

sol! {
    #[sol(abi)]
    interface IFeed {
        function decimals() returns (uint8);
        function latestAnswer() returns (int256);
        function latestTimestamp() returns (uint256);
        function latestRound() returns (uint256);
        /// What Morpho asks of an oracle.
        function price() returns (uint256);
        function latestRoundData() returns (uint80 roundId, int256 answer, uint256 startedAt, uint256 updatedAt, uint80 answeredInRound);
    }
}

/// Far from the slots of whatever contract the feed replaces.
const ANSWER: U256 = uint!(0x6761756e746c65742f666565642f616e73776572_U256);
const TIME: U256 = uint!(0x6761756e746c65742f666565642f74696d65_U256);

enum Word {
    Stored(U256),
    Constant(u8),
}

/// Puts the feed's code at an address, in place of any that was there.
pub fn install(chain: &mut dyn Chain, feed: Address, decimals: u8) -> Result<(), ChainError> {
    chain.set_code(feed, code(decimals))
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

fn code(decimals: u8) -> Bytes {
    use Word::{Constant, Stored};
    const PUSH1: u8 = 0x60;
    const PUSH2: u8 = 0x61;
    const PUSH4: u8 = 0x63;
    const PUSH32: u8 = 0x7f;
    let [eq, shr, calldataload, mstore, sload, jumpi, jumpdest, dup1, ret, revert] =
        [0x14, 0x1c, 0x35, 0x52, 0x54, 0x57, 0x5b, 0x80, 0xf3, 0xfd];
    let round = vec![Stored(TIME), Stored(ANSWER), Stored(TIME), Stored(TIME), Stored(TIME)];
    let functions = [
        (IFeed::latestAnswerCall::SELECTOR, vec![Stored(ANSWER)]),
        (IFeed::latestRoundDataCall::SELECTOR, round),
        (IFeed::decimalsCall::SELECTOR, vec![Constant(decimals)]),
        (IFeed::latestTimestampCall::SELECTOR, vec![Stored(TIME)]),
        (IFeed::latestRoundCall::SELECTOR, vec![Stored(TIME)]),
        (IFeed::priceCall::SELECTOR, vec![Stored(ANSWER)]),
    ];

    let mut dispatch = vec![PUSH1, 0, calldataload, PUSH1, 224, shr];
    let no_match = [PUSH1, 0, dup1, revert];
    let bodies_start = dispatch.len() + functions.len() * 11 + no_match.len();
    let mut bodies = Vec::new();
    for (selector, words) in functions {
        let target = ((bodies_start + bodies.len()) as u16).to_be_bytes();
        dispatch.extend([&[dup1, PUSH4][..], &selector, &[eq, PUSH2], &target, &[jumpi]].concat());
        bodies.push(jumpdest);
        for (offset, word) in (0..=u8::MAX).step_by(32).zip(&words) {
            match word {
                Stored(slot) => bodies.extend([&[PUSH32][..], &slot.to_be_bytes::<32>(), &[sload]].concat()),
                Constant(value) => bodies.extend([PUSH1, *value]),
            }
            bodies.extend([PUSH1, offset, mstore]);
        }
        bodies.extend([PUSH1, 32 * words.len() as u8, PUSH1, 0, ret]);
    }
    [dispatch, no_match.into(), bodies].concat().into()
}
