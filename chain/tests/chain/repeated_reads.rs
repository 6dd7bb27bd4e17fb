//! A read that is asked for again and again comes from a memo or a trace. Stock op-revm says what it must give.

use std::cell::Cell;

use alloy_primitives::{Address, Bytes, U256};
use gauntlet_chain::{BASE, Block, Call, Chain, Embedded, Hardfork, Head, Output, State, View};
use gauntlet_testkit::for_all;
use op_revm::{DefaultOp, OpBuilder, OpTransaction};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use revm::bytecode::opcode::*;
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::database::InMemoryDB;
use revm::state::{AccountInfo, Bytecode};
use revm::{Context, ExecuteEvm};

use crate::opcodes::{push, word};
use crate::world_at;

const OUTER: Address = Address::repeat_byte(0xc0);
const INNER: Address = Address::repeat_byte(0xc1);
const SENDER: Address = Address::repeat_byte(0x5e);
const SLOTS: u8 = 4;
const OPENING: u64 = 1_767_225_600;

/// Code that leaves one more word on the stack.
fn expression() -> impl Strategy<Value = Vec<u8>> {
    let leaf = prop_oneof![
        10 => (0..SLOTS).prop_map(|slot| vec![PUSH1, slot, SLOAD]),
        3 => word().prop_map(push),
        1 => select(&[TIMESTAMP, NUMBER, RETURNDATASIZE, CALLER][..]).prop_map(|opcode| vec![opcode]),
        3 => (0..100u8, select(&[MLOAD, CALLDATALOAD][..])).prop_map(|(at, opcode)| vec![PUSH1, at, opcode]),
    ];
    leaf.prop_recursive(3, 8, 2, |inner| {
        let binary =
            (ADD..=SMOD).chain([SIGNEXTEND]).chain(LT..=SAR).filter(|it| ![ISZERO, NOT].contains(it));
        prop_oneof![
            40 => (vec(inner.clone(), 2), select(binary.collect::<Vec<_>>())).prop_map(then),
            6 => (vec(inner.clone(), 1), select(&[ISZERO, NOT][..])).prop_map(then),
            4 => (vec(inner.clone(), 3), select(&[ADDMOD, MULMOD][..])).prop_map(then),
            1 => (vec(inner.clone(), 2), Just(EXP)).prop_map(then),
            2 => inner.clone().prop_map(|code| [code, vec![PUSH1, 3, AND, SLOAD]].concat()),
            1 => inner.prop_map(|code| [code, vec![PUSH1, 1, AND, PUSH1, 32, SWAP1, KECCAK256]].concat()),
        ]
    })
}

fn then((operands, opcode): (Vec<Vec<u8>>, u8)) -> Vec<u8> {
    [operands.concat(), vec![opcode]].concat()
}

/// Code that leaves the stack as it was.
fn statement(may_call: bool) -> impl Strategy<Value = Vec<u8>> {
    let store = || {
        let opcode = prop_oneof![9 => Just(MSTORE), 1 => Just(MSTORE8)];
        (expression(), 0..100u8, opcode)
            .prop_map(|(value, at, opcode)| [value, vec![PUSH1, at, opcode]].concat())
    };
    let skip = |(condition, body): (Vec<u8>, Vec<u8>)| {
        let jump = vec![PC, PUSH2, ((body.len() + 6) >> 8) as u8, (body.len() + 6) as u8, ADD, JUMPI];
        [condition, jump, body, vec![JUMPDEST]].concat()
    };
    let copy = (0..60u8, 0..60u8, 0..60u8, select(&[MCOPY, CALLDATACOPY, CODECOPY][..]))
        .prop_map(|(length, from, to, opcode)| vec![PUSH1, length, PUSH1, from, PUSH1, to, opcode]);
    let call = (0..70u8, 0..70u8, select(&[STATICCALL, DELEGATECALL][..])).prop_map(|(room, to, opcode)| {
        let areas = vec![PUSH1, room, PUSH1, to, PUSH1, 100, PUSH1, 5];
        let rest = vec![GAS, opcode, PUSH1, 160, MSTORE, RETURNDATASIZE, PUSH0, PUSH1, 200, RETURNDATACOPY];
        [areas, push(INNER.into_word().into()), rest].concat()
    });
    prop_oneof![
        24 => store(),
        6 => (expression(), store()).prop_map(skip),
        1 => (expression(), Just(vec![PUSH1, 40, PUSH1, 7, REVERT])).prop_map(skip),
        4 => copy,
        u32::from(may_call) * 6 => call,
    ]
}

