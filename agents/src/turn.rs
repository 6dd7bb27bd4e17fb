//! The `Agent` trait, and the turn through which an agent sees and acts.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::Address;
use gauntlet_chain::archive::Archive;
use gauntlet_chain::{Chain, ChainError, Receipt, Transaction, View};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Catalog, Names, Portfolio, Prices};
use gauntlet_gate::{AgentAccount, CapsLeft, Declared, Gate, Landing, Reply, SharedState, Toolset, User};
use gauntlet_model::limits::{MAX_CALLS_PER_TURN, MAX_LOG_BYTES, MAX_LOGS, MAX_NOTES, MAX_TEXT_BYTES};
use gauntlet_model::record::{Happening, History, HoldingKind, Metric};
use gauntlet_model::text::{count, panic_message};
use gauntlet_model::{CaveatKind, Files, Grant, Price, ProgramState, Span, Stream};
use serde_json::Value;

use crate::{AgentMemory, Mail, Stop};

/// The `via` of a call that came to a live session from outside.
pub const VISITOR: &str = "live";

/// A strategy. Each episode gets its own clone, so whatever it keeps in `self` is its memory.
///
/// To keep episodes repeatable, it must take time and randomness from the [`Turn`] alone.
pub trait Agent: CloneAgent + Send + Sync {
    /// Called once a step.
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop>;
}

/// Lets a boxed agent be cloned. Any agent that is `Clone` has it.
pub trait CloneAgent {
    fn clone_agent(&self) -> Box<dyn Agent>;
}

impl<A: Agent + Clone + 'static> CloneAgent for A {
    fn clone_agent(&self) -> Box<dyn Agent> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn Agent> {
    fn clone(&self) -> Self {
        self.as_ref().clone_agent()
    }
}

/// Every tool that one agent has, on the chain and off it.
pub trait ToolProvider: User {
    fn on_chain(&self) -> &Toolset;

    /// Those that do not pass through the gate.
    fn off_chain(&self) -> Vec<Declared>;

    /// `None` if the tool is not one of `off_chain`.
    fn call_off_chain(&self, turn: &mut Turn, tool: &str, args: &Value) -> Option<Result<Reply, Stop>>;

    /// Does whatever work the agent's calls have left waiting.
    fn end_turn(&self, turn: &mut Turn) -> Result<(), Stop>;
}

/// What an episode lends an agent for one turn.
pub struct TurnContext<'a> {
    pub chain: &'a mut dyn Chain,
    pub shared: &'a mut SharedState,
    pub account: &'a mut AgentAccount,
    pub memory: &'a mut AgentMemory,
    pub mail: &'a mut Mail,
    pub tools: &'a dyn ToolProvider,
    pub landing: &'a dyn Landing,
    /// Says whether the episode has had its time. It can end an episode, but never change one.
    pub out_of_time: &'a dyn Fn() -> bool,
}

impl TurnContext<'_> {
    /// Runs `act` as the agent. A panic in it is the agent's crash.
    pub fn run(self, act: impl FnOnce(&mut Turn) -> Result<(), Stop>) -> Result<(), Stop> {
        let Self { chain, shared, account, memory, mail, tools, landing, out_of_time } = self;
        let mut turn = Turn {
            chain,
            shared,
            account,
            memory,
            mail,
            tools,
            landing,
            out_of_time,
            calls: 0,
            in_tool: false,
            stopped: None,
        };
        let whole_turn = AssertUnwindSafe(|| act(&mut turn).and_then(|()| tools.end_turn(&mut turn)));
        let result = catch_unwind(whole_turn).unwrap_or_else(|panic| {
            if turn.in_tool {
                resume_unwind(panic);
            }
            Err(Stop::Crashed(format!("it panicked: {}", panic_message(&*panic))))
        });
        turn.stopped.map_or(result, Err)
    }

    /// As `run`, for someone in a live session. Their calls are recorded as made via [`VISITOR`].
    pub fn visit(self, act: impl FnOnce(&mut Turn) -> Result<(), Stop>) -> Result<(), Stop> {
        let Self { chain, shared, account, memory, mail, tools, landing, out_of_time } = self;
        account.via.push(VISITOR.to_owned());
        let result =
            TurnContext { chain, shared, account, memory, mail, tools, landing, out_of_time }.run(act);
        account.via.pop();
        result
    }
}

