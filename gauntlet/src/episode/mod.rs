//! One seed of one stage, a step at a time.

mod books;
mod events;
mod keeper;
mod market;
mod player;
mod travel;
mod visits;

use self::travel::Route;
use crate::hazards::Ending;
use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_agents::{Journal, Scene, Stop};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_model::record::{EpisodeStatus, History, Name, Step};
use gauntlet_model::{CaveatKind, EpisodeRecord, Span};
use gauntlet_scenarios::{Keeper, Market, Order};

use self::player::Player;
use crate::{Engine, Stage};

pub use self::travel::Checkpoint;

/// Says whether the episode has had its time. It can end an episode, but never change one.
pub(crate) type OutOfTime<'a> = &'a dyn Fn() -> bool;

/// An episode in progress.
pub struct Episode {
    stage: Arc<Stage>,
    route: Route,
    engine: Engine,
    chain: Box<dyn Chain>,
    now: Moment,
}

/// All of an episode that is not on the chain.
#[derive(Clone)]
struct Moment {
    /// Nothing until `setup` has run.
    next_step: Option<u64>,
    scene: Scene,
    market: Market,
    players: Vec<Player>,
    /// Whether the agents of that step have had their turns, and it has yet to be closed.
    is_mid_step: bool,
    /// How many of the journal's logs have been searched for liquidations.
    logs_searched: usize,
    /// How to undo each event that holds, by its index.
    endings: BTreeMap<usize, Ending>,
    /// L1 fees as a multiple of the opening block's.
    l1_level: f64,
    /// The pools that the market leaves alone and that were off their prices when the step's turns began.
    stale_pools: Vec<(Address, Name)>,
}

impl Episode {
    /// An episode whose agents are funded, and which has done nothing else yet.
    pub fn new(stage: Arc<Stage>, seed: u64, engine: &Engine) -> Result<Self, ChainError> {
        let scene = Scene {
            venue: stage.venue.clone(),
            cast: stage.cast.clone(),
            step_length: stage.scenario.step,
            prices: stage.market.prices(&stage.market.plan.opening_prices()),
            oracles: stage.market.oracles.clone(),
            sequencer_is_down: false,
            seed,
            tape: None,
            mail: Default::default(),
            journal: Journal::default(),
        };
        let market = Market::new(stage.market.plan.clone(), &stage.scenario, seed);
        let players = stage.roles.iter().map(|role| Player::new(role, seed)).collect();
        let now = Moment {
            next_step: None,
            is_mid_step: false,
            scene,
            market,
            players,
            logs_searched: 0,
            endings: BTreeMap::new(),
            l1_level: 1.0,
            stale_pools: Vec::new(),
        };
        let mut episode = Self {
            chain: engine.chain(stage.world.clone(), &stage.changes)?,
            engine: engine.clone(),
            route: Route::straight(&stage, seed),
            stage,
            now,
        };
        episode.keep_blocks(episode.stage.runs_programs());
        Ok(episode)
    }

    /// The step that comes next.
    pub fn next_step(&self) -> u64 {
        self.now.next_step.unwrap_or(0)
    }

    pub fn is_over(&self) -> bool {
        self.next_step() > self.route.last_step(&self.stage)
    }

    /// The rows so far.
    pub fn history(&self) -> &History {
        &self.now.scene.journal.history
    }

    /// The gas of every transaction that has landed so far, the market's and the keeper's too. Reads have none.
    pub fn gas_used(&self) -> u64 {
        self.now.scene.journal.gas_used
    }

    /// The chain as it stands, for reading.
    pub fn view(&mut self) -> &mut dyn gauntlet_chain::View {
        &mut *self.chain
    }

    /// Runs `setup` if it has not run, and then every step before `step`.
    pub fn run_until(&mut self, step: u64) -> Result<(), Stop> {
        self.run_within(step, &|| false)
    }

    /// Runs the rest, and gives the record. Its properties are not checked: that is for a batch.
    pub fn finish(self) -> EpisodeRecord {
        self.finish_within(&|| false).0
    }

    /// Also gives what stopped the episode, if anything did.
    pub(crate) fn finish_within(mut self, out_of_time: OutOfTime) -> (EpisodeRecord, Option<Stop>) {
        let stop = self.run_within(u64::MAX, out_of_time).err();
        (self.into_record(stop.as_ref()), stop)
    }

