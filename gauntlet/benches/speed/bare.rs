//! The swaps that every rival makes, and op-revm alone making them.

use std::sync::Arc;

use alloy_primitives::{Bytes, TxKind, U160, U256};
use alloy_sol_types::SolCall;
use gauntlet_chain::{Chain, Embedded, FixedWorld, Signer, World};
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_protocols::uniswap::{ROUTER, Uniswap, exact_input};
use gauntlet_protocols::{Catalog, Wanted, funding, replica};
use gauntlet_testkit::cache_dir;
use op_revm::{DefaultOp, OpBuilder, OpTransaction};
use revm::context::{BlockEnv, CfgEnv, TxEnv};
use revm::database::InMemoryDB;
use revm::state::{AccountInfo, Bytecode};
use revm::{Context, ExecuteCommitEvm, ExecuteEvm};

use crate::seconds;

pub struct Workload {
    /// The replica, with a trader who is rich and has approved the router.
    pub world: Arc<FixedWorld>,
    pub trader: Signer,
    /// 0.1 WETH for USDC, and 300 USDC for WETH.
    pub swaps: [Bytes; 2],
}

impl Workload {
    pub fn new() -> Self {
        let (replica, trader) = (Arc::new(replica::load(&cache_dir()).unwrap()), Signer::named("trader"));
        let chain = &mut Embedded::new(replica.clone());
        let catalog = Catalog::survey(chain, Wanted::default()).unwrap();
        let pool =
            catalog.protocol::<Uniswap>().unwrap().between(WETH, USDC).find(|pool| pool.fee == 500).unwrap();
        [&pool.token0, &pool.token1]
            .iter()
            .for_each(|token| assert!(funding::bankroll(chain, token, trader.address(), ROUTER).unwrap()));
        chain.set_balance(trader.address(), U256::from(u128::MAX)).unwrap();
        let mut state = replica.state().clone();
        state.extend(chain.changes().unwrap());
        let swap = |(sold, amount)| {
            exact_input(pool, sold, trader.address(), U256::from(amount), U256::ZERO, U160::ZERO)
                .abi_encode()
                .into()
        };
        Self {
            swaps: [(WETH, 10u64.pow(17)), (USDC, 300_000_000)].map(swap),
            world: Arc::new(FixedWorld::new(replica.head().clone(), state)),
            trader,
        }
    }

    /// Swaps and gas a second. They are unsigned, encoded beforehand, and go into one op-revm over a database in memory.
    pub fn bare(&self) -> [f64; 2] {
        const SWAPS: u64 = 30_000;
        let (head, state, mut db) = (self.world.head(), self.world.state(), InMemoryDB::default());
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
        let config = CfgEnv::new_with_spec(head.hardfork().spec()).with_chain_id(head.chain_id);
        let (mut evm, caller, mut gas) =
            (Context::op().with_db(db).with_cfg(config).build_op(), self.trader.address(), 0);
        let seconds = seconds(|| {
            for swap in 0..SWAPS {
                let (block, data) = (head.block_after(swap / 50 * 2), &self.swaps[swap as usize % 2]);
                evm.set_block(BlockEnv {
                    number: U256::from(block.number),
                    timestamp: U256::from(block.time),
                    basefee: block.base_fee,
                    ..BlockEnv::default()
                });
                let base = TxEnv {
                    caller,
                    kind: TxKind::Call(ROUTER),
                    data: data.clone(),
                    nonce: state.accounts[&caller].nonce + swap,
                    gas_limit: 1_000_000,
                    gas_price: block.base_fee.into(),
                    chain_id: Some(head.chain_id),
                    ..TxEnv::default()
                };
                let result = evm
                    .transact_commit(OpTransaction {
                        enveloped_tx: Some(data.clone()),
                        ..OpTransaction::new(base)
                    })
                    .unwrap();
                assert!(result.is_success());
                gas += result.tx_gas_used();
            }
        });
        [SWAPS as f64 / seconds, gas as f64 / seconds]
    }
}
