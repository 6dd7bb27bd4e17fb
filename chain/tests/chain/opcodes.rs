//! The embedded engine runs plain opcodes in a loop of its own. Stock op-revm says what they must do.

use std::cell::Cell;

use alloy_primitives::{Address, Bytes, U256};
use gauntlet_chain::{BASE, Block, Call, Chain, Embedded, Hardfork, Head, Output, State, Transaction};
use gauntlet_testkit::for_all;
use op_revm::{DefaultOp, OpBuilder, OpTransaction};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use revm::bytecode::opcode::*;
use revm::context::{CfgEnv, TxEnv};
use revm::database::InMemoryDB;
use revm::state::{AccountInfo, Bytecode};
use revm::{Context, ExecuteEvm};

use crate::world_at;

const CONTRACT: Address = Address::repeat_byte(0xc0);
const SENDER: Address = Address::repeat_byte(0x5e);
/// Before `PUSH0`, with it, in Jovian, and under the latest rules.
const TIMES: [u64; 4] = [1_700_000_000, 1_705_000_000, 1_767_225_600, 1_800_000_000];

#[derive(Clone, Debug)]
enum Piece {
    Code(Vec<u8>),
    /// Jumps over an `ADD`, or `misses` its `JUMPDEST`. With `apart`, another opcode follows the target's push.
    Jump {
        condition: Option<U256>,
        apart: bool,
        misses: bool,
    },
}

pub fn push(word: U256) -> Vec<u8> {
    let bytes = word.byte_len().max(1);
    [&[PUSH0 + bytes as u8], &word.to_be_bytes::<32>()[32 - bytes..]].concat()
}

pub fn word() -> impl Strategy<Value = U256> {
    let near_a_power = (select(&[0, 5, 8, 32, 63, 64, 128, 192, 255, 256][..]), 0..3u64)
        .prop_map(|(bits, more)| (U256::ONE << bits as usize) + U256::from(more) - U256::ONE);
    let of_any_length =
        (any::<[u8; 32]>(), 0..256usize).prop_map(|(bytes, cut)| U256::from_be_bytes(bytes) >> cut);
    prop_oneof![near_a_power, of_any_length, (0..300u64).prop_map(U256::from)]
}

fn piece() -> impl Strategy<Value = Piece> {
    let arithmetic = || select((ADD..=SIGNEXTEND).chain(LT..=SAR).collect::<Vec<_>>());
    let plain = select((DUP1..=SWAP16).chain([POP, JUMPDEST, GAS, PC, MSIZE, PUSH0]).collect::<Vec<_>>());
    let code = prop_oneof![
        60 => (word(), word(), arithmetic()).prop_map(|(a, b, opcode)| [push(a), push(b), vec![opcode]].concat()),
        20 => arithmetic().prop_map(|opcode| vec![DUP1, opcode]),
        60 => plain.prop_map(|opcode| vec![opcode]),
        20 => word().prop_map(push),
        30 => (0..200u8, select(&[MLOAD, MSTORE][..])).prop_map(|(offset, opcode)| vec![PUSH1, offset, opcode]),
        1 => (word(), select(&[MLOAD, MSTORE, JUMP, JUMPI][..])).prop_map(|(a, opcode)| [push(a), vec![opcode]].concat()),
        5 => (1..=32u8).prop_map(|bytes| [vec![PUSH0 + bytes], vec![JUMPDEST; bytes.into()]].concat()),
    ];
    let jump = (proptest::option::of(word()), any::<bool>(), proptest::bool::weighted(0.03));
    prop_oneof![
        6 => code.prop_map(Piece::Code),
        1 => jump.prop_map(|(condition, apart, misses)| Piece::Jump { condition, apart, misses }),
    ]
}

/// Fills the stack to `depth`, runs the pieces, and returns its memory with up to 20 words from the stack.
fn program(depth: usize, pieces: &[Piece]) -> Bytes {
    let mut code: Vec<_> = (0..depth).flat_map(|number| [PUSH1, number as u8]).collect();
    for piece in pieces {
        match piece {
            Piece::Code(more) => code.extend(more),
            Piece::Jump { condition, apart, misses } => {
                code.extend(condition.iter().copied().flat_map(push));
                let target = code.len() + 5 + usize::from(*apart) - usize::from(*misses);
                code.extend([PUSH2, (target >> 8) as u8, target as u8]);
                code.extend(apart.then_some(JUMPDEST));
                code.extend([if condition.is_some() { JUMPI } else { JUMP }, ADD, JUMPDEST]);
            }
        }
    }
    code.extend([MSIZE, MSTORE].repeat(depth.min(20)));
    code.extend([MSIZE, PUSH1, 0, RETURN]);
    code.into()
}

/// The gas used, and what it returned.
fn stock(code: &Bytes, time: u64, gas_limit: u64) -> (u64, Option<Bytes>) {
    let mut db = InMemoryDB::default();
    db.insert_account_info(CONTRACT, AccountInfo::from_bytecode(Bytecode::new_legacy(code.clone())));
    let config = CfgEnv::new_with_spec(Hardfork::at(BASE, time).spec());
    let base = TxEnv { caller: SENDER, kind: CONTRACT.into(), gas_limit, ..TxEnv::default() };
    let transaction = OpTransaction { enveloped_tx: Some(Bytes::new()), ..OpTransaction::new(base) };
    let result = Context::op().with_db(db).with_cfg(config).build_op().transact_one(transaction).unwrap();
    (result.tx_gas_used(), result.output().filter(|_| result.is_success()).cloned())
}

fn embedded(code: &Bytes, time: u64, gas_limit: u64) -> (u64, Option<Bytes>) {
    let mut chain =
        Embedded::new(world_at(BASE, Block { time, ..Head::offline("").block }, State::default()));
    chain.set_code(CONTRACT, code.clone()).unwrap();
    let receipt = chain.send(&Transaction::deposit(Call::new(SENDER, CONTRACT, []), gas_limit, 0)).unwrap();
    (receipt.gas_used, if let Output::Returned(data) = receipt.output { Some(data) } else { None })
}

#[test]
fn random_programs_end_as_they_do_in_stock_op_revm() {
    const CASES: u32 = 8_000;
    let depth = prop_oneof![1 => 0..20usize, 6 => Just(40), 2 => 1_010..=1_024usize];
    let returned = Cell::new(0);
    for_all(
        CASES,
        (depth, vec(piece(), 0..25), select(&TIMES[..]), 1..150u64),
        |(depth, pieces, time, short)| {
            let code = program(depth, &pieces);
            let (gas, output) = stock(&code, time, 1_000_000);
            returned.set(returned.get() + u32::from(output.is_some()));
            for limit in [1_000_000, gas, gas - 1, gas - short].map(|limit| limit.max(21_000)) {
                assert_eq!(
                    embedded(&code, time, limit),
                    stock(&code, time, limit),
                    "{code} with {limit} gas"
                );
            }
        },
    );
    assert!((CASES / 2..CASES * 9 / 10).contains(&returned.get()), "{returned:?}");
}
