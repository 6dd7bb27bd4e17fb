//! What both engines promise.

use std::sync::Arc;

use alloy_primitives::{Address, Bytes, U256, address, bytes};
use gauntlet_chain::anvil::Anvils;
use gauntlet_chain::fees::L1Parameters;
use gauntlet_chain::{
    BASE, Block, Call, Chain, ChainError, Embedded, FixedWorld, Head, Receipt, Signer, State, View,
};
use gauntlet_testkit::{anvil, assert_has};

use crate::world_at;

const CLOCK: Address = Address::repeat_byte(0xc1);
/// Adds time, number and base fee to slot 0, and returns the slot.
const CLOCK_CODE: Bytes = bytes!("4243014801600054018060005560005260206000f3");
const ETHER: u64 = 10u64.pow(18);

fn world(time: u64) -> Arc<FixedWorld> {
    world_at(BASE, Block { time, ..Head::offline("").block }, State::default())
}

fn engines(time: u64) -> [Box<dyn Chain>; 2] {
    let anvil = Anvils::new(anvil()).chain(world(time), &State::default()).unwrap();
    [Box::new(Embedded::new(world(time))), Box::new(anvil)]
}

fn prepared<C: Chain + ?Sized>(chain: &mut C) -> &mut C {
    chain.set_code(CLOCK, CLOCK_CODE).unwrap();
    chain.set_balance(Signer::named("alice").address(), U256::from(ETHER)).unwrap();
    chain
}

fn tick(chain: &mut dyn Chain) -> Receipt {
    let alice = Signer::named("alice");
    let transaction =
        alice.sign(chain, Call::new(alice.address(), CLOCK, []).with_value(U256::from(5))).unwrap();
    chain.send(&transaction).unwrap()
}

const FEES: L1Parameters = L1Parameters {
    base_fee: 100_000_000,
    blob_base_fee: 5_000_000,
    base_fee_scalar: 2_269,
    blob_base_fee_scalar: 1_055_762,
    operator_fee_scalar: 7,
    operator_fee_constant: 500,
};
const JOVIAN: u64 = 1_767_225_600;

#[test]
fn a_rewind_restores_number_time_fees_and_state_together() {
    let receipts = engines(JOVIAN).map(|mut chain| {
        let chain = prepared(&mut *chain);
        let opening = chain.block();
        let outer = chain.checkpoint().unwrap();
        let first = tick(chain);
        assert_eq!(
            chain.storage(CLOCK, U256::ZERO).unwrap(),
            U256::from(opening.time + opening.number + opening.base_fee)
        );
        let inner = chain.checkpoint().unwrap();
        chain.set_block(Block { base_fee: 9_000_000_000, ..chain.head().block_after(86_400) }).unwrap();
        let later = tick(chain);
        chain.keep(inner);
        chain.rollback(outer).unwrap();
        assert_eq!((chain.block(), chain.storage(CLOCK, U256::ZERO).unwrap()), (opening, U256::ZERO));
        assert_eq!(tick(chain), first);
        (first, later)
    });
    assert_eq!(receipts[0], receipts[1]);
}

#[test]
fn reads_are_free_and_balances_reconcile_with_all_three_fees() {
    let receipts = engines(JOVIAN).map(|mut chain| {
        let chain = prepared(&mut *chain);
        FEES.store(chain).unwrap();
        let penniless = Call::new(Address::repeat_byte(9), CLOCK, []);
        assert!(chain.call(&penniless).unwrap().returned().is_some());
        assert_eq!(
            chain.slots_read(&penniless).unwrap().iter().filter(|(owner, _)| *owner == CLOCK).count(),
            1
        );
        assert_eq!(chain.storage(CLOCK, U256::ZERO).unwrap(), U256::ZERO);
        let receipt = tick(chain);
        // Jovian's operator fee is gas x scalar x 100 + constant. The tip is 0.001 gwei.
        assert_eq!(receipt.fees.operator, U256::from(receipt.gas_used * 700 + 500));
        assert_eq!(receipt.fees.l2, U256::from(receipt.gas_used * 6_000_000));
        assert!(receipt.fees.l1 > U256::ZERO);
        let left = chain.account(Signer::named("alice").address()).unwrap().balance;
        assert_eq!(left, U256::from(ETHER - 5) - receipt.fees.total());
        receipt
    });
    assert_eq!(receipts[0], receipts[1]);
}

