//! The default engine: op-revm in this process.

mod basis;
mod departures;
mod findings;
mod inspect;
mod memo;
mod overlay;
mod overrides;
mod retrace;
mod sprint;
mod tracer;
mod words;

use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::{Address, Bytes, U256};
use op_revm::handler::OpHandler;
use op_revm::{DefaultOp, L1BlockInfo, OpContext, OpEvm, OpHaltReason, OpTransaction, OpTransactionError};
use revm::bytecode::opcode;
use revm::context::result::{EVMError, ExecutionResult};
use revm::context::{BlockEnv, CfgEnv, ContextSetters};
use revm::handler::{EthFrame, Handler};
use revm::interpreter::instructions::{block_info, host};
use revm::interpreter::interpreter::EthInterpreter;
use revm::interpreter::{Instruction, InstructionContext};
use revm::state::EvmState;
use revm::{Context, Database, ExecuteEvm, InspectEvm};

use self::basis::Basis;
pub use self::departures::Departure;
use self::findings::Findings;
pub use self::findings::remembered;
pub use self::inspect::Tried;
use self::memo::{Answer, Memo};
use self::overlay::Overlay;
use self::tracer::Tracer;
use crate::{
    Account, Block, Call, Chain, ChainError, Checkpoint, Frame, Hardfork, Head, Output, Receipt, State,
    StateKey, Transaction, View, World, fees, transaction,
};

type Ctx = OpContext<Overlay>;
type Failure = EVMError<ChainError, OpTransactionError>;
type FreeHandler<Evm> = OpHandler<Evm, Failure, EthFrame<EthInterpreter>>;

/// op-revm over an overlay. One EVM serves the whole episode.
pub struct Embedded {
    evm: OpEvm<Ctx, Tracer>,
    block: Block,
    memo: Memo,
    findings: Findings,
    /// The journal's length and the block, at each open checkpoint.
    checkpoints: Vec<(usize, Block)>,
}

impl Embedded {
    /// A chain at the world's own block.
    pub fn new(world: Arc<dyn World>) -> Self {
        Self::with_changes(world, State::default())
    }

    /// A chain that carries on from another's [`Chain::changes`].
    pub fn with_changes(world: Arc<dyn World>, changes: State) -> Self {
        let head = world.head();
        let block = head.block;
        let config = CfgEnv::new_with_spec(world.hardfork().spec()).with_chain_id(head.chain_id);
        let context = Context::op().with_db(Overlay::new(world, changes)).with_cfg(config);
        let mut evm = OpEvm::new(context.with_block(block_env(&block)), Tracer::default());
        watch_block_reads(&mut evm);
        sprint::install(&mut evm.0.instruction);
        Self { evm, block, memo: Memo::default(), findings: Findings::default(), checkpoints: Vec::new() }
    }

    /// Runs a call as the protocol itself does at the start of a block: no nonce, no fee.
    pub fn system_call(&mut self, call: &Call) -> Result<Output, ChainError> {
        let (output, state) = self.run_free(call)?;
        self.overlay().commit(state)?;
        Ok(output)
    }

    fn overlay(&mut self) -> &mut Overlay {
        &mut self.evm.0.ctx.journaled_state.database
    }

    /// Reads the fee parameters afresh, since here they can change within a block, and works out the L1 fee.
    /// That takes a compression, and op-revm forgets its own answer before the receipt is made.
    fn prepare_l1_fee(&mut self, transaction: &Transaction) -> Option<U256> {
        self.evm.0.ctx.chain.l2_block = None;
        if transaction.is_deposit() {
            return None;
        }
        let (number, spec) = (U256::from(self.block.number), self.overlay().hardfork.spec());
        // op-revm reports a read that fails, unless it refuses the transaction first.
        self.evm.0.ctx.chain = L1BlockInfo::try_fetch(self.overlay(), number, spec).ok()?;
        Some(self.evm.0.ctx.chain.calculate_tx_l1_cost(transaction.raw(), spec))
    }

    /// Runs a call without validation or fees, and hands back its effects unapplied.
    fn run_free(&mut self, call: &Call) -> Result<(Output, EvmState), ChainError> {
        self.overlay().check_size()?;
        let result = begin_free(&mut self.evm.0.ctx, call)
            .and_then(|()| FreeHandler::new().run_system_call(&mut self.evm));
        let state = self.evm.finalize();
        Ok((output_of(&result.map_err(chain_error)?), state))
    }
}

