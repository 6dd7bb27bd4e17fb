//! One agent's node: all that it remembers between requests, and the requests that wait for something.

mod attention;
mod daemon;

use std::sync::Arc;
use std::time::{Duration, Instant};

use alloy_primitives::B256;
use gauntlet_agents::{Stop, Turn};
use gauntlet_chain::ChainError;
use gauntlet_model::CaveatKind;
use gauntlet_scenarios::Daemon;
use serde_json::{Value, json};

use self::attention::Attention;
use crate::rpc::{self, Failure, Filters, Heads, NEWS, Outbox, Reader, RpcError, param};
use crate::{Request, methods};

const SEND: &str = "eth_sendRawTransaction";
const SEND_AND_WAIT: &str = "eth_sendRawTransactionSync";
/// The default and the code of EIP-7966.
const SYNC_PATIENCE: Duration = Duration::from_secs(2);
const SYNC_TIMED_OUT: i64 = 4;
/// ethers reuses an answer for 250 ms, and counts on a transaction taking longer than that to land.
const CLIENT_CACHE: Duration = Duration::from_millis(260);
/// How the clients that are known to keep no such cache begin their `User-Agent`.
const WITHOUT_CACHE: [&str; 8] =
    ["node", "undici", "web3.py", "Python", "python", "foundry", "Go-http", "curl"];

#[derive(Default)]
pub struct Node {
    heads: Heads,
    filters: Filters,
    outbox: Outbox,
    pub(crate) attention: Attention,
    /// Subscriptions' requests for their next news.
    listening: Vec<Request>,
    /// Each sender that waits for a receipt, with the hash, and when it gives up.
    awaiting_receipts: Vec<(Request, B256, Instant)>,
    last_cacheable_read: Option<Instant>,
    /// How many blocks a daemon wants to see from each of its transactions on.
    confirmations: u64,
    /// Whether a daemon has just started, and may be waiting for a block after the first that it saw.
    may_need_next_head: bool,
}

impl Node {
    /// `is_new` if the program has just been started.
    pub(crate) fn begin_turn(
        &mut self,
        turn: &mut Turn,
        daemon: Option<Daemon>,
        is_new: bool,
    ) -> Result<(), Stop> {
        if is_new {
            self.attention = Attention::default();
        }
        self.attention.begin_turn();
        self.heads.begin_turn();
        if let Some(daemon) = daemon {
            self.begin_daemons_turn(turn, daemon, is_new)?;
        }
        self.wake(turn)
    }

    /// Closes the turn's last block, so that what the market does next is in the same place however the client polled.
    pub fn end_turn(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        reader(&mut self.heads, turn)?;
        if let Some(nonce) = self.outbox.first_queued() {
            let why = format!(
                "sent a transaction with nonce {nonce}, which still waited for an earlier one when its turn ended"
            );
            turn.note_caveat(CaveatKind::TransactionStuck, &why);
        }
        Ok(())
    }

    /// Answers any request but one that ends the turn, now or once it can be. One that stops the episode is told so.
    pub fn handle(&mut self, turn: &mut Turn, request: Request) -> Result<(), Stop> {
        let mined_before = turn.shared().journal.history.txs.len();
        match request.method.as_str() {
            NEWS => self.listening.push(request),
            SEND_AND_WAIT => match self.send(turn, &request) {
                Ok(hash) => {
                    let patience = param::<alloy_primitives::U64>(&request.params, 1)
                        .map_or(SYNC_PATIENCE, |millis| {
                            Duration::from_millis(millis.saturating_to::<u32>().into())
                        });
                    self.awaiting_receipts.push((request, hash, Instant::now() + patience));
                }
                Err(failure) => self.reply(request, Err(failure))?,
            },
            _ => {
                let answer = self.answer(turn, &request);
                self.settle(turn, mined_before)?;
                self.reply(request, answer)?;
                return self.wake(turn);
            }
        }
        self.settle(turn, mined_before)?;
        self.wake(turn)
    }

    /// Does what follows from any transactions that have been mined since there were `mined_before`.
    fn settle(&mut self, turn: &mut Turn, mined_before: usize) -> Result<(), Stop> {
        if turn.shared().journal.history.txs.len() == mined_before {
            return Ok(());
        }
        if let Err(Failure::Stopped(stop)) = self.outbox.flush(turn) {
            return Err(stop);
        }
        let archive = reader(&mut self.heads, turn)?.archive;
        if archive.has_block_each_transaction() {
            (1..self.confirmations).for_each(|_| archive.add_empty_block(0));
        }
        self.attention.note_news();
        Ok(())
    }

