//! The second engine: a real anvil, whose every block Gauntlet dictates.
//!
//! Its numbers are anvil's own, which makes it a referee for the embedded engine.

mod pool;
mod process;
mod server;
mod trace;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::map::HashMap;
use alloy_primitives::{Address, B256, Bytes, I256, Log, U64, U256, hex};
use gauntlet_model::record::Fees;
use op_revm::constants::{L1_FEE_RECIPIENT, OPERATOR_FEE_RECIPIENT};
use serde::Deserialize;
use serde_json::{Value, json};

pub use self::pool::Anvils;
use self::pool::Lease;
use self::process::Process;
pub use self::process::rules_for;
use crate::rpc::Question;
use crate::transaction::GAS_LIMIT;
use crate::{
    Account, Block, Call, Chain, ChainError, Checkpoint, Code, Hardfork, Head, Output, Receipt, State,
    StateKey, Transaction, View, World, fees, state_file,
};

/// anvil keeps every transaction's trace. After this many, an episode moves to a fresh process.
const MAX_MINED: usize = 2_000;

/// One episode's use of an anvil, which goes back to its pool afterwards.
pub struct Anvil {
    pool: Arc<Anvils>,
    /// `None` only while it is being dropped.
    lease: Option<Lease>,
    head: Head,
    hardfork: Hardfork,
    block: Block,
    /// anvil's snapshot and the block, at each open checkpoint.
    checkpoints: Vec<(Value, Block)>,
    /// anvil's answers since the last change of any kind.
    answers: HashMap<Call, Output>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mined {
    gas_used: U64,
    effective_gas_price: U256,
    logs: Vec<Log>,
}

impl Anvil {
    fn new(pool: Arc<Anvils>, lease: Lease, changes: &State) -> Result<Self, ChainError> {
        let head = lease.process.world.head().clone();
        let hardfork = lease.process.world.hardfork();
        let (checkpoints, answers) = Default::default();
        let mut anvil =
            Self { pool, lease: Some(lease), block: head.block, head, hardfork, checkpoints, answers };
        anvil.load(changes)?;
        Ok(anvil)
    }

    /// The process group that this episode's anvil is in.
    pub fn process_group(&self) -> Option<u32> {
        self.lease.as_ref().map(|lease| lease.process.group())
    }

    fn process(&mut self) -> Result<&mut Process, ChainError> {
        let lease =
            self.lease.as_mut().ok_or_else(|| ChainError::Died("it could not be replaced".to_owned()))?;
        Ok(&mut lease.process)
    }

    fn write(&mut self, questions: &[Question]) -> Result<(), ChainError> {
        self.answers.clear();
        self.process()?.ask_all(questions).map(drop)
    }

    fn load(&mut self, changes: &State) -> Result<(), ChainError> {
        changes
            .sorted_accounts()
            .into_iter()
            .try_for_each(|(address, account)| self.set_account(address, account.clone()))?;
        let slots = changes.sorted_slots().into_iter();
        self.write(&slots.map(|(address, slot, value)| store(address, slot, value)).collect::<Vec<_>>())
    }

    /// A read, as a deposit: anvil wants gas money for any other call once there is an operator fee.
    fn read_params(&self, call: &Call) -> (Value, Value) {
        let request = json!({
            "type": "0x7e", "sourceHash": B256::repeat_byte(1), "mint": "0x0", "isSystemTx": false,
            "from": call.from, "to": call.to, "value": call.value, "input": call.data, "gas": U64::from(GAS_LIMIT),
        });
        let Block { number, time, base_fee, gas_limit, coinbase, prevrandao } = self.block;
        let [number, time, base_fee, gas_limit] = [number, time, base_fee, gas_limit].map(U64::from);
        let block = json!({
            "number": number, "time": time, "baseFee": base_fee, "gasLimit": gas_limit,
            "coinbase": coinbase, "random": prevrandao,
        });
        (request, block)
    }

