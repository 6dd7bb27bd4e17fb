//! The names and shapes that release 1 gave to what is now elsewhere, for the programs that were written against it.
//! Gauntlet itself uses none of this.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_chain::{Chain, ChainError, Signer, View};
pub use gauntlet_defi::Names;
use gauntlet_defi::oracle::Oracles;
use gauntlet_defi::{Catalog, Portfolio, Prices};
use gauntlet_gate::{AgentAccount, AgentAddresses, Immediate, SharedState, Toolset};
pub use gauntlet_gate::{Attribution, GAS_ALLOWANCE, Journal, Reply, ResolvedGrant as Permit};
use gauntlet_model::record::Name;
use gauntlet_model::{Problem, Span};

use crate::{Agent, AgentMemory, Mail, Stop, Turn, TurnContext};
pub use crate::{AgentTools as Kit, RecordedReplies as Tape};

pub mod tools {
    pub use gauntlet_gate::{
        Declared, Encoded, RAW_TRANSACTION, Tool, encode_arguments, encode_call, raw_as_call, schema_of,
        tokens_named,
    };
}

/// [`SharedState`], with the mail.
#[derive(Clone)]
pub struct Scene {
    pub venue: Arc<Catalog>,
    pub cast: Arc<[(Name, Address)]>,
    pub step_length: Span,
    pub prices: Prices,
    pub oracles: Arc<Oracles>,
    pub sequencer_is_down: bool,
    pub seed: u64,
    pub tape: Option<Arc<Tape>>,
    pub mail: Mail,
    pub journal: Journal,
}

impl Scene {
    pub fn names(&self, me: Address) -> Names<'_> {
        Names::new(&self.venue, &self.cast, me)
    }

    /// With an empty journal.
    fn shared(&self) -> SharedState {
        let Self { venue, cast, oracles, prices, .. } = self;
        let mut shared = SharedState::new(
            venue.clone(),
            cast.clone(),
            oracles.clone(),
            prices.clone(),
            self.step_length,
            self.seed,
        );
        shared.sequencer_is_down = self.sequencer_is_down;
        shared
    }
}

/// Only `lost_replies` has an effect. The rest takes a market, which only an episode has.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub landing_prices: Option<Prices>,
    pub tracked: Arc<[Address]>,
    pub adversary: bool,
    pub lost_replies: f64,
}

/// An [`AgentAccount`], with the agent's memory and tools.
#[derive(Clone)]
pub struct Actor {
    pub permit: Arc<Permit>,
    pub conditions: Conditions,
    pub kit: Arc<Kit>,
    account: AgentAccount,
    memory: AgentMemory,
}

impl Actor {
    pub fn new(name: Name, signer: Signer, permit: Arc<Permit>, seed: u64) -> Self {
        let memory = AgentMemory::new(&name, seed);
        let account = AgentAccount::new(name, AgentAddresses::of_key(signer), permit.clone(), seed);
        Self { permit, conditions: Conditions::default(), kit: Arc::default(), account, memory }
    }

    pub fn reseed(&mut self, seed: u64) {
        self.account.reseed(seed);
        self.memory.reseed(&self.account.name, seed);
    }

    pub fn portfolio(&self, chain: &mut dyn View, scene: &Scene) -> Result<Portfolio, ChainError> {
        self.account.portfolio(chain, &scene.shared())
    }

    pub fn net_worth(&self, portfolio: &Portfolio, scene: &Scene) -> Option<f64> {
        self.account.net_worth(portfolio, &scene.prices)
    }

    pub fn start_grant(&mut self, chain: &mut dyn View, scene: &Scene) -> Result<(), ChainError> {
        self.account.start_grant(chain, &scene.shared())
    }

    fn lend(
        &mut self,
        chain: &mut dyn Chain,
        scene: &mut Scene,
        out_of_time: &dyn Fn() -> bool,
        run: impl FnOnce(TurnContext) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let Self { permit, conditions, kit, account, memory } = self;
        if conditions.adversary || conditions.landing_prices.is_some() {
            return Err(Stop::Setup(Problem::new(
                "latency and sandwiches need an `Episode`, whose market makes them",
            )));
        }
        account.grant = permit.clone();
        account.lost_replies = conditions.lost_replies;
        let mut shared = scene.shared();
        shared.journal = std::mem::take(&mut scene.journal);
        let mail = &mut scene.mail;
        let offered = scene.venue.adapters().attached::<Arc<Toolset>>().cloned().unwrap_or_default();
        let tools = &kit.with_on_chain(offered);
        let landing = &Immediate;
        let context =
            TurnContext { chain, shared: &mut shared, account, memory, mail, tools, landing, out_of_time };
        let result = run(context);
        scene.venue = shared.catalog;
        scene.journal = shared.journal;
        result
    }
}

impl Deref for Actor {
    type Target = AgentAccount;

    fn deref(&self) -> &AgentAccount {
        &self.account
    }
}

impl DerefMut for Actor {
    fn deref_mut(&mut self) -> &mut AgentAccount {
        &mut self.account
    }
}

#[doc(hidden)]
impl<'a> Turn<'a> {
    pub fn take(
        agent: &mut dyn Agent,
        chain: &'a mut dyn Chain,
        scene: &'a mut Scene,
        actor: &'a mut Actor,
        out_of_time: &'a dyn Fn() -> bool,
    ) -> Result<(), Stop> {
        actor.lend(chain, scene, out_of_time, |context| context.run(|turn| agent.act(turn)))
    }

    pub fn visit(
        act: impl FnOnce(&mut Turn) -> Result<(), Stop>,
        chain: &mut dyn Chain,
        scene: &mut Scene,
        actor: &mut Actor,
    ) -> Result<(), Stop> {
        actor.lend(chain, scene, &|| false, |context| context.visit(act))
    }

    pub fn venue(&self) -> Arc<Catalog> {
        self.catalog()
    }
}
