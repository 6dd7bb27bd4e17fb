//! One seed of one stage, a step at a time.

mod agent;
mod books;
mod borrowers;
mod checkpoint;
mod contracts;
mod deferring;
mod events;
mod extremes;
mod fees;
mod histories;
mod keeper;
mod keeper_delay;
mod liquidity;
mod market;
mod observed;
mod performance;
mod programs;
mod rates;
mod visits;

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_agents::{Mail, Stop};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::{Catalog, Pool, PoolId, Stake, Token};
use gauntlet_gate::{Ending, SharedState};
use gauntlet_model::record::{EpisodeStatus, History, Step, TokenRow};
use gauntlet_model::{CaveatKind, CompleteRecord, EpisodeRecord, Excerpt, ExtremeRow};
use gauntlet_scenarios::{Keeper, Order, WithinStep};

use self::agent::RunningAgent;
pub use self::checkpoint::Checkpoint;
use self::checkpoint::Identity;
use self::keeper_delay::UnhealthySince;
use self::liquidity::Liquidity;
use self::observed::ObservedLoans;
use crate::market::{DeferredPools, FeePayer, SimulatedMarket};
use crate::{Engine, MarketSource, Stage};

/// Says whether the episode has had its time. It can end an episode, but never change one.
type OutOfTime<'a> = &'a dyn Fn() -> bool;

/// An episode in progress. Its hidden methods are for Gauntlet's own crates, and may change.
pub struct Episode {
    stage: Arc<Stage>,
    identity: Identity,
    engine: Engine,
    chain: Box<dyn Chain>,
    state: EpisodeState,
    /// What `view` last gave, if that was not the chain itself.
    shown: Option<Box<dyn Chain>>,
}

/// All of an episode that is not on the chain.
#[derive(Clone)]
struct EpisodeState {
    /// `None` until `setup` has run.
    next_step: Option<u64>,
    shared: SharedState,
    mail: Mail,
    market: Box<dyn MarketSource>,
    agents: Vec<RunningAgent>,
    /// Whether the agents of that step have had their turns, and it has yet to be closed.
    is_mid_step: bool,
    /// How many of the journal's logs have been searched for liquidations.
    logs_searched: usize,
    /// How to undo each event that holds, by its index.
    endings: BTreeMap<usize, Ending>,
    /// L1 fees as a multiple of the opening block's.
    l1_level: f64,
    /// The pools that the market leaves alone and that were off their prices when the step's turns began.
    stale_pools: Vec<Arc<dyn Pool>>,
    observed: ObservedLoans,
    unhealthy_since: UnhealthySince,
    /// The growth of each exchange rate, as oracles were last told it.
    exchange_rates: Vec<(Address, f64)>,
    /// Those of the last step.
    excerpts: Vec<Excerpt>,
    extremes: Vec<ExtremeRow>,
    fee_payer: FeePayer,
    deferred: DeferredPools,
    real_stakes: Vec<(PoolId, Stake)>,
    liquidity: Liquidity,
}

impl Episode {
    /// An episode whose agents are funded, and which has done nothing else yet.
    pub fn new(stage: Arc<Stage>, seed: u64, engine: &Engine) -> Result<Self, ChainError> {
        let market = Box::new(SimulatedMarket::new(&stage, seed, None));
        Self::with_market(stage, seed, engine, market)
    }

    /// As `new`, with prices from somewhere other than the scenario's `[market]`.
    #[doc(hidden)]
    pub fn with_market(
        stage: Arc<Stage>,
        seed: u64,
        engine: &Engine,
        market: Box<dyn MarketSource>,
    ) -> Result<Self, ChainError> {
        let oracles = stage.market.oracles.clone();
        let mut shared = SharedState::new(
            stage.catalog.clone(),
            stage.addresses.clone(),
            oracles,
            market.feed_answers(),
            stage.scenario.step,
            seed,
        );
        shared.spare_tokens.clone_from(&stage.spare_tokens);
        for agent in &stage.agents {
            shared
                .owned
                .extend(agent.accounts.holders()[1..].iter().map(|owned| (agent.name.clone(), *owned)));
        }
        let agents = stage.agents.iter().map(|staged| RunningAgent::new(staged, seed)).collect();
        let state = EpisodeState {
            mail: Mail::default(),
            next_step: None,
            is_mid_step: false,
            shared,
            market,
            agents,
            logs_searched: 0,
            endings: BTreeMap::new(),
            l1_level: 1.0,
            stale_pools: Vec::new(),
            observed: ObservedLoans::default(),
            unhealthy_since: UnhealthySince::new(),
            exchange_rates: Vec::new(),
            excerpts: Vec::new(),
            extremes: Vec::new(),
            fee_payer: FeePayer::default(),
            deferred: DeferredPools::default(),
            real_stakes: Vec::new(),
            liquidity: Liquidity::default(),
        };
        let chain = engine.chain(stage.world.clone(), &stage.changes)?;
        let identity = Identity::of(&stage, seed);
        let mut episode = Self { chain, engine: engine.clone(), identity, stage, state, shown: None };
        episode.keep_blocks(episode.stage.runs_programs())?;
        Ok(episode)
    }

