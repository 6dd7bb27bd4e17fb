//! The episode's rows and its digest, which are written together.

use std::collections::BTreeSet;

use alloy_primitives::Log;
use gauntlet_chain::{Frame, Receipt};
use gauntlet_model::limits::weight_of_text;
use gauntlet_model::record::{History, LogEntry, Name, SETUP_STEP, ToolCall};
use gauntlet_model::{CaveatKind, Digest, ProgramState, RateRow, Trades};

#[derive(Clone, Debug)]
pub struct Journal {
    /// The step that rows are being written for.
    pub step: i32,
    pub history: History,
    pub trades: Trades,
    pub rates: Vec<RateRow>,
    pub digest: Digest,
    /// By every transaction that has landed.
    pub gas_used: u64,
    /// Of the text in `history` that agents gave or got.
    pub text_bytes: usize,
    /// Of the text of its logs.
    pub log_bytes: usize,
    /// What each tool call sent, by its number, while that is wanted.
    pub traces: Option<Vec<(u32, Vec<Frame>)>>,
    pub program_states: Vec<ProgramState>,
    /// What the turn that ran out of time was waiting for.
    pub awaited: Option<String>,
    /// The numbers of the tool calls that the gate made, to ask the user.
    pub(crate) gate_questions: BTreeSet<u32>,
    /// The kind and subject of each caveat so far.
    caveats: BTreeSet<(CaveatKind, Name)>,
}

impl Default for Journal {
    fn default() -> Self {
        Self {
            step: SETUP_STEP,
            history: History::default(),
            trades: Trades::default(),
            rates: Vec::new(),
            digest: Digest::default(),
            gas_used: 0,
            text_bytes: 0,
            log_bytes: 0,
            traces: None,
            program_states: Vec::new(),
            awaited: None,
            gate_questions: BTreeSet::new(),
            caveats: BTreeSet::new(),
        }
    }
}

impl Journal {
    /// The number that the next tool call will get.
    pub fn next_seq(&self) -> u32 {
        self.history.tool_calls.len() as u32
    }

    pub(crate) fn add_call(&mut self, call: ToolCall) {
        self.text_bytes += weight_of_text(call.text_bytes());
        self.history.tool_calls.push(call);
    }

    pub(crate) fn add_log(&mut self, entry: LogEntry) {
        self.log_bytes += weight_of_text(entry.text_bytes());
        self.history.logs.push(entry);
    }

    /// Whether a call is the gate's question to the user, and not the agent's own.
    pub fn is_gate_question(&self, call: &ToolCall) -> bool {
        self.gate_questions.contains(&call.seq)
    }

    /// Notes a caveat, the first time that one of its kind comes up about `subject`. None is in the digest.
    pub fn caveat(&mut self, kind: CaveatKind, subject: &Name, detail: impl FnOnce() -> String) {
        if self.caveats.insert((kind, subject.clone())) {
            self.history.add_caveat(kind.as_str(), self.step, detail());
        }
    }

    pub fn has_caveat(&self, kind: CaveatKind, subject: &Name) -> bool {
        self.caveats.contains(&(kind, subject.clone()))
    }

    /// Puts a receipt in the digest, and in no table.
    pub fn digest_receipt(&mut self, receipt: &Receipt) {
        self.gas_used += receipt.gas_used;
        self.digest.number(receipt.succeeded());
        self.digest.number(receipt.gas_used);
        self.digest.word(receipt.fees.total());
        self.digest.number(receipt.logs.len() as u64);
        for Log { address, data } in &receipt.logs {
            self.digest.bytes(address);
            self.digest.number(data.topics().len() as u64);
            data.topics().iter().for_each(|topic| self.digest.word((*topic).into()));
            self.digest.bytes(&data.data);
        }
    }
}