fn program(may_call: bool) -> impl Strategy<Value = Bytes> {
    let end = select(&[[PUSH1, 101, PUSH1, 3], [MSIZE, JUMPDEST, PUSH1, 0]][..]);
    (vec(statement(may_call), 3..10), end)
        .prop_map(|(body, end)| [body.concat(), end.into(), vec![RETURN]].concat().into())
}

#[derive(Clone, Debug)]
enum Change {
    Slot(Address, u8, U256),
    /// By so little that the code most likely takes the same way.
    Nudge(Address, u8),
    Time(u64),
    /// The inner contract gets its other code, or its first again.
    Code,
}

fn change() -> impl Strategy<Value = Change> {
    let slot = || (select(&[OUTER, OUTER, OUTER, INNER][..]), 0..SLOTS);
    prop_oneof![
        10 => (slot(), word()).prop_map(|((owner, slot), value)| Change::Slot(owner, slot, value)),
        10 => slot().prop_map(|(owner, slot)| Change::Nudge(owner, slot)),
        4 => (1..100u64).prop_map(Change::Time),
        1 => Just(Change::Code),
    ]
}

fn stock(chain: &mut Embedded, call: &Call) -> Output {
    let mut db = InMemoryDB::default();
    for owner in [OUTER, INNER] {
        let code = Bytecode::new_legacy(chain.account(owner).unwrap().code.bytes());
        db.insert_account_info(owner, AccountInfo::from_bytecode(code));
        for slot in (0..SLOTS).map(U256::from) {
            db.insert_account_storage(owner, slot, chain.storage(owner, slot).unwrap()).unwrap();
        }
    }
    let Block { number, time, .. } = chain.block();
    let block = BlockEnv { number: U256::from(number), timestamp: U256::from(time), ..BlockEnv::default() };
    let config = CfgEnv::new_with_spec(Hardfork::at(BASE, OPENING).spec());
    let base = TxEnv { caller: SENDER, kind: OUTER.into(), data: call.data.clone(), ..TxEnv::default() };
    let transaction = OpTransaction { enveloped_tx: Some(Bytes::new()), ..OpTransaction::new(base) };
    let mut evm = Context::op().with_db(db).with_cfg(config).with_block(block).build_op();
    let result = evm.transact_one(transaction).unwrap();
    let data = result.output().unwrap().clone();
    if result.is_success() { Output::Returned(data) } else { Output::Reverted(data) }
}

#[test]
fn random_reads_give_what_stock_op_revm_does_as_state_time_and_code_change() {
    const CASES: u32 = 600;
    const CHANGES: usize = 100;
    let changed = Cell::new(0);
    let steps = vec((change(), proptest::bool::weighted(0.1)), CHANGES);
    let inputs = (
        program(true),
        [program(false), program(false)],
        vec(word(), 2 * usize::from(SLOTS)),
        steps,
        any::<[u8; 32]>(),
    );
    for_all(CASES, inputs, |(outer, mut inners, values, steps, data)| {
        let opening = Block { time: OPENING, ..Head::offline("").block };
        let chain = &mut Embedded::new(world_at(BASE, opening, State::default()));
        chain.set_code(OUTER, outer).unwrap();
        chain.set_code(INNER, inners[0].clone()).unwrap();
        for (index, value) in values.into_iter().enumerate() {
            chain.set_storage([OUTER, INNER][index % 2], U256::from(index / 2), value).unwrap();
        }
        let (call, mut last) = (Call::new(SENDER, OUTER, data), None);
        for (change, is_undone) in steps {
            let checkpoint = chain.checkpoint().unwrap();
            match change {
                Change::Slot(owner, slot, value) => chain.set_storage(owner, U256::from(slot), value),
                Change::Nudge(owner, slot) => {
                    let value = chain.storage(owner, U256::from(slot)).unwrap().wrapping_add(U256::from(4));
                    chain.set_storage(owner, U256::from(slot), value)
                }
                Change::Time(seconds) => chain.set_block(chain.block().after(seconds, chain.hardfork())),
                Change::Code => {
                    inners.swap(0, 1);
                    chain.set_code(INNER, inners[0].clone())
                }
            }
            .unwrap();
            let output = chain.call(&call).unwrap();
            assert_eq!(output, stock(chain, &call));
            changed.set(changed.get() + usize::from(last.replace(output.clone()) != Some(output)));
            if is_undone {
                chain.rollback(checkpoint).unwrap();
                assert_eq!(chain.call(&call).unwrap(), stock(chain, &call));
            }
        }
    });
    assert!(changed.get() > CASES as usize * CHANGES / 5, "{changed:?}");
}