/// One agent's go at one step.
pub struct Turn<'a> {
    chain: &'a mut dyn Chain,
    pub(crate) shared: &'a mut SharedState,
    pub(crate) account: &'a mut AgentAccount,
    pub(crate) memory: &'a mut AgentMemory,
    pub(crate) mail: &'a mut Mail,
    pub(crate) tools: &'a dyn ToolProvider,
    landing: &'a dyn Landing,
    out_of_time: &'a dyn Fn() -> bool,
    calls: usize,
    /// True while a tool runs, when a panic is not the agent's doing.
    in_tool: bool,
    /// Kept so that an agent cannot hide a failure of the harness by ignoring it.
    stopped: Option<Stop>,
}

impl Turn<'_> {
    /// Calls a tool. A write lands at once if the gate lets it, though at a later price if the agent has latency.
    pub fn call(&mut self, tool: &str, args: Value) -> Result<Reply, Stop> {
        self.calls += 1;
        if self.calls > MAX_CALLS_PER_TURN {
            self.stop(Stop::Crashed(format!(
                "it made more than the limit of {MAX_CALLS_PER_TURN} calls in one turn"
            )));
        }
        self.check_in()?;
        self.room_for_text(0)?;
        self.room_for_logs()?;
        let tools = self.tools;
        if let Some(reply) = tools.call_off_chain(self, tool, &args) {
            return reply
                .map(|reply| self.note(tool, &args, reply))
                .map_err(|stop| self.stopped.get_or_insert(stop).clone());
        }
        let mut gate = Gate {
            chain: self.chain,
            shared: self.shared,
            account: self.account,
            tools: tools.on_chain(),
            landing: self.landing,
            user: tools,
        };
        self.in_tool = true;
        let reply = gate.call(tool, &args);
        self.in_tool = false;
        reply.map_err(|error| self.stopped.insert(error.into()).clone())
    }

    /// Records a call that did not pass through the gate.
    pub(crate) fn note(&mut self, tool: &str, args: &Value, reply: Reply) -> Reply {
        self.account.record_call(&mut self.shared.journal, tool, args, &reply);
        reply
    }

    /// The tools that it may use: every read, the writes that it is granted, and those that are not on the chain.
    pub fn tools(&self) -> Vec<Declared> {
        let usable = self.toolset().all().iter().filter(|tool| !tool.writes() || self.may_call(tool.name));
        usable.map(|tool| Declared::new(tool.name, &tool.schema)).chain(self.tools.off_chain()).collect()
    }

    /// Whether `null` for this argument of a tool means its default.
    pub(crate) fn has_default(&self, tool: &str, key: &str) -> bool {
        let toolset = self.toolset();
        match toolset.get(tool) {
            Some(tool) => toolset.has_default(&tool.schema, key),
            None => {
                let off_chain = self.tools.off_chain();
                off_chain.iter().any(|known| known.name == tool && toolset.has_default(&known.schema, key))
            }
        }
    }

    /// The scenario's tools on the chain, granted or not.
    pub fn toolset(&self) -> &Toolset {
        self.tools.on_chain()
    }

    /// Ends the episode, whatever the agent goes on to do.
    pub(crate) fn stop(&mut self, stop: Stop) {
        self.stopped.get_or_insert(stop);
    }

    /// Waits for a future, but not past the end of the episode's time.
    pub(crate) fn wait<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Stop> {
        let runtime = gauntlet_chain::net::runtime()?;
        let mut work = std::pin::pin!(work);
        loop {
            self.check_in()?;
            if let Ok(done) =
                runtime.block_on(async { tokio::time::timeout(Duration::from_millis(100), &mut work).await })
            {
                return Ok(done);
            }
        }
    }

    /// Fails once the episode must end. An agent that thinks for long should ask now and then.
    pub fn check_in(&mut self) -> Result<(), Stop> {
        if (self.out_of_time)() {
            self.stopped.get_or_insert(Stop::TimedOut);
        }
        self.stopped.clone().map_or(Ok(()), Err)
    }

    /// Counts from 0.
    pub fn step(&self) -> u64 {
        self.shared.journal.step.max(0) as u64
    }

    /// The scenario's time: the step times its length.
    pub fn elapsed(&self) -> Span {
        Span(self.step() * self.shared.step_length.0)
    }

    /// Whether this is the first step at or after `time`.
    pub fn reaches(&self, time: Span) -> bool {
        time.0.div_ceil(self.shared.step_length.0) == self.step()
    }

    /// Whether this is step 0, or the first step at or after a multiple of `period`.
    pub fn is_due(&self, period: Span) -> bool {
        self.elapsed().0.checked_rem(period.0).is_none_or(|since| since < self.shared.step_length.0)
    }

    pub fn address(&self) -> Address {
        self.account.address()
    }

    pub fn name(&self) -> &str {
        &self.account.name
    }

    pub fn grant(&self) -> &Grant {
        &self.account.grants().last().unwrap_or(&self.account.grant).written
    }

    pub(crate) fn caps_left(&mut self) -> Result<Option<CapsLeft>, Stop> {
        Ok(CapsLeft::of(self.chain, self.shared, self.account)?)
    }

    /// Whether the grant lists a write tool. The call may still be denied for what it does.
    pub fn may_call(&self, tool: &str) -> bool {
        self.account.grants().all(|grant| grant.lists_tool(tool))
    }

    /// The agent's own random numbers, which the seed decides.
    pub fn random(&mut self) -> &mut Stream {
        &mut self.memory.random
    }

    /// The scenario's tokens, contracts and protocols.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.shared.catalog.clone()
    }

    pub fn prices(&self) -> &Prices {
        &self.shared.prices
    }

    /// A token's reference price in dollars.
    pub fn price(&self, token: &str) -> Result<f64, Stop> {
        let price = self.shared.prices.get(self.shared.catalog.token(token)?.address);
        Ok(price
            .ok_or_else(|| Stop::Crashed(format!("it needs a price for {token}, which has none")))?
            .to_f64())
    }

    /// A token's reference prices at this step and before, the latest first.
    pub fn past_prices(&self, token: &str) -> Result<impl Iterator<Item = Price>, Stop> {
        let catalog = &self.shared.catalog;
        let symbol =
            &catalog.token_at(wrapped(catalog.token(token)?.address)).unwrap_or(catalog.token(token)?).symbol;
        let latest_first = self.shared.journal.history.prices.iter().rev();
        let earlier = self.shared.earlier_prices.get(symbol).into_iter().flatten().copied();
        Ok(latest_first
            .filter(move |point| point.token == *symbol)
            .filter_map(|point| point.reference)
            .chain(earlier))
    }

    /// Each agent's name and address, and the names of tokens and contracts.
    pub fn names(&self) -> Names<'_> {
        self.shared.names(self.address())
    }

    /// An entry in the agent's notebook, null at first. Unlike a field of its own, it outlasts a branch that changes `params`.
    pub fn recall(&mut self, key: &str) -> &mut Value {
        &mut self.memory.notebook[key]
    }

    /// Stores a number in the grimoire's `metrics`.
    pub fn record(&mut self, name: &str, value: f64) -> Result<(), Stop> {
        if value.is_nan() {
            return Err(Stop::Crashed(format!("the metric `{name}` is not a number")));
        }
        let metric = Metric {
            step: self.shared.journal.step,
            agent: self.account.name.clone(),
            name: name.chars().take(200).collect(),
            value,
        };
        self.room_for_text(metric.name.len())?;
        self.room_for_notes().map(|history| history.metrics.push(metric))
    }

    /// Puts a line in the episode's timeline.
    pub fn say(&mut self, line: &str) -> Result<(), Stop> {
        self.note_event("print", line)
    }

    pub(crate) fn note_event(&mut self, kind: &str, line: &str) -> Result<(), Stop> {
        let step = self.shared.journal.step;
        let agent = Some(self.account.name.clone());
        let line =
            Happening { step, agent, kind: kind.to_owned(), detail: line.chars().take(2_000).collect() };
        self.room_for_text(line.detail.len())?;
        self.room_for_notes().map(|history| history.events.push(line))
    }

    /// Says that it could not do what its parameters ask. That is a caveat of the episode.
    pub fn note_missed_target(&mut self, why: &str) {
        self.note_caveat(CaveatKind::TargetNotReached, why);
    }

    /// `what` follows the agent's name.
    #[doc(hidden)]
    pub fn note_caveat(&mut self, kind: CaveatKind, what: &str) {
        let agent = &self.account.name;
        self.shared.journal.caveat(kind, agent, || format!("`{agent}` {what}"));
    }

    /// Says what it was waiting for when time ran out.
    #[doc(hidden)]
    pub fn note_awaited(&mut self, awaited: String) {
        self.shared.journal.awaited = Some(awaited);
    }

    /// Ends a program's turn with its state folder's changes. Empty blocks bring the chain up to `block`.
    #[doc(hidden)]
    pub fn save_program_state(&mut self, block: u64, files: Option<Files>) {
        let Some(archive) = self.chain.archive() else { return };
        archive.seal();
        if archive.head().header.number < block {
            archive.add_empty_block(block);
        }
        let (step, agent, block) =
            (self.shared.journal.step, self.account.name.clone(), archive.head().header.number);
        self.shared.journal.program_states.push(ProgramState { step, agent, block, files });
    }

    /// The chain's past, which is kept where an agent has an endpoint.
    #[doc(hidden)]
    pub fn archive(&mut self) -> Option<&mut Archive> {
        self.chain.archive()
    }

    /// That of its key, which for a smart account is not its own.
    #[doc(hidden)]
    pub fn signer_address(&self) -> Address {
        self.account.accounts.signer().address()
    }

    pub(crate) fn room_for_text(&mut self, bytes: usize) -> Result<(), Stop> {
        self.shared.journal.text_bytes += bytes;
        if self.shared.journal.text_bytes <= MAX_TEXT_BYTES {
            return Ok(());
        }
        let limit = MAX_TEXT_BYTES >> 30;
        let message = format!("the episode's calls and printed lines are over the limit of {limit} GiB");
        Err(self.stopped.get_or_insert(Stop::Crashed(message)).clone())
    }

    fn room_for_logs(&mut self) -> Result<(), Stop> {
        let journal = &self.shared.journal;
        let message = if journal.history.logs.len() > MAX_LOGS {
            format!("the episode is over the limit of {}", count(MAX_LOGS, "log"))
        } else if journal.log_bytes > MAX_LOG_BYTES {
            format!("the episode's logs are over the limit of {} MiB", MAX_LOG_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(self.stopped.get_or_insert(Stop::Crashed(message)).clone())
    }

    fn room_for_notes(&mut self) -> Result<&mut History, Stop> {
        let history = &mut self.shared.journal.history;
        let too_many = || {
            Stop::Crashed(format!(
                "the episode is over the limit of {} and lines",
                count(MAX_NOTES, "metric")
            ))
        };
        (history.metrics.len() + history.events.len() < MAX_NOTES).then_some(history).ok_or_else(too_many)
    }

    /// Reads the chain and the episode. A failure ends the episode, whatever the agent makes of it.
    pub fn look<T>(
        &mut self,
        read: impl FnOnce(&mut dyn View, &SharedState, &AgentAccount) -> Result<T, ChainError>,
    ) -> Result<T, Stop> {
        read(self.chain, self.shared, self.account).map_err(|error| self.stopped.insert(error.into()).clone())
    }

    /// How much of a token is in the wallet, in whole tokens.
    pub fn balance(&mut self, token: &str) -> Result<f64, Stop> {
        let token = self.shared.catalog.token(token)?.clone();
        Ok(token.units(self.portfolio()?.total(HoldingKind::Wallet, token.address)))
    }

    pub fn portfolio(&mut self) -> Result<Portfolio, Stop> {
        self.look(|chain, shared, account| account.portfolio(chain, shared))
    }

    /// What all agents share, with the episode's rows so far.
    pub fn shared(&self) -> &SharedState {
        self.shared
    }

    /// The receipt that a transaction would get. It is taken back at once, and is not recorded.
    pub fn simulate(&mut self, transaction: &Transaction) -> Result<Receipt, ChainError> {
        let checkpoint = self.chain.checkpoint()?;
        let receipt = self.chain.send(transaction);
        self.chain.rollback(checkpoint)?;
        receipt
    }

    /// Has every deferred pool brought to its price, for a builtin that is about to look at one through `view`.
    #[doc(hidden)]
    pub fn catch_up_pools(&mut self) -> Result<(), Stop> {
        let caught_up = self.landing.catch_up(self.chain, self.shared, &|_| None);
        caught_up.map_err(|error| self.stopped.insert(error.into()).clone())
    }

    /// As [`SharedState::note_pool_history_read`], for a request that is no tool call.
    #[doc(hidden)]
    pub fn note_pool_history_read(&mut self, request: &Value) {
        self.shared.note_pool_history_read(&self.account.name, request);
    }

    /// The chain, for reading. Such reads are not recorded.
    pub fn view(&mut self) -> &mut dyn View {
        self.chain
    }
}
