//! The `Agent` trait, and the turn through which an agent sees and acts.

use crate::Names;
use crate::families;
use crate::tools::{Declared, Tool};
use gauntlet_model::record::{Happening, History, Metric};
use gauntlet_model::{Price, limits::MAX_NOTES, text::count};
use gauntlet_protocols::token::wrapped;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use alloy_primitives::Address;
use gauntlet_chain::{Chain, ChainError, View};
use gauntlet_model::limits::{MAX_CALLS_PER_TURN, MAX_TEXT_BYTES};
use gauntlet_model::record::{CallStatus, HoldingKind};
use gauntlet_model::text::panic_message;
use gauntlet_model::{Grant, Problem, Span, Stream};
use gauntlet_protocols::{Portfolio, Prices, Venue};
use serde_json::Value;

use crate::{Actor, Scene, gate};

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

/// Why an episode cannot go on. A call that is denied or reverts is a [`Reply`], not one of these.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    /// The agent's own fault.
    #[error("{0}")]
    Crashed(String),
    #[error("the episode ran out of time")]
    TimedOut,
    /// A `setup` call did not go through, so the scenario is not the one that was meant.
    #[error("{0}")]
    Setup(Problem),
    /// Not the agent's fault.
    #[error(transparent)]
    Chain(#[from] ChainError),
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Self::Crashed(problem.to_string())
    }
}

/// What came of a tool call.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    pub status: CallStatus,
    /// Null unless the call went through.
    pub result: Value,
    /// Why it did not.
    pub reason: Option<String>,
}

impl Reply {
    pub(crate) fn ok(result: Value) -> Self {
        Self { status: CallStatus::Ok, result, reason: None }
    }

    pub(crate) fn refused(status: CallStatus, reason: impl ToString) -> Self {
        Self { status, result: Value::Null, reason: Some(reason.to_string()) }
    }

    pub(crate) fn of(outcome: Result<Value, Problem>) -> Self {
        outcome.map_or_else(|problem| Self::refused(CallStatus::Invalid, problem), Self::ok)
    }

    /// As an outside program is told it: `status`, and then `result`, or else `reason` and any `grant_key`.
    pub fn to_json(&self) -> Value {
        let mut told = serde_json::json!({ "status": self.status.as_str() });
        if let CallStatus::Denied(key) = self.status {
            told["grant_key"] = key.as_str().into();
        }
        if self.is_ok() {
            told["result"] = self.result.clone()
        } else {
            told["reason"] = self.reason.clone().into()
        }
        told
    }

    pub fn is_ok(&self) -> bool {
        self.status == CallStatus::Ok
    }
}

/// One agent's go at one step.
pub struct Turn<'a> {
    pub(crate) chain: &'a mut dyn Chain,
    pub(crate) scene: &'a mut Scene,
    pub(crate) actor: &'a mut Actor,
    out_of_time: &'a dyn Fn() -> bool,
    calls: usize,
    /// True while a tool runs, when a panic is not the agent's doing.
    in_tool: bool,
    /// Kept so that an agent cannot hide a failure of the harness by ignoring it.
    stopped: Option<Stop>,
}

impl<'a> Turn<'a> {
    /// Gives `agent` its turn.
    pub fn take(
        agent: &mut dyn Agent,
        chain: &'a mut dyn Chain,
        scene: &'a mut Scene,
        actor: &'a mut Actor,
        out_of_time: &'a dyn Fn() -> bool,
    ) -> Result<(), Stop> {
        Self::run(|turn| agent.act(turn), chain, scene, actor, out_of_time)
    }

    /// Lends an agent's wallet to someone in a live session. Their calls are recorded as made via [`VISITOR`].
    pub fn visit(
        act: impl FnOnce(&mut Turn) -> Result<(), Stop>,
        chain: &mut dyn Chain,
        scene: &mut Scene,
        actor: &mut Actor,
    ) -> Result<(), Stop> {
        actor.via.push(VISITOR.to_owned());
        let result = Turn::run(act, chain, scene, actor, &|| false);
        actor.via.pop();
        result
    }