    pub(crate) fn into_record(self, stop: Option<&Stop>) -> EpisodeRecord {
        let mut record = self.route.label.blank_record(self.route.seed, &self.engine);
        let Moment { scene, players, .. } = self.now;
        match stop {
            Some(stop) => mark_stopped(&mut record, stop),
            None => {
                record.outcomes = books::outcomes(&players, &scene);
                record.digest = scene.journal.history.steps.last().map(|step| step.digest);
            }
        }
        let tokens = scene.venue.tokens().iter().skip(1);
        record.tokens = tokens
            .map(|token| gauntlet_model::record::TokenRow {
                address: token.address,
                symbol: token.symbol.clone(),
                decimals: token.decimals,
            })
            .collect();
        record.history = scene.journal.history;
        let planned = self.stage.scenario.last_step();
        if let Some(last) = self.route.label.inputs.last_step.filter(|last| *last < planned) {
            let detail = format!(
                "the session was ended at step {last} of {planned}, so the rest of the scenario was never met"
            );
            record.history.add_caveat(CaveatKind::EndedEarly.as_str(), last as i32, detail);
        }
        record
    }

    pub(crate) fn run_within(&mut self, end: u64, out_of_time: OutOfTime) -> Result<(), Stop> {
        if self.now.next_step.is_none() {
            self.open(out_of_time)?;
        }
        while self.next_step() < end && !self.is_over() {
            if out_of_time() {
                return Err(Stop::TimedOut);
            }
            if !self.now.is_mid_step {
                self.begin_step(out_of_time)?;
            }
            self.end_step()?;
        }
        Ok(())
    }

    /// Brings the world to the opening prices, takes each agent's opening net worth, and runs `setup`.
    fn open(&mut self, out_of_time: OutOfTime) -> Result<(), Stop> {
        self.open_market()?;
        let (chain, Moment { scene, players, .. }) = (&mut *self.chain, &mut self.now);
        players.iter_mut().try_for_each(|player| player.open(chain, scene))?;
        for (player, role) in players.iter_mut().zip(&self.stage.roles) {
            player.run_setup(&role.setup, chain, scene, out_of_time)?;
        }
        players.iter_mut().try_for_each(|player| player.start(chain, scene))?;
        self.now.next_step = Some(0);
        Ok(())
    }

    /// Moves the clock and the market, and gives each agent its turn.
    pub(crate) fn begin_step(&mut self, out_of_time: OutOfTime) -> Result<(), Stop> {
        self.switch_stage();
        let step = self.next_step();
        let block = self.open_block(step)?;
        self.now.scene.journal.explorer.iter_mut().for_each(|explorer| explorer.open_block(block));
        self.now.scene.journal.step = step as i32;
        self.now.scene.journal.digest.number(block.time);

        self.move_market(step)?;
        self.watch_loans(self.keeper() == Keeper::First)?;
        for index in self.turn_order() {
            let latency = self.stage.roles[index].latency;
            let later =
                (latency > Span::ZERO).then(|| self.stage.market.prices(&self.now.market.after(latency)));
            self.now.players[index].actor.conditions.landing_prices = later;
            self.now.players[index].take_turn(&mut *self.chain, &mut self.now.scene, out_of_time)?;
            self.book_liquidations()?;
        }
        self.now.is_mid_step = true;
        self.repeat_visits()
    }

    fn keeper(&self) -> Keeper {
        if self.now.scene.sequencer_is_down { Keeper::None } else { self.stage.scenario.keeper }
    }

    /// Values the agents, and seals the step's digest.
    pub(crate) fn end_step(&mut self) -> Result<(), Stop> {
        let (step, block) = (self.next_step(), self.chain.block());
        if self.keeper() == Keeper::Last {
            self.watch_loans(true)?;
        }

        self.record_pools()?;
        self.note_stale_pools_used();
        let Moment { scene, players, .. } = &mut self.now;
        players.iter_mut().try_for_each(|player| player.mark(&mut *self.chain, scene))?;
        // A price that stands still misleads only once time passes.
        let pathless =
            if self.stage.scenario.last_step() == 0 { &[][..] } else { &self.stage.market.gaps.pathless };
        players.iter().for_each(|player| player.note_pathless(scene, pathless));
        let digest = scene.journal.digest.seal();
        scene.journal.history.steps.push(Step {
            step: step as i32,
            time: block.time,
            block: block.number,
            digest,
        });
        (self.now.next_step, self.now.is_mid_step) = (Some(step + 1), false);
        Ok(())
    }

    /// Each agent draws its own lot, so that adding one leaves the order of the others as it was.
    fn turn_order(&mut self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.now.players.len()).collect();
        let lots: Vec<u64> = self.now.players.iter_mut().map(Player::draw_lot).collect();
        if self.stage.scenario.order == Order::Shuffled {
            order.sort_by_key(|index| lots[*index]);
        }
        order
    }
}

pub(crate) fn mark_stopped(record: &mut EpisodeRecord, stop: &Stop) {
    record.error = Some(stop.to_string());
    record.status = match stop {
        Stop::Crashed(_) => EpisodeStatus::Crashed,
        Stop::TimedOut => EpisodeStatus::Timeout,
        Stop::Chain(_) | Stop::Setup(_) => EpisodeStatus::Error,
    };
}
