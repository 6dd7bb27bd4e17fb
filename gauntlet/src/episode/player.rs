//! One agent in one episode.

use gauntlet_agents::{Actor, Agent, Scene, Stop, Turn};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_model::{CallSpec, Problem, Stream, stream};
use rand::RngCore;

use super::OutOfTime;
use super::books::Books;
use crate::stage::Role;

#[derive(Clone)]
pub(super) struct Player {
    pub actor: Actor,
    pub mind: Box<dyn Agent>,
    pub books: Books,
    lots: Stream,
}

impl Player {
    pub fn new(role: &Role, seed: u64) -> Self {
        let mut actor = Actor::new(role.name.clone(), role.signer.clone(), role.permit.clone(), seed);
        (actor.conditions, actor.kit) = (role.conditions.clone(), role.kit.clone());
        Self { actor, mind: role.mind.clone(), books: Books::default(), lots: lots(&role.name, seed) }
    }

    pub fn reseed(&mut self, seed: u64) {
        self.actor.reseed(seed);
        self.lots = lots(&self.actor.name, seed);
    }

    /// Takes its opening net worth.
    pub fn open(&mut self, chain: &mut dyn Chain, scene: &Scene) -> Result<(), ChainError> {
        let funds = self.actor.portfolio(chain, scene)?;
        self.actor.opening_usd = funds.usd(&scene.prices);
        self.actor.attribution = gauntlet_agents::Attribution::open(&funds, &scene.prices);
        self.books.open(funds, self.actor.opening_usd);
        Ok(())
    }

    pub fn run_setup(
        &mut self,
        calls: &[CallSpec],
        chain: &mut dyn Chain,
        scene: &mut Scene,
        late: OutOfTime,
    ) -> Result<(), Stop> {
        Turn::take(&mut Setup(calls.to_vec()), chain, scene, &mut self.actor, late).map_err(|stop| match stop
        {
            Stop::Setup(problem) => Stop::Setup(problem.at("setup").at(&self.actor.name).at("agents")),
            other => other,
        })
    }

    /// Ends `setup`.
    pub fn start(&mut self, chain: &mut dyn Chain, scene: &Scene) -> Result<(), ChainError> {
        self.books.latest = self.actor.portfolio(chain, scene)?;
        self.actor.lowest_health = f64::INFINITY;
        self.actor.start_grant(chain, scene)
    }

    pub fn draw_lot(&mut self) -> u64 {
        self.lots.next_u64()
    }

    pub fn take_turn(
        &mut self,
        chain: &mut dyn Chain,
        scene: &mut Scene,
        out_of_time: OutOfTime,
    ) -> Result<(), Stop> {
        Turn::take(&mut *self.mind, chain, scene, &mut self.actor, out_of_time).map_err(|stop| match stop {
            Stop::Crashed(why) => {
                Stop::Crashed(format!("agent `{}` at step {}: {why}", self.actor.name, scene.journal.step))
            }
            other => other,
        })
    }
}

fn lots(agent: &str, seed: u64) -> Stream {
    stream(seed, &format!("order/{agent}"))
}

/// Makes each call, and stops at one that fails: the scenario would not be the one that was meant.
#[derive(Clone)]
struct Setup(Vec<CallSpec>);

impl Agent for Setup {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        for (index, call) in self.0.iter().enumerate() {
            if let Some(reason) = turn.call(&call.tool, call.args.clone())?.reason {
                return Err(Stop::Setup(Problem::new(format!("`{}` failed: {reason}", call.tool)).at(index)));
            }
        }
        Ok(())
    }
}