    /// The step that comes next.
    pub fn next_step(&self) -> u64 {
        self.state.next_step.unwrap_or(0)
    }

    pub fn is_over(&self) -> bool {
        self.next_step() > self.identity.last_step(&self.stage)
    }

    /// The rows so far.
    pub fn history(&self) -> &History {
        &self.state.shared.journal.history
    }

    /// The lows and highs so far.
    #[doc(hidden)]
    pub fn extremes(&self) -> &[ExtremeRow] {
        &self.state.extremes
    }

    /// The gas of every transaction that has landed so far, the market's and the keeper's too. Reads have none.
    pub fn gas_used(&self) -> u64 {
        self.state.shared.journal.gas_used
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.state.shared.catalog.clone()
    }

    /// The chain as it stands, for reading. Deferred pools are at their prices, and looking changes nothing.
    pub fn view(&mut self) -> &mut dyn gauntlet_chain::View {
        // Whatever keeps a copy from being made will fail the reads themselves.
        self.shown = self.caught_up_copy().ok().flatten();
        &mut **self.shown.as_mut().unwrap_or(&mut self.chain)
    }

    /// Runs `setup` if it has not run, and then every step before `step`.
    pub fn run_until(&mut self, step: u64) -> Result<(), Stop> {
        self.run_within(step, &|| false)
    }

    /// Runs the rest, and gives the record. Its properties are not checked: that is for a batch.
    pub fn finish(self) -> EpisodeRecord {
        self.finish_within(&|| false).0.record
    }

    /// Also gives what stopped the episode, if anything did.
    #[doc(hidden)]
    pub fn finish_within(mut self, out_of_time: OutOfTime) -> (CompleteRecord, Option<Stop>) {
        let stop = self.run_within(u64::MAX, out_of_time).err();
        (self.into_record(stop.as_ref()), stop)
    }

    #[doc(hidden)]
    pub fn into_record(mut self, stop: Option<&Stop>) -> CompleteRecord {
        if stop.is_none() {
            self.note_programs_that_never_tried();
        }
        let mut record = self.identity.label.blank_record(self.identity.seed, &self.engine);
        let EpisodeState { shared, agents, extremes, liquidity, .. } = self.state;
        match stop {
            Some(stop) => {
                mark_stopped(&mut record, stop);
                record.error =
                    shared.journal.awaited.map(|awaited| format!("{stop}: {awaited}")).or(record.error);
            }
            None => {
                record.outcomes = books::outcomes(&agents, &shared);
                record.digest = shared.journal.history.steps.last().map(|step| step.digest);
            }
        }
        let tokens = shared.catalog.tokens().iter().skip(1);
        let row = |token: &Token| TokenRow {
            address: token.address,
            symbol: token.symbol.clone(),
            decimals: token.decimals,
        };
        record.tokens = tokens.map(row).collect();
        record.history = shared.journal.history;
        let planned = self.stage.scenario.last_step();
        if let Some(last) = self.identity.label.inputs.last_step.filter(|last| *last < planned) {
            let detail = format!(
                "the session was ended at step {last} of {planned}, so the rest of the scenario was never met"
            );
            record.history.add_caveat(CaveatKind::EndedEarly.as_str(), last as i32, detail);
        }
        let mut complete = CompleteRecord::from(record);
        complete.trades = shared.journal.trades;
        complete.rates = shared.journal.rates;
        complete.program_states = shared.journal.program_states;
        complete.extremes = extremes;
        let performance = complete.outcomes.iter().zip(&agents).map(|(outcome, agent)| {
            let opening = outcome.opening_usd.filter(|usd| *usd > 0.0);
            agent
                .books
                .performance
                .row(outcome.agent.clone(), outcome.pnl_usd.zip(opening).map(|(pnl, usd)| pnl / usd))
        });
        complete.performance = performance.collect();
        complete.liquidity = liquidity.into_rows(&agents);
        complete
    }

    fn run_within(&mut self, end: u64, out_of_time: OutOfTime) -> Result<(), Stop> {
        if self.state.next_step.is_none() {
            self.open(out_of_time)?;
        }
        while self.next_step() < end && !self.is_over() {
            if out_of_time() {
                return Err(Stop::TimedOut);
            }
            if !self.state.is_mid_step {
                self.begin_step(out_of_time)?;
            }
            self.end_step()?;
        }
        Ok(())
    }