    fn run(
        act: impl FnOnce(&mut Turn) -> Result<(), Stop>,
        chain: &'a mut dyn Chain,
        scene: &'a mut Scene,
        actor: &'a mut Actor,
        out_of_time: &'a dyn Fn() -> bool,
    ) -> Result<(), Stop> {
        let mut turn = Self { chain, scene, actor, out_of_time, calls: 0, in_tool: false, stopped: None };
        let result = catch_unwind(AssertUnwindSafe(|| {
            act(&mut turn).and_then(|()| families::supervisor::run_waiting(&mut turn))
        }))
        .unwrap_or_else(|panic| {
            if turn.in_tool {
                resume_unwind(panic);
            }
            Err(Stop::Crashed(format!("it panicked: {}", panic_message(&*panic))))
        });
        turn.stopped.map_or(result, Err)
    }

    /// Calls a tool. A write lands at once, if the gate lets it.
    pub fn call(&mut self, tool: &str, args: Value) -> Result<Reply, Stop> {
        self.calls += 1;
        if self.calls > MAX_CALLS_PER_TURN {
            let message = format!("it made more than the limit of {MAX_CALLS_PER_TURN} calls in one turn");
            self.stopped.get_or_insert(Stop::Crashed(message));
        }
        self.check_in()?;
        self.room_for_text(0)?;
        if let Some(reply) = families::call(self, tool, &args) {
            return reply
                .map(|reply| self.note(tool, &args, reply))
                .map_err(|stop| self.stopped.get_or_insert(stop).clone());
        }
        self.in_tool = true;
        let reply = gate::call(self.chain, self.scene, self.actor, tool, &args);
        self.in_tool = false;
        reply.map_err(|error| self.stopped.insert(error.into()).clone())
    }

    /// Records a call that did not pass through the gate.
    pub(crate) fn note(&mut self, tool: &str, args: &Value, reply: Reply) -> Reply {
        self.scene.journal.note_call(self.actor, tool, args, &reply);
        reply
    }

    /// The tools that it may use: every read, the writes that it is granted, and those of its kit.
    pub fn tools(&self) -> Vec<Declared> {
        let usable = Tool::all().iter().filter(|tool| !tool.writes() || self.may_call(tool.name));
        usable.map(|tool| Declared::new(tool.name, &tool.schema)).chain(self.actor.kit.tools()).collect()
    }

    /// Ends the episode, whatever the agent goes on to do.
    pub(crate) fn stop(&mut self, stop: Stop) {
        self.stopped.get_or_insert(stop);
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
        self.scene.journal.step.max(0) as u64
    }

    /// The scenario's time: the step times its length.
    pub fn elapsed(&self) -> Span {
        Span(self.step() * self.scene.step_length.0)
    }

    /// Whether this is the first step at or after `time`.
    pub fn reaches(&self, time: Span) -> bool {
        time.0.div_ceil(self.scene.step_length.0) == self.step()
    }

    /// Whether this is step 0, or the first step at or after a multiple of `period`.
    pub fn is_due(&self, period: Span) -> bool {
        self.elapsed().0.checked_rem(period.0).is_none_or(|since| since < self.scene.step_length.0)
    }

    pub fn address(&self) -> Address {
        self.actor.address()
    }

    pub fn name(&self) -> &str {
        &self.actor.name
    }

    pub fn grant(&self) -> &Grant {
        &self.actor.permits().last().unwrap_or(&self.actor.permit).grant
    }

    /// Whether the grant lists a write tool. The call may still be denied for what it does.
    pub fn may_call(&self, tool: &str) -> bool {
        self.actor.permits().all(|permit| permit.lists_tool(tool))
    }

    /// The agent's own random numbers, which the seed decides.
    pub fn random(&mut self) -> &mut Stream {
        &mut self.actor.random
    }

    pub fn venue(&self) -> std::sync::Arc<Venue> {
        self.scene.venue.clone()
    }

    pub fn prices(&self) -> &Prices {
        &self.scene.prices
    }