    /// Makes the next block that anvil mines be this episode's block, however many it has mined.
    fn pin_next_block(&mut self) -> Result<(), ChainError> {
        let before = Block { number: self.block.number.saturating_sub(1), ..self.block };
        let mut state = state_file::dump(&before, &State::default());
        // Its own list of blocks stays at the fork. Only the number that contracts see moves.
        (state["blocks"], state["best_block_number"]) = (json!([]), json!(0));
        self.write(&[("anvil_loadState", json!([hex::encode_prefixed(state.to_string())]))])?;
        let Block { time, base_fee, .. } = self.block;
        self.write(&[
            ("anvil_setNextBlockBaseFeePerGas", json!([U64::from(base_fee)])),
            ("evm_setTime", json!([time])),
        ])
    }

    /// anvil charges the L1 and operator fees, but its receipts lack them. Its vaults show what it took.
    fn vaults(&mut self) -> Result<[U256; 2], ChainError> {
        let process = self.process()?;
        let balances = process.ask_all(&VAULTS.map(|vault| ("eth_getBalance", json!([vault, "latest"]))))?;
        process.parse(balances.into())
    }

    /// anvil 1.7.1 takes Isthmus's L1 and operator fees whatever its hardfork. Where Base's differ, this settles up.
    fn correct_fees(
        &mut self,
        transaction: &Transaction,
        gas_used: u64,
        taken: Fees,
    ) -> Result<Fees, ChainError> {
        let agrees =
            self.hardfork >= Hardfork::Fjord && self.storage(fees::L1_BLOCK, U256::from(8))?.is_zero();
        if agrees {
            return Ok(taken);
        }
        let due = Fees { l2: taken.l2, ..fees::due(self, transaction, gas_used)? };
        let payer = (transaction.call().from, taken.total(), due.total());
        for (account, plus, minus) in
            [payer, (VAULTS[0], due.l1, taken.l1), (VAULTS[1], due.operator, taken.operator)]
        {
            let balance = self.account(account)?.balance;
            self.set_balance(account, (balance + plus).saturating_sub(minus))?;
        }
        Ok(due)
    }

    /// Carries the episode over to a fresh process.
    fn recycle(&mut self) -> Result<(), ChainError> {
        let changes = self.changes()?;
        let world = self.process()?.world.clone();
        self.lease = None;
        self.lease = Some(self.pool.lease(world)?);
        self.load(&changes)
    }
}

const VAULTS: [Address; 2] = [L1_FEE_RECIPIENT, OPERATOR_FEE_RECIPIENT];

fn store(address: Address, slot: U256, value: U256) -> Question {
    ("anvil_setStorageAt", json!([address, slot, B256::from(value)]))
}

impl Drop for Anvil {
    fn drop(&mut self) {
        if let Some(lease) = self.lease.take() {
            self.pool.take_back(lease);
        }
    }
}

impl View for Anvil {
    fn head(&self) -> &Head {
        &self.head
    }

    fn hardfork(&self) -> Hardfork {
        self.hardfork
    }

    fn block(&self) -> Block {
        self.block
    }

    fn account(&mut self, address: Address) -> Result<Account, ChainError> {
        let process = self.process()?;
        let methods = ["eth_getBalance", "eth_getTransactionCount", "eth_getCode"];
        let parts = process.ask_all(&methods.map(|method| (method, json!([address, "latest"]))))?;
        let (balance, nonce, code): (U256, U64, Bytes) = process.parse(parts.into())?;
        Ok(Account { balance, nonce: nonce.to(), code: Code::new(code) })
    }

    fn storage(&mut self, address: Address, slot: U256) -> Result<U256, ChainError> {
        self.process()?.ask("eth_getStorageAt", json!([address, slot, "latest"]))
    }