fn begin_free(context: &mut Ctx, call: &Call) -> Result<(), Failure> {
    let message = transaction::message(call.clone());
    context.set_tx(OpTransaction { enveloped_tx: Some(Bytes::new()), ..OpTransaction::new(message) });
    // Validation would have loaded the caller, which a transfer of value takes for granted.
    revm::context::JournalTr::load_account(&mut context.journaled_state, call.from)
        .map(drop)
        .map_err(Failure::Database)
}

impl View for Embedded {
    fn head(&self) -> &Head {
        self.evm.0.ctx.journaled_state.database.world.head()
    }

    fn hardfork(&self) -> Hardfork {
        self.evm.0.ctx.journaled_state.database.world.hardfork()
    }

    fn block(&self) -> Block {
        self.block
    }

    fn account(&mut self, address: Address) -> Result<Account, ChainError> {
        let account = self.overlay().account(address)?.clone();
        self.findings.read.iter_mut().for_each(|read| read.add_account(address, &account));
        Ok(account)
    }

    fn storage(&mut self, address: Address, slot: U256) -> Result<U256, ChainError> {
        let value = self.overlay().storage(address, slot)?;
        self.findings.read.iter_mut().for_each(|read| read.add_slot(address, slot, value));
        Ok(value)
    }

    fn call(&mut self, call: &Call) -> Result<Output, ChainError> {
        if let Some(answer) =
            self.memo.recall(call, &self.block, &mut self.evm.0.ctx.journaled_state.database)?
        {
            self.findings.read.iter_mut().for_each(|read| read.add(&answer.basis));
            return Ok(answer.output.clone());
        }
        self.overlay().block_was_read = false;
        let (output, loaded) = self.run_free(call)?;
        let block = self.overlay().block_was_read.then_some(self.block);
        let basis = Basis::of_call(&loaded, block, self.overlay());
        self.findings.read.iter_mut().for_each(|read| read.add(&basis));
        self.memo.remember(call, Answer { output: output.clone(), basis });
        self.record_if_due(call);
        Ok(output)
    }

    fn embedded(&mut self) -> Option<&mut Self> {
        Some(self)
    }

    fn world_has_code(&mut self, address: Address) -> Result<bool, ChainError> {
        Ok(!self.overlay().world.account(address)?.code.is_empty())
    }

    fn world_storage(&mut self, address: Address, slot: U256) -> Result<U256, ChainError> {
        self.overlay().world.storage(address, slot)
    }

    fn calls(&mut self, calls: &[Call]) -> Result<Vec<Output>, ChainError> {
        crate::chain::call_and_roll_back(self, calls)
    }

    fn prefetch(&mut self, keys: &[StateKey]) {
        self.overlay().world.prefetch(keys);
    }

    fn time_waited(&self) -> Duration {
        self.evm.0.ctx.journaled_state.database.world.time_waited()
    }

    fn slots_read(&mut self, call: &Call) -> Result<Vec<(Address, U256)>, ChainError> {
        let (_, loaded) = self.run_free(call)?;
        let mut slots: Vec<_> = loaded
            .iter()
            .flat_map(|(address, account)| account.storage.keys().map(|slot| (*address, *slot)))
            .collect();
        slots.sort_unstable();
        Ok(slots)
    }
}

impl Chain for Embedded {
    fn set_block(&mut self, block: Block) -> Result<(), ChainError> {
        if std::mem::replace(&mut self.block, block) != block {
            self.findings.forget();
        }
        self.evm.set_block(block_env(&block));
        Ok(())
    }

    fn set_account(&mut self, address: Address, account: Account) -> Result<(), ChainError> {
        self.overlay().set_account(address, account);
        Ok(())
    }

    fn set_storage(&mut self, address: Address, slot: U256, value: U256) -> Result<(), ChainError> {
        self.overlay().set_storage(address, slot, value);
        Ok(())
    }