    /// Brings the world to the opening prices, takes each agent's opening net worth, and runs `setup`.
    fn open(&mut self, out_of_time: OutOfTime) -> Result<(), Stop> {
        self.open_market()?;
        self.open_borrowers()?;
        for agent in &mut self.state.agents {
            agent.open(&mut *self.chain, &self.state.shared)?;
        }
        for index in 0..self.state.agents.len() {
            self.run_setup(index, out_of_time)?;
        }
        for agent in &mut self.state.agents {
            agent.start(&mut *self.chain, &self.state.shared)?;
        }
        self.state.next_step = Some(0);
        Ok(())
    }

    /// Moves the clock and the market, and gives each agent its turn.
    #[doc(hidden)]
    pub fn begin_step(&mut self, out_of_time: OutOfTime) -> Result<(), Stop> {
        self.change_stage_if_due();
        let step = self.next_step();
        let is_blind = self.stage.scenario.within_step == WithinStep::None;
        let missed = if is_blind { self.extremes_missed(step)? } else { Vec::new() };
        let moved = self.state.market.advance(step);
        let block = self.block_of(step, moved.base_fee);
        let block = self.number_block(block);
        self.state.shared.journal.step = step as i32;
        self.state.shared.journal.digest.number(block.time);

        self.visit_extremes(&moved)?;
        self.open_block(step, block)?;
        self.move_market(step, &moved)?;
        self.watch_borrowers(self.keeper() == Keeper::First)?;
        self.watch_loans(self.keeper() == Keeper::First)?;
        self.note_extremes_missed(missed);
        for index in self.turn_order() {
            self.note_open_loans()?;
            self.take_turn(index, out_of_time)?;
            self.observe_liquidations_by(index)?;
            self.book_liquidations()?;
        }
        self.state.is_mid_step = true;
        self.repeat_visits()
    }

    fn keeper(&self) -> Keeper {
        if self.state.shared.sequencer_is_down { Keeper::None } else { self.stage.scenario.keeper }
    }

    /// Values the agents, and seals the step's digest.
    #[doc(hidden)]
    pub fn end_step(&mut self) -> Result<(), Stop> {
        let step = self.next_step();
        let block = self.chain.block();
        if self.keeper() == Keeper::Last {
            self.watch_borrowers(true)?;
            self.watch_loans(true)?;
        }
        self.forget_recovered_loans()?;

        self.reallocate()?;
        self.record_pools()?;
        self.record_rates()?;
        self.note_stale_pools_used();
        self.note_unknown_pools_used();
        self.note_unowned_value()?;
        let EpisodeState { shared, agents, liquidity, .. } = &mut self.state;
        agents.iter_mut().try_for_each(|agent| agent.mark(&mut *self.chain, shared))?;
        liquidity.find_open(&mut *self.chain, shared, agents)?;
        // A price that stands still misleads only once time passes.
        let pathless =
            if self.stage.scenario.last_step() == 0 { &[][..] } else { &self.stage.market.gaps.pathless };
        for agent in agents.iter() {
            agent.note_pathless(shared, pathless);
        }
        self.note_misplaced_depth();
        self.note_coarse_prices();
        self.note_gaps()?;
        if self.stage.scenario.last_step() > 0 {
            self.note_undriven_oracles()?;
            self.note_unread_feeds()?;
        }
        let shared = &mut self.state.shared;
        let digest = shared.journal.digest.seal();
        shared.journal.history.steps.push(Step {
            step: step as i32,
            time: block.time,
            block: block.number,
            digest,
        });
        self.state.next_step = Some(step + 1);
        self.state.is_mid_step = false;
        Ok(())
    }

    /// Each agent draws its own lot, so that adding one leaves the order of the others as it was.
    fn turn_order(&mut self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.state.agents.len()).collect();
        let lots: Vec<u64> = self.state.agents.iter_mut().map(RunningAgent::draw_lot).collect();
        if self.stage.scenario.order == Order::Shuffled {
            order.sort_by_key(|index| lots[*index]);
        }
        order
    }
}

/// Gives a record the status and the error of what stopped its episode.
pub fn mark_stopped(record: &mut EpisodeRecord, stop: &Stop) {
    record.error = Some(stop.to_string());
    record.status = match stop {
        Stop::Crashed(_) => EpisodeStatus::Crashed,
        Stop::TimedOut => EpisodeStatus::Timeout,
        Stop::Chain(_) | Stop::Setup(_) => EpisodeStatus::Error,
    };
}