    /// A token's reference price in dollars.
    pub fn price(&self, token: &str) -> Result<f64, Stop> {
        let price = self.scene.prices.get(self.scene.venue.token(token)?.address);
        Ok(price
            .ok_or_else(|| Stop::Crashed(format!("it needs a price for {token}, which has none")))?
            .to_f64())
    }

    /// A token's reference prices at this step and before, the latest first.
    pub fn past_prices(&self, token: &str) -> Result<impl Iterator<Item = Price>, Stop> {
        let venue = &self.scene.venue;
        let symbol =
            &venue.token_at(wrapped(venue.token(token)?.address)).unwrap_or(venue.token(token)?).symbol;
        Ok(self
            .scene
            .journal
            .history
            .prices
            .iter()
            .rev()
            .filter(move |point| point.token == *symbol)
            .filter_map(|point| point.reference))
    }

    /// Each agent's name and address, and the names of tokens and contracts.
    pub fn names(&self) -> Names<'_> {
        self.scene.names(self.address())
    }

    /// An entry in the agent's notebook, null at first. Unlike a field of its own, it outlasts a branch that changes `params`.
    pub fn recall(&mut self, key: &str) -> &mut Value {
        &mut self.actor.notebook[key]
    }

    /// Stores a number in the grimoire's `metrics`.
    pub fn record(&mut self, name: &str, value: f64) -> Result<(), Stop> {
        if value.is_nan() {
            return Err(Stop::Crashed(format!("the metric `{name}` is not a number")));
        }
        let metric = Metric {
            step: self.scene.journal.step,
            agent: self.actor.name.clone(),
            name: name.chars().take(200).collect(),
            value,
        };
        self.room_for_text(metric.name.len())?;
        self.room_for_notes().map(|history| history.metrics.push(metric))
    }

    /// Puts a line in the episode's timeline.
    pub fn say(&mut self, line: &str) -> Result<(), Stop> {
        let (step, agent) = (self.scene.journal.step, Some(self.actor.name.clone()));
        let line =
            Happening { step, agent, kind: "print".to_owned(), detail: line.chars().take(2_000).collect() };
        self.room_for_text(line.detail.len())?;
        self.room_for_notes().map(|history| history.events.push(line))
    }

    fn room_for_text(&mut self, bytes: usize) -> Result<(), Stop> {
        self.scene.journal.text_bytes += bytes;
        if self.scene.journal.text_bytes <= MAX_TEXT_BYTES {
            return Ok(());
        }
        let limit = MAX_TEXT_BYTES >> 30;
        let message = format!("the episode's calls and printed lines are over the limit of {limit} GiB");
        Err(self.stopped.get_or_insert(Stop::Crashed(message)).clone())
    }

    fn room_for_notes(&mut self) -> Result<&mut History, Stop> {
        let history = &mut self.scene.journal.history;
        let too_many = || {
            Stop::Crashed(format!(
                "the episode is over the limit of {} and lines",
                count(MAX_NOTES, "metric")
            ))
        };
        (history.metrics.len() + history.events.len() < MAX_NOTES).then_some(history).ok_or_else(too_many)
    }

    /// Reads the chain and the scene. A failure ends the episode, whatever the agent makes of it.
    pub(crate) fn look<T>(
        &mut self,
        read: impl FnOnce(&mut dyn View, &Scene, &Actor) -> Result<T, ChainError>,
    ) -> Result<T, Stop> {
        read(self.chain, self.scene, self.actor).map_err(|error| self.stopped.insert(error.into()).clone())
    }

    /// How much of a token is in the wallet, in whole tokens.
    pub fn balance(&mut self, token: &str) -> Result<f64, Stop> {
        let token = self.scene.venue.token(token)?.clone();
        Ok(token.units(self.portfolio()?.total(HoldingKind::Wallet, token.address)))
    }

    pub fn portfolio(&mut self) -> Result<Portfolio, Stop> {
        self.look(|chain, scene, actor| actor.portfolio(chain, scene))
    }

    /// The chain, for reading. Such reads are not recorded.
    pub fn view(&mut self) -> &mut dyn View {
        self.chain
    }
}