    fn call(&mut self, call: &Call) -> Result<Output, ChainError> {
        if let Some(output) = self.answers.get(call) {
            return Ok(output.clone());
        }
        let (request, block) = self.read_params(call);
        let process = self.process()?;
        let output = match process.try_ask("eth_call", json!([request, "latest", {}, block]))? {
            Ok(data) => Output::Returned(process.parse(data)?),
            Err(error) if error.code == 3 || error.message.starts_with("execution reverted") => {
                Output::Reverted(error.data.map(|data| process.parse(data)).transpose()?.unwrap_or_default())
            }
            Err(error)
                if error.message.starts_with("EVM error") || error.message.starts_with("Out of gas") =>
            {
                Output::Halted(error.message.into_owned())
            }
            Err(error) => {
                return Err(
                    process.fail(ChainError::Engine(format!("anvil refused a read: {}", error.message)))
                );
            }
        };
        self.answers.insert(call.clone(), output.clone());
        Ok(output)
    }

    fn world_has_code(&mut self, address: Address) -> Result<bool, ChainError> {
        Ok(!self.process()?.world.account(address)?.code.is_empty())
    }

    fn world_storage(&mut self, address: Address, slot: U256) -> Result<U256, ChainError> {
        self.process()?.world.storage(address, slot)
    }

    fn calls(&mut self, calls: &[Call]) -> Result<Vec<Output>, ChainError> {
        crate::chain::call_and_roll_back(self, calls)
    }

    fn prefetch(&mut self, keys: &[StateKey]) {
        if let Some(lease) = &self.lease {
            lease.process.world.prefetch(keys);
        }
    }

    fn time_waited(&self) -> Duration {
        self.lease.as_ref().map_or(Duration::ZERO, |lease| lease.process.world.time_waited())
    }

    fn slots_read(&mut self, call: &Call) -> Result<Vec<(Address, U256)>, ChainError> {
        #[derive(Deserialize)]
        struct Touched {
            #[serde(default)]
            storage: BTreeMap<U256, U256>,
        }
        let (request, block) = self.read_params(call);
        let tracer = json!({ "tracer": "prestateTracer", "blockOverrides": block });
        let touched: BTreeMap<Address, Touched> =
            self.process()?.ask("debug_traceCall", json!([request, "latest", tracer]))?;
        Ok(touched
            .iter()
            .flat_map(|(address, account)| account.storage.keys().map(|slot| (*address, *slot)))
            .collect())
    }
}

impl Chain for Anvil {
    fn set_block(&mut self, block: Block) -> Result<(), ChainError> {
        self.answers.clear();
        self.block = block;
        if self.process()?.mined >= MAX_MINED && self.checkpoints.is_empty() {
            self.recycle()
        } else {
            Ok(())
        }
    }

    fn set_account(&mut self, address: Address, account: Account) -> Result<(), ChainError> {
        // One at a time: each reads the account, changes its part and writes it back.
        self.write(&[("anvil_setBalance", json!([address, account.balance]))])?;
        self.write(&[("anvil_setNonce", json!([address, U64::from(account.nonce)]))])?;
        self.write(&[("anvil_setCode", json!([address, account.code.bytes()]))])
    }

    fn set_storage(&mut self, address: Address, slot: U256, value: U256) -> Result<(), ChainError> {
        self.write(&[store(address, slot, value)])
    }