#[test]
fn gas_and_fees_agree_under_each_hardfork() {
    for time in [1_705_000_000, 1_711_000_000, 1_721_000_000, 1_740_000_000, 1_750_000_000] {
        let results = engines(time).map(|mut chain| {
            let (chain, alice) = (prepared(&mut *chain), Signer::named("alice"));
            FEES.store(chain).unwrap();
            let transaction = alice.sign(chain, Call::new(alice.address(), CLOCK, [7; 200])).unwrap();
            (chain.send(&transaction).unwrap(), chain.account(alice.address()).unwrap())
        });
        assert_eq!(results[0], results[1], "at {time}");
    }
}

#[test]
fn a_repeated_read_sees_every_change_of_state_or_block() {
    for mut chain in engines(JOVIAN) {
        let chain = prepared(&mut *chain);
        let read = |chain: &mut dyn Chain| {
            U256::from_be_slice(chain.call(&Call::new(CLOCK, CLOCK, [])).unwrap().returned().unwrap())
        };
        let first = read(chain);
        chain.set_storage(CLOCK, U256::ZERO, U256::from(100)).unwrap();
        assert_eq!(read(chain) - first, U256::from(100));
        chain.set_block(chain.head().block_after(20)).unwrap();
        assert_eq!(read(chain) - first, U256::from(100 + 20 + 10));
        chain.set_code(CLOCK, bytes!("60206000f3")).unwrap();
        assert_eq!(read(chain), U256::ZERO);
    }
}

#[test]
fn a_call_into_a_native_token_fails_by_name() {
    let (beryl, token) = (1_782_410_400, address!("0xb200000000000000000000000000000000000123"));
    for mut chain in engines(beryl) {
        let error = chain.call(&Call::new(CLOCK, token, [])).unwrap_err();
        assert_has(&error.to_string(), &["a B20 token", "native to Base"]);
    }
    assert!(Embedded::new(world(beryl - 1)).call(&Call::new(CLOCK, token, [])).is_ok());
}

#[test]
fn anvil_is_reused_with_nothing_left_over_and_replaced_once_dead() {
    let (anvils, world) = (Anvils::new(anvil()), world(JOVIAN));
    let lease = || anvils.chain(world.clone(), &State::default()).unwrap();
    let first = tick(prepared(&mut lease()));
    let mut chain = lease();
    assert_eq!(tick(prepared(&mut chain)), first);
    assert_eq!(anvils.started(), 1);

    let group = format!("-{}", chain.process_group().unwrap());
    assert!(std::process::Command::new("kill").args(["-9", "--", &group]).status().unwrap().success());
    let failure = std::iter::repeat_with(|| chain.account(CLOCK)).find_map(Result::err).unwrap();
    assert!(matches!(failure, ChainError::Died(_)), "{failure}");
    drop(chain);
    assert_eq!(tick(prepared(&mut lease())), first);
    assert_eq!(anvils.started(), 2);
}

#[test]
fn a_long_episode_moves_to_a_fresh_anvil_with_all_its_state() {
    let anvils = Anvils::new(anvil());
    let (mut referee, mut embedded) =
        (anvils.chain(world(JOVIAN), &State::default()).unwrap(), Embedded::new(world(JOVIAN)));
    for chain in [&mut referee as &mut dyn Chain, &mut embedded] {
        let chain = prepared(chain);
        for _ in 0..2_000 {
            chain.send_as(Call::new(Address::repeat_byte(9), CLOCK, [])).unwrap();
        }
        chain.set_block(chain.head().block_after(60)).unwrap();
    }
    assert_eq!(anvils.started(), 2);
    assert_eq!(tick(&mut referee), tick(&mut embedded));
}