    fn send(&mut self, transaction: &Transaction) -> Result<Receipt, ChainError> {
        self.overlay().check_size()?;
        let l1_fee = self.prepare_l1_fee(transaction);
        let is_traced = self.evm.0.inspector.frames.is_some();
        let result = if is_traced {
            self.evm.inspect_one_tx(transaction.0.clone())
        } else {
            self.evm.transact_one(transaction.0.clone())
        };
        let state = self.evm.finalize();
        let result = result.map_err(chain_error)?;
        let gas_used = result.tx_gas_used();
        let hardfork = self.overlay().hardfork;
        let l1 = L1BlockInfo { tx_l1_cost: l1_fee, ..self.evm.0.ctx.chain.clone() };
        let fees = fees::charged(transaction, gas_used, &self.block, &l1, hardfork);
        let balances = self.overlay().commit(state)?;
        let eth_moved = fees::eth_moved(balances.into_iter(), transaction, gas_used, &fees, &self.block);
        let output = output_of(&result);
        let logs = if result.is_success() { result.into_logs() } else { Vec::new() };
        Ok(Receipt { output, gas_used, logs, fees, eth_moved })
    }

    fn checkpoint(&mut self) -> Result<Checkpoint, ChainError> {
        let mark = self.overlay().mark();
        self.checkpoints.push((mark, self.block));
        Ok(Checkpoint { depth: self.checkpoints.len() - 1 })
    }

    fn rollback(&mut self, checkpoint: Checkpoint) -> Result<(), ChainError> {
        let (mark, block) = *self.checkpoints.get(checkpoint.depth).ok_or_else(Checkpoint::ended)?;
        self.overlay().undo_to(mark);
        self.keep(checkpoint);
        self.set_block(block)
    }

    fn keep(&mut self, checkpoint: Checkpoint) {
        self.checkpoints.truncate(checkpoint.depth);
        if self.checkpoints.is_empty() {
            self.overlay().stop_journal();
        }
    }

    fn take_trace(&mut self) -> Vec<Frame> {
        self.evm.0.inspector.frames.replace(Vec::new()).unwrap_or_default()
    }

    fn departures(
        &mut self,
        transaction: &Transaction,
        account: Address,
    ) -> Result<Vec<Departure>, ChainError> {
        let mut watcher = departures::Departures::of(account);
        self.watch(transaction, &mut watcher).map(|_| watcher.found)
    }

    fn changes(&mut self) -> Result<State, ChainError> {
        Ok(self.overlay().changes())
    }
}

/// Has each opcode that asks about the block say so, for the sake of the memo.
fn watch_block_reads(evm: &mut OpEvm<Ctx, Tracer>) {
    macro_rules! watch {
        ($($opcode:ident => $instruction:path),*) => {$({
            fn watched(context: InstructionContext<'_, Ctx, EthInterpreter>) {
                context.host.journaled_state.database.block_was_read = true;
                $instruction(context);
            }
            let gas = evm.0.instruction.instruction_table[usize::from(opcode::$opcode)].static_gas();
            evm.0.instruction.insert_instruction(opcode::$opcode, Instruction::new(watched, gas));
        })*};
    }
    watch!(
        TIMESTAMP => block_info::timestamp,
        NUMBER => block_info::block_number,
        BASEFEE => block_info::basefee,
        COINBASE => block_info::coinbase,
        GASLIMIT => block_info::gaslimit,
        DIFFICULTY => block_info::difficulty,
        BLOCKHASH => host::blockhash
    );
}

fn block_env(block: &Block) -> BlockEnv {
    BlockEnv {
        number: U256::from(block.number),
        timestamp: U256::from(block.time),
        basefee: block.base_fee,
        gas_limit: block.gas_limit,
        beneficiary: block.coinbase,
        prevrandao: Some(block.prevrandao),
        ..BlockEnv::default()
    }
}

fn output_of(result: &ExecutionResult<OpHaltReason>) -> Output {
    match result {
        ExecutionResult::Success { output, .. } => Output::Returned(output.data().clone()),
        ExecutionResult::Revert { output, .. } => Output::Reverted(output.clone()),
        ExecutionResult::Halt { reason: OpHaltReason::Base(reason), .. } => {
            Output::Halted(format!("{reason:?}"))
        }
        ExecutionResult::Halt { reason, .. } => Output::Halted(format!("{reason:?}")),
    }
}

fn chain_error(failure: Failure) -> ChainError {
    match failure {
        EVMError::Database(error) => error,
        EVMError::Transaction(error) => ChainError::Rejected(error.to_string()),
        other => ChainError::Engine(other.to_string()),
    }
}
