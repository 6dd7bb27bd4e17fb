//! Running a transaction under watch, for a node's clients. It is slower than `send`, and is meant for a chain apart.

use alloy_eips::eip2930::AccessList;
use alloy_primitives::{B256, Log};
use alloy_rpc_types_trace::geth::{GethDebugTracingOptions, GethTrace};
use op_revm::{DefaultOp, OpEvm, OpHaltReason, OpSpecId};
use revm::context::CfgEnv;
use revm::context::result::ResultAndState;
use revm::inspector::{InspectorHandler, NoOpInspector};
use revm::interpreter::Interpreter;
use revm::state::EvmState;
use revm::{Context, ExecuteEvm, InspectEvm, Inspector};
use revm_inspectors::access_list::AccessListInspector;
use revm_inspectors::tracing::{DebugInspector, DebugInspectorError, TransactionContext};
use revm_inspectors::transfer::TransferInspector;

use super::overlay::Overlay;
use super::{Ctx, Embedded, FreeHandler, begin_free, block_env, chain_error, output_of};
use crate::{Call, ChainError, Output, State, Transaction};

/// The most that a trace of every opcode may hold.
const MAX_TRACE_BYTES: usize = 128 << 20;

/// What a transaction would do.
#[derive(Clone, Debug)]
pub struct Tried {
    pub output: Output,
    pub gas_used: u64,
    pub logs: Vec<Log>,
}

impl Tried {
    fn of(ran: &ResultAndState<OpHaltReason>) -> Self {
        let logs = if ran.result.is_success() { ran.result.logs().to_vec() } else { Vec::new() };
        Self { output: output_of(&ran.result), gas_used: ran.result.tx_gas_used(), logs }
    }
}

impl Embedded {
    /// Changes nothing.
    pub fn try_out(&mut self, transaction: &Transaction) -> Result<Tried, ChainError> {
        self.watch(transaction, &mut NoOpInspector).map(|ran| Tried::of(&ran))
    }

    /// As `try_out`, but its effects stay. With `logs_ether`, each transfer of ETH is a log too.
    pub fn try_and_keep(&mut self, transaction: &Transaction, logs_ether: bool) -> Result<Tried, ChainError> {
        let ran = self.watch(transaction, &mut TransferInspector::new(false).with_logs(logs_ether))?;
        let tried = Tried::of(&ran);
        self.overlay().commit(ran.state).map(|_| tried)
    }

    /// What it touches, and how it runs with that as its access list.
    pub fn access_list(&mut self, transaction: &Transaction) -> Result<(AccessList, Tried), ChainError> {
        let mut touched = AccessListInspector::new(transaction.0.base.access_list.clone());
        self.watch(transaction, &mut touched)?;
        let mut list = touched.into_access_list();
        list.0.sort_by_key(|item| item.address);
        let mut listed = transaction.clone();
        listed.0.base.access_list = list.clone();
        Ok((list, self.try_out(&listed)?))
    }

    /// As geth's `debug_traceCall`. A tracer that cannot be used is a [`ChainError::Rejected`].
    pub fn trace(
        &mut self,
        transaction: &Transaction,
        options: GethDebugTracingOptions,
        hash: Option<B256>,
    ) -> Result<GethTrace, ChainError> {
        let unusable =
            |why: &dyn std::fmt::Display| ChainError::Rejected(format!("it cannot be traced: {why}"));
        if options.tracer.is_none() {
            let mut size = TraceSize { with_memory: options.config.is_memory_enabled(), bytes: 0 };
            self.watch(transaction, &mut size)?;
            if size.bytes > MAX_TRACE_BYTES {
                let limit = MAX_TRACE_BYTES >> 20;
                return Err(unusable(&format!(
                    "its opcodes are over the limit of {limit} MiB; use callTracer"
                )));
            }
        }
        let mut tracer = DebugInspector::new(options).map_err(|error| unusable(&error))?;
        let ran = self.watch(transaction, &mut tracer)?;
        let (place, block) =
            (TransactionContext { tx_hash: hash, ..Default::default() }, block_env(&self.block));
        tracer.get_result(Some(place), &transaction.0, &block, &ran, self.overlay()).map_err(|error| {
            match error {
                DebugInspectorError::Database(error) => error,
                other => unusable(&other),
            }
        })
    }

    pub(super) fn watch(
        &mut self,
        transaction: &Transaction,
        watcher: &mut dyn Inspector<Ctx>,
    ) -> Result<ResultAndState<OpHaltReason>, ChainError> {
        let mut config = self.evm.0.ctx.cfg.clone();
        if transaction.is_hypothetical() {
            config.disable_nonce_check = true;
            config.disable_base_fee = true;
            config.disable_eip3607 = true;
            config.disable_block_gas_limit = true;
            config.tx_gas_limit_cap = Some(u64::MAX);
        }
        self.on_plain_evm(config, watcher, |evm| evm.inspect_tx(transaction.0.clone())).map_err(chain_error)
    }

    /// As `run_free`.
    pub(super) fn watch_free(
        &mut self,
        call: &Call,
        watcher: &mut dyn Inspector<Ctx>,
    ) -> Result<(Output, EvmState), ChainError> {
        self.on_plain_evm(self.evm.0.ctx.cfg.clone(), watcher, |evm| {
            begin_free(&mut evm.0.ctx, call)?;
            let result = FreeHandler::new().inspect_run_system_call(evm)?;
            Ok((output_of(&result), evm.finalize()))
        })
        .map_err(chain_error)
    }

    /// The episode's own EVM takes short cuts that a watcher would miss.
    fn on_plain_evm<'w, T>(
        &mut self,
        config: CfgEnv<OpSpecId>,
        watcher: &'w mut (dyn Inspector<Ctx> + 'w),
        run: impl FnOnce(&mut OpEvm<Ctx, &'w mut (dyn Inspector<Ctx> + 'w)>) -> T,
    ) -> T {
        let stand_in = Overlay::new(self.overlay().world.clone(), State::default());
        let overlay = std::mem::replace(self.overlay(), stand_in);
        let context = Context::op().with_db(overlay).with_cfg(config).with_block(block_env(&self.block));
        let mut evm = OpEvm::new(context, watcher);
        let ran = run(&mut evm);
        *self.overlay() = evm.0.ctx.journaled_state.database;
        ran
    }
}

/// Adds up about how much a trace of every opcode would hold.
struct TraceSize {
    with_memory: bool,
    bytes: usize,
}

impl Inspector<Ctx> for TraceSize {
    fn step(&mut self, interpreter: &mut Interpreter, _: &mut Ctx) {
        let memory = if self.with_memory { interpreter.memory.len() } else { 0 };
        self.bytes += 100 + 32 * interpreter.stack.len() + memory;
    }
}
