//! The episode's rows and its digest, which are written together.

use alloy_primitives::{B256, Log};
use gauntlet_chain::Frame;
use gauntlet_chain::Receipt;
use gauntlet_model::Digest;
use gauntlet_model::record::{History, LogEntry, Name, SETUP_STEP};
use gauntlet_protocols::Decoder;

#[derive(Clone, Debug)]
pub struct Journal {
    /// The step that rows are being written for.
    pub step: i32,
    pub history: History,
    pub digest: Digest,
    /// What each tool call sent, by its number, while that is wanted.
    pub traces: Option<Vec<(u32, Vec<Frame>)>>,
}

impl Default for Journal {
    fn default() -> Self {
        Self { step: SETUP_STEP, history: History::default(), digest: Digest::default(), traces: None }
    }
}

impl Journal {
    /// The number that the next tool call will get.
    pub(crate) fn next_seq(&self) -> u32 {
        self.history.tool_calls.len() as u32
    }

    /// Puts a receipt in the digest.
    pub fn witness(&mut self, receipt: &Receipt) {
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

    /// Puts a receipt in the digest, and keeps its logs. `signed` is an agent's call number and transaction hash.
    pub fn record(
        &mut self,
        source: &Name,
        signed: Option<(u32, B256)>,
        receipt: &Receipt,
        decoder: &Decoder,
    ) {
        self.witness(receipt);
        let (call_seq, tx_hash) = signed.unzip();
        self.history.logs.extend(receipt.logs.iter().map(|log| LogEntry {
            step: self.step,
            source: source.clone(),
            call_seq,
            tx_hash,
            log: log.clone(),
            decoded: decoder.log(log),
        }));
    }
}
