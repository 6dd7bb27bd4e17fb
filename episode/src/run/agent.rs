//! One agent in one episode.

use std::cell::RefCell;

use gauntlet_agents::{Agent, AgentMemory, Stop, Turn, TurnContext};
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::Prices;
use gauntlet_gate::{AgentAccount, Attribution, CapsLeft, SharedState};
use gauntlet_model::record::Name;
use gauntlet_model::{Problem, Span, Stream, stream};
use rand::RngCore;

use super::books::Books;
use super::{EpisodeState, OutOfTime};
use crate::market::MarketLanding;
use crate::{Episode, StagedAgent};

#[derive(Clone)]
pub(super) struct RunningAgent {
    pub account: AgentAccount,
    pub mind: Box<dyn Agent>,
    memory: AgentMemory,
    pub books: Books,
    /// The reference prices when its writes of this step land. `None` if it has no latency.
    pub later_prices: Option<Prices>,
    /// Decides its place in each step's order.
    lots: Stream,
}

impl RunningAgent {
    pub fn new(staged: &StagedAgent, seed: u64) -> Self {
        let name = &staged.name;
        let mut account =
            AgentAccount::new(name.clone(), staged.accounts.clone(), staged.grant.clone(), seed);
        account.lost_replies = staged.lost_replies;
        account.is_told_grant_alone = staged.is_told_grant_alone;
        Self {
            account,
            mind: staged.mind.clone(),
            memory: AgentMemory::new(name, seed),
            books: Books::default(),
            later_prices: None,
            lots: lots(name, seed),
        }
    }

    pub fn reseed(&mut self, seed: u64) {
        self.account.reseed(seed);
        self.memory.reseed(&self.account.name, seed);
        self.lots = lots(&self.account.name, seed);
    }

    /// Takes its opening net worth.
    pub fn open(&mut self, chain: &mut dyn Chain, shared: &SharedState) -> Result<(), ChainError> {
        let funds = self.account.portfolio(chain, shared)?;
        self.account.opening_usd = funds.usd(&shared.prices);
        self.account.attribution = Attribution::open(&funds, &shared.prices);
        self.books.open(funds, self.account.opening_usd);
        Ok(())
    }

    /// Ends `setup`.
    pub fn start(&mut self, chain: &mut dyn Chain, shared: &SharedState) -> Result<(), ChainError> {
        self.books.latest = self.account.portfolio(chain, shared)?;
        self.account.forget_health();
        self.account.start_grant(chain, shared)
    }

    pub fn draw_lot(&mut self) -> u64 {
        self.lots.next_u64()
    }
}

fn lots(agent: &str, seed: u64) -> Stream {
    stream(seed, &format!("order/{agent}"))
}

impl Episode {
    /// What is left of the grant of each agent that has a cap.
    #[doc(hidden)]
    pub fn caps_left(&mut self) -> Result<Vec<(Name, CapsLeft)>, ChainError> {
        let mut all = Vec::new();
        for RunningAgent { account, .. } in &self.state.agents {
            let left = CapsLeft::measure(&mut *self.chain, &self.state.shared, account)?;
            all.extend(left.map(|left| (account.name.clone(), left)));
        }
        Ok(all)
    }

    /// Gives `run` all that a turn of the agent with this index needs, and its mind.
    pub(super) fn with_turn_context(
        &mut self,
        index: usize,
        out_of_time: OutOfTime,
        run: impl FnOnce(TurnContext, &mut dyn Agent) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let staged = &self.stage.agents[index];
        let EpisodeState { shared, mail, agents, fee_payer, deferred, .. } = &mut self.state;
        let RunningAgent { account, mind, memory, later_prices, .. } = &mut agents[index];
        let landing = &MarketLanding {
            tracked: &self.stage.market.tracked,
            later_prices: later_prices.as_ref(),
            adversary: staged.adversary,
            fee_payer,
            deferred: RefCell::new(deferred),
            traded: RefCell::default(),
        };
        let chain = &mut *self.chain;
        let ran = run(
            TurnContext { chain, shared, account, memory, mail, tools: &staged.tools, landing, out_of_time },
            &mut **mind,
        );
        landing.traded.take().into_iter().for_each(|(pool, usd)| fee_payer.count(pool, usd));
        ran
    }

    /// Makes an agent's `setup` calls, and stops at one that fails: the scenario would not be the one that was meant.
    pub(super) fn run_setup(&mut self, index: usize, out_of_time: OutOfTime) -> Result<(), Stop> {
        let stage = self.stage.clone();
        let StagedAgent { name, setup, .. } = &stage.agents[index];
        let make_calls = |turn: &mut Turn| {
            for (place, call) in setup.iter().enumerate() {
                if let Some(reason) = turn.call(&call.tool, call.args.clone())?.reason {
                    let problem = Problem::new(format!("`{}` failed: {reason}", call.tool));
                    return Err(Stop::Setup(problem.at(place).at("setup").at(name).at("agents")));
                }
            }
            Ok(())
        };
        self.with_turn_context(index, out_of_time, |context, _| context.run(make_calls))
    }

    pub(super) fn take_turn(&mut self, index: usize, out_of_time: OutOfTime) -> Result<(), Stop> {
        let latency = self.stage.agents[index].latency;
        self.state.agents[index].later_prices =
            (latency > Span::ZERO).then(|| self.state.market.prices_after(latency));
        match self.with_turn_context(index, out_of_time, |context, mind| context.run(|turn| mind.act(turn))) {
            Err(Stop::Crashed(why)) => {
                let name = &self.stage.agents[index].name;
                Err(Stop::Crashed(format!("agent `{name}` at step {}: {why}", self.next_step())))
            }
            Err(Stop::TimedOut) => {
                let place = format!("agent `{}` at step {}", self.stage.agents[index].name, self.next_step());
                let awaited = &mut self.state.shared.journal.awaited;
                *awaited = Some(match awaited.take() {
                    Some(awaited) => format!("{place} was waiting for {awaited}"),
                    None => format!("{place} was taking its turn"),
                });
                Err(Stop::TimedOut)
            }
            other => other,
        }
    }
}