    fn answer(&mut self, turn: &mut Turn, request: &Request) -> Result<Value, Failure> {
        let Request { method, params, .. } = request;
        if let Some(constant) = rpc::constant(method, turn.view().head().chain_id) {
            return Ok(constant);
        }
        turn.note_pool_history_read(params);
        if method == SEND {
            return Ok(json!(self.send(turn, request)?));
        }
        if method == "eth_sendUserOperation" {
            return rpc::bundler::send(turn, params);
        }
        self.attention.has_read = true;
        if may_cache(request) {
            self.last_cacheable_read = Some(Instant::now());
        }
        let reader = &mut reader(&mut self.heads, turn)?;
        if let Some(answer) = self.filters.answer(reader, method, params)? {
            return Ok(answer);
        }
        if let Some(answer) = self.outbox.answer(method, params)? {
            return Ok(answer);
        }
        if method == "eth_getUserOperationByHash" {
            return Ok(rpc::bundler::by_hash(turn, param(params, 0)?));
        }
        if method.starts_with("gauntlet_") {
            return methods::answer(turn, method, params);
        }
        rpc::read(reader, method, params)
    }

    fn send(&mut self, turn: &mut Turn, request: &Request) -> Result<B256, Failure> {
        reader(&mut self.heads, turn)?;
        if let Some(read) = self.last_cacheable_read.take().filter(|_| may_cache(request)) {
            std::thread::sleep(CLIENT_CACHE.saturating_sub(read.elapsed()));
        }
        self.outbox.send(turn, &param(&request.params, 0)?)
    }

    fn reply(&mut self, request: Request, answer: Result<Value, Failure>) -> Result<(), Stop> {
        let (answer, stopped) = match answer {
            Ok(result) => (Ok(result), Ok(())),
            Err(Failure::Told(error)) => (Err(error), Ok(())),
            Err(Failure::Stopped(stop)) => (Err(RpcError::new(RpcError::REFUSED, &stop)), Err(stop)),
        };
        self.attention.note(&request, &answer);
        request.answer(answer);
        stopped
    }

    /// Whether [`Self::wake`] could have anything to do.
    pub fn has_waiting(&self) -> bool {
        !self.listening.is_empty() || !self.awaiting_receipts.is_empty()
    }

    /// Answers each waiting request whose time has come.
    pub fn wake(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        for request in std::mem::take(&mut self.listening).into_iter().filter(|it| !it.reply.is_closed()) {
            match self.filters.answer(&mut reader(&mut self.heads, turn)?, NEWS, &request.params) {
                Ok(Some(Value::Array(news))) if news.is_empty() => self.listening.push(request),
                answer => self.reply(request, answer.map(Option::unwrap_or_default))?,
            }
        }
        for (request, hash, deadline) in std::mem::take(&mut self.awaiting_receipts) {
            let (method, params) = ("eth_getTransactionReceipt", json!([hash]));
            let receipt = self.outbox.answer(method, &params).and_then(|waiting| match waiting {
                Some(none_yet) => Ok(none_yet),
                None => rpc::read(&mut reader(&mut self.heads, turn)?, method, &params),
            });
            match receipt {
                Ok(Value::Null) if Instant::now() < deadline => {
                    self.awaiting_receipts.push((request, hash, deadline))
                }
                Ok(Value::Null) => {
                    let message = "the transaction is queued, and waits for an earlier nonce".to_owned();
                    self.reply(
                        request,
                        Err(RpcError { code: SYNC_TIMED_OUT, message, data: json!(hash) }.into()),
                    )?
                }
                receipt => self.reply(request, receipt)?,
            }
        }
        Ok(())
    }

    /// The chain has gone back, for the `count`th time.
    pub fn rewind(&mut self, turn: &mut Turn, count: u64) -> Result<(), Stop> {
        let reader = reader(&mut self.heads, turn)?;
        reader.archive.diverge(count);
        self.filters.rewind(&reader);
        self.outbox = Outbox::default();
        Ok(())
    }
}

fn may_cache(request: &Request) -> bool {
    let is_known = |name: &Arc<str>| WITHOUT_CACHE.iter().any(|start| name.starts_with(start));
    !request.user_agent.as_ref().is_some_and(is_known)
}

/// With all that has happened so far in blocks that will not change.
fn reader<'a>(heads: &'a mut Heads, turn: &'a mut Turn) -> Result<Reader<'a>, ChainError> {
    let catalog = turn.catalog();
    let archive =
        turn.archive().ok_or_else(|| ChainError::Engine("this episode keeps no blocks".to_owned()))?;
    archive.seal();
    Ok(Reader { archive, heads, catalog })
}
