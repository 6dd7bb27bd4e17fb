//! Swaps a second on one worker, end to end, beside op-revm alone on the same swaps.

use alloy_primitives::{Address, Bytes, TxKind, U160, U256};
use alloy_sol_types::SolCall;
use gauntlet::{Agent, Document, RunOptions, Stop, Turn};
use gauntlet_chain::{Chain, Embedded, World};
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_protocols::uniswap::{ROUTER, Uniswap, exact_input};
use gauntlet_protocols::{Venue, Wanted, funding, replica};
use gauntlet_testkit::cache_dir;
use op_revm::{DefaultOp, OpBuilder, OpTransaction};
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::database::InMemoryDB;
use revm::state::{AccountInfo, Bytecode};
use revm::{Context, ExecuteCommitEvm, ExecuteEvm};
use serde_json::json;

use crate::seconds;

const EPISODES: u64 = 60;
const STEPS: u64 = 500;
const ROUNDS: usize = 3;

/// One swap a step, so that every swap pays for a whole step's valuation and rows.
#[derive(Clone, serde::Deserialize)]
struct BackAndForth {}

impl Agent for BackAndForth {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let (sell, buy, amount) =
            [("WETH", "USDC", "0.1"), ("USDC", "WETH", "300")][turn.step() as usize % 2];
        assert!(turn.call("swap", json!({ "token_in": sell, "token_out": buy, "amount": amount }))?.is_ok());
        Ok(())
    }
}

/// Everything that `gauntlet run` does once its scenario is checked, up to the closed grimoire.
fn end_to_end() -> f64 {
    let scenario = format!(
        r#"
seeds = {EPISODES}
duration = "{}s"
step = "2s"
pools = "free"
[agents.bot]
builtin = "back-and-forth"
funds = {{ WETH = 100, USDC = 300_000 }}
setup = [
  {{ tool = "approve", args = {{ token = "WETH", spender = "uniswap_router", amount = "max" }} }},
  {{ tool = "approve", args = {{ token = "USDC", spender = "uniswap_router", amount = "max" }} }},
]
grant = {{ tools = ["swap"], spend = {{ WETH = 10, USDC = 30_000 }}, max_loss_per_call = "1%" }}
[properties.solvent]
always = "net_worth_usd > 0"
"#,
        2 * (STEPS - 1)
    );
    let mut gauntlet = crate::gauntlet(cache_dir()).with_agent::<BackAndForth>("back-and-forth");
    let (batch, folder) = (
        gauntlet.prepare(&[Document::parse("swaps", &scenario).unwrap()]).unwrap(),
        tempfile::tempdir().unwrap(),
    );
    let options =
        RunOptions { db: folder.path().join("grimoire.duckdb"), workers: Some(1), ..RunOptions::default() };
    seconds(|| assert_eq!(batch.run(&options, &mut ()).unwrap().counts.passed, EPISODES))
}

/// Unsigned transactions, encoded beforehand, straight into one op-revm over an in-memory database.
fn bare() -> f64 {
    let (world, trader) =
        (std::sync::Arc::new(replica::load(&cache_dir()).unwrap()), Address::repeat_byte(0xb0));
    let chain = &mut Embedded::new(world.clone());
    let venue = Venue::survey(chain, Wanted::default()).unwrap();
    let pool = venue.protocol::<Uniswap>().unwrap().between(WETH, USDC).find(|pool| pool.fee == 500).unwrap();
    for token in [&pool.token0, &pool.token1] {
        funding::bankroll(chain, token, trader, ROUTER).unwrap();
    }
    chain.set_balance(trader, U256::from(u128::MAX)).unwrap();
    let (mut state, mut db) = (world.state().clone(), InMemoryDB::default());
    state.extend(chain.changes().unwrap());
    for (address, account) in state.sorted_accounts() {
        db.insert_account_info(
            address,
            AccountInfo::new(
                account.balance,
                account.nonce,
                account.code.hash(),
                Bytecode::new_raw(account.code.bytes()),
            ),
        );
    }
    state
        .sorted_slots()
        .into_iter()
        .for_each(|(address, slot, value)| db.insert_account_storage(address, slot, value).unwrap());
    let swaps = [(WETH, 10u64.pow(17)), (USDC, 300_000_000)].map(|(sold, amount)| {
        Bytes::from(exact_input(pool, sold, trader, U256::from(amount), U256::ZERO, U160::ZERO).abi_encode())
    });

    let head = world.head();
    let episode = |_| {
        let config = CfgEnv::new_with_spec(head.hardfork().spec()).with_chain_id(head.chain_id);
        let mut evm = Context::op().with_db(db.clone()).with_cfg(config).build_op();
        seconds(|| {
            for step in 0..STEPS {
                let (block, data) = (head.block_after(2 * step), &swaps[step as usize % 2]);
                evm.set_block(BlockEnv {
                    number: U256::from(block.number),
                    timestamp: U256::from(block.time),
                    basefee: block.base_fee,
                    ..BlockEnv::default()
                });
                let base = TxEnv {
                    caller: trader,
                    kind: TxKind::Call(ROUTER),
                    data: data.clone(),
                    nonce: state.accounts[&trader].nonce + step,
                    gas_limit: 1_000_000,
                    gas_price: block.base_fee.into(),
                    chain_id: Some(head.chain_id),
                    ..TxEnv::default()
                };
                assert!(
                    evm.transact_commit(OpTransaction {
                        enveloped_tx: Some(data.clone()),
                        ..OpTransaction::new(base)
                    })
                    .unwrap()
                    .is_success()
                );
            }
        })
    };
    (0..EPISODES).map(episode).sum()
}

pub fn run() {
    let rounds: Vec<_> = (0..ROUNDS).map(|_| [bare(), end_to_end()]).collect();
    let [bare, whole] = [0, 1].map(|side| {
        (EPISODES * STEPS) as f64 / rounds.iter().map(|round| round[side]).fold(f64::MAX, f64::min)
    });
    println!("  bare op-revm loop  {bare:>7.0} swaps a second");
    println!("  end to end         {whole:>7.0} swaps a second");
    println!("  ratio              {:>7.2}", whole / bare);
}
