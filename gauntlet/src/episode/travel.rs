//! Checkpoints of a whole episode, and changing its course.

use std::sync::Arc;

use gauntlet_agents::Names;
use gauntlet_chain::{Block, ChainError, Frame, State};
use gauntlet_model::stream;
use gauntlet_scenarios::{MIND_KEYS, Mind, Scenario};
use rand::RngCore;
use serde_json::Value;

use super::{Episode, Moment};
use crate::course::{Course, Switch};
use crate::stage::{Future, Label};
use crate::{Engine, Stage};

/// What an episode is recorded as, and the changes of stage that lie ahead of it.
#[derive(Clone)]
pub(super) struct Route {
    pub label: Arc<Label>,
    pub seed: u64,
    switches: Arc<[Switch]>,
}

impl Route {
    pub fn straight(stage: &Stage, seed: u64) -> Self {
        Self { label: stage.label.clone(), seed, switches: Arc::default() }
    }

    pub fn last_step(&self, now: &Stage) -> u64 {
        let planned = self.switches.last().map_or(now, |switch| &switch.stage).scenario.last_step();
        self.label.inputs.last_step.unwrap_or(planned)
    }
}

/// An episode between two steps: its chain, clock, prices, random streams, agents' memories and grants' use.
/// It can be resumed any number of times, on either engine and any thread.
#[derive(Clone)]
pub struct Checkpoint(Arc<Saved>);

struct Saved {
    stage: Arc<Stage>,
    route: Route,
    now: Moment,
    changes: State,
    block: Block,
}

impl Checkpoint {
    /// The episode as it was, with the same future ahead of it.
    pub fn resume(&self, engine: &Engine) -> Result<Episode, ChainError> {
        let Saved { stage, route, now, changes, block } = &*self.0;
        let mut chain = engine.chain(stage.world.clone(), changes)?;
        chain.set_block(*block)?;
        Ok(Episode {
            stage: stage.clone(),
            route: route.clone(),
            engine: engine.clone(),
            chain,
            now: now.clone(),
        })
    }
}

impl Episode {
    pub fn checkpoint(&mut self) -> Result<Checkpoint, ChainError> {
        let (changes, block) = (self.chain.changes()?, self.chain.block());
        Ok(Checkpoint(Arc::new(Saved {
            stage: self.stage.clone(),
            route: self.route.clone(),
            now: self.now.clone(),
            changes,
            block,
        })))
    }

    /// Goes back, or forward, to a checkpoint.
    pub fn rewind(&mut self, checkpoint: &Checkpoint) -> Result<(), ChainError> {
        checkpoint.resume(&self.engine).map(|episode| *self = episode)
    }

    /// Gives the episode another future from here on: prices, events that have not begun, order, and agents' own draws.
    pub fn reseed(&mut self, seed: u64) {
        self.change(self.stage.clone(), Some(seed));
    }

    pub(crate) fn take_course(&mut self, course: &Course, seed: u64) {
        self.route = Route { label: course.label.clone(), seed, switches: course.switches.clone() };
        self.now.scene.tape = course.tape.clone();
        self.keep_blocks(course.is_live || course.last().runs_programs());
    }

    /// Takes each of its route's switches that is just before the next step.
    pub(super) fn switch_stage(&mut self) {
        let (switches, step) = (self.route.switches.clone(), self.next_step());
        for switch in switches.iter().filter(|switch| switch.step == step) {
            let seed = match switch.future {
                Future::Same => None,
                Future::Seed(seed) => Some(seed),
                Future::Own => Some(self.route.seed),
            };
            self.change(switch.stage.clone(), seed);
        }
    }

    fn change(&mut self, stage: Arc<Stage>, seed: Option<u64>) {
        let (step, now) = (self.next_step(), &mut self.now);
        // Future 0 of seed 0 must not be that seed's own again.
        let seed = seed.map(|seed| stream(seed, &format!("future/{}/{step}", now.scene.seed)).next_u64());
        now.scene.seed = seed.unwrap_or(now.scene.seed);
        now.market = now.market.continued(stage.market.plan.clone(), &stage.scenario, step, seed);
        for ((player, role), was) in now.players.iter_mut().zip(&stage.roles).zip(&self.stage.roles) {
            // A model keeps nothing in its mind, and its prompt may be in a file that has changed.
            if role.kit.model.is_some()
                || was.is_recording
                || mind_of(&self.stage.scenario, &role.name) != mind_of(&stage.scenario, &role.name)
            {
                player.mind = role.mind.clone();
            }
            (player.actor.permit, player.actor.conditions) = (role.permit.clone(), role.conditions.clone());
            player.actor.kit = role.kit.clone();
            seed.into_iter().for_each(|seed| player.reseed(seed));
        }
        self.stage = stage;
    }

    /// When its events happen.
    pub(crate) fn timeline(&self) -> &gauntlet_scenarios::events::Timeline {
        self.now.market.timeline()
    }

    /// From now on, notes what each tool call sends. Gives what has been noted so far.
    pub(crate) fn trace(&mut self) -> Vec<(u32, Vec<Frame>)> {
        self.now.scene.journal.traces.replace(Vec::new()).unwrap_or_default()
    }

    pub(crate) fn names(&self) -> Names<'_> {
        self.now.scene.names(alloy_primitives::Address::repeat_byte(0xff))
    }
}

/// All that decides what an agent's mind is.
fn mind_of<'a>(scenario: &'a Scenario, agent: &str) -> (Vec<&'a Value>, Option<&'a str>) {
    let script = scenario.agents.get(agent).and_then(|spec| {
        if let Mind::Script(script) = spec.mind() { Some(scenario.text(script)) } else { None }
    });
    (
        MIND_KEYS.iter().chain(&["params"]).map(|key| &scenario.settings["agents"][agent][key]).collect(),
        script,
    )
}