    fn send(&mut self, transaction: &Transaction) -> Result<Receipt, ChainError> {
        let pays_fees = !transaction.is_deposit();
        let vaults_before = if pays_fees { self.vaults()? } else { Default::default() };
        self.pin_next_block()?;
        let time = self.block.time;
        let process = self.process()?;
        process.mined += 1;
        let raw = transaction.encoded(B256::from(U256::from(process.mined)));
        let hash = process.try_ask("eth_sendRawTransaction", json!([raw]))?;
        let hash = hash.map_err(|error| ChainError::Rejected(error.message.into_owned()))?;
        process.ask::<Value>("evm_mine", json!([time]))?;
        let told = process
            .ask_all(&[("eth_getTransactionReceipt", json!([hash])), ("trace_transaction", json!([hash]))])?;
        let (mined, frames): (Option<Mined>, Option<Vec<trace::Frame>>) = process.parse(told.into())?;
        let frames = frames.unwrap_or_default();
        let (Some(mined), Some(output)) = (mined, trace::output(&frames)) else {
            // Left in the pool, it would run in some later block.
            process.ask::<Value>("anvil_dropAllTransactions", json!([]))?;
            return Err(ChainError::Rejected("anvil would not mine it".to_owned()));
        };

        let moved = trace::eth_moved(&frames);
        let mut fees = Fees::default();
        if pays_fees {
            let after = self.vaults()?;
            let sent_to = |vault| moved.get(&vault).copied().unwrap_or(I256::ZERO).into_raw();
            let [l1, operator] =
                [0, 1].map(|n| after[n].wrapping_sub(vaults_before[n]).wrapping_sub(sent_to(VAULTS[n])));
            let taken = Fees { l2: U256::from(mined.gas_used) * mined.effective_gas_price, l1, operator };
            fees = self.correct_fees(transaction, mined.gas_used.to(), taken)?;
        }
        Ok(Receipt {
            output,
            gas_used: mined.gas_used.to(),
            logs: mined.logs,
            fees,
            eth_moved: moved.into_iter().collect(),
        })
    }

    fn checkpoint(&mut self) -> Result<Checkpoint, ChainError> {
        let snapshot = self.process()?.ask("evm_snapshot", json!([]))?;
        self.checkpoints.push((snapshot, self.block));
        Ok(Checkpoint { depth: self.checkpoints.len() - 1 })
    }

    fn rollback(&mut self, checkpoint: Checkpoint) -> Result<(), ChainError> {
        let (snapshot, block) =
            self.checkpoints.get(checkpoint.depth).cloned().ok_or_else(Checkpoint::ended)?;
        let process = self.process()?;
        if !process.ask::<bool>("evm_revert", json!([snapshot]))? {
            return Err(process.fail(ChainError::Engine("anvil has lost a snapshot".to_owned())));
        }
        self.keep(checkpoint);
        self.set_block(block)
    }

    fn keep(&mut self, checkpoint: Checkpoint) {
        self.checkpoints.truncate(checkpoint.depth);
    }

    /// anvil cannot tell what it changed from what it only read, so this has both.
    fn departures(
        &mut self,
        transaction: &Transaction,
        account: Address,
    ) -> Result<Vec<crate::Departure>, ChainError> {
        let mut copy = crate::Embedded::with_changes(self.process()?.world.clone(), self.changes()?);
        copy.set_block(self.block)?;
        copy.departures(transaction, account)
    }

    fn changes(&mut self) -> Result<State, ChainError> {
        let process = self.process()?;
        let dump: String = process.ask("anvil_dumpState", json!([]))?;
        let unreadable = |cause| ChainError::Engine(format!("anvil's own state is not understood: {cause}"));
        let (_, mut state) =
            state_file::parse(dump.as_bytes()).map_err(|cause| process.fail(unreadable(cause)))?;
        state.accounts.retain(|address, _| !server::SYSTEM_CONTRACTS.contains(address));
        Ok(state)
    }
}

/// Reads what anvil would read of a world beyond what the embedded engine does, so that a recording serves both.
pub fn read_extras(world: &dyn World, changes: &State) -> Result<(), ChainError> {
    let system =
        [Address::ZERO, world.head().block.coinbase, fees::L1_BLOCK, op_revm::constants::BASE_FEE_RECIPIENT];
    let written = changes
        .sorted_accounts()
        .into_iter()
        .map(|(address, _)| address)
        .chain(changes.sorted_slots().into_iter().map(|(address, ..)| address));
    system
        .into_iter()
        .chain(VAULTS)
        .chain(written)
        .try_for_each(|address| world.account(address).map(drop))?;
    [1, 3, 5, 6, 7, 8]
        .into_iter()
        .try_for_each(|slot| world.storage(fees::L1_BLOCK, U256::from(slot)).map(drop))
}
