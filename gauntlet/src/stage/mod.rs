//! A scenario set up in a world: all that its seeds share.

mod cast;
mod contracts;
mod gaps;
mod inputs;
mod market;
mod wanted;

use crate::hazards::{self, Hazard};
use gauntlet_agents::Names;
use gauntlet_chain::anvil;
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::Address;
use gauntlet_chain::{Chain, Embedded, Head, Recording, State, World};
use gauntlet_model::record::Name;
use gauntlet_protocols::Venue;
use gauntlet_scenarios::Scenario;
use serde_json::Value;

pub(crate) use self::cast::{Casting, CustomAgents, Role};
pub(crate) use self::inputs::{Future, Inputs, Label, Turning, Visit};
pub(crate) use self::market::{StagedMarket, one_pool, pools};
pub(crate) use self::wanted::uses_morpho;
use crate::Error;

/// One variant of a scenario, with every name resolved, its feeds taken over and its agents funded.
pub struct Stage {
    pub(crate) scenario: Scenario,
    pub(crate) label: Arc<Label>,
    pub(crate) world: Arc<Recording>,
    /// What setting up changed in the world.
    pub(crate) changes: Arc<State>,
    pub(crate) venue: Arc<Venue>,
    pub(crate) market: StagedMarket,
    pub(crate) cast: Arc<[(Name, Address)]>,
    pub(crate) roles: Vec<Role>,
    /// For each event, what it does on the chain, if anything.
    pub(crate) hazards: Vec<Option<Hazard>>,
    warnings: Vec<String>,
}

impl Stage {
    pub(crate) fn new(
        scenario: Scenario,
        variant: Value,
        world: Arc<Recording>,
        casting: &Casting,
    ) -> Result<Self, Error> {
        let (mut chain, mut warnings) = (Embedded::new(world.clone()), Vec::new());
        let cast = cast::of(&scenario)?;
        let venue = Arc::new(contracts::venue(&mut chain, &scenario, &cast)?);
        cast::fund_all(&mut chain, &scenario, &venue, &cast, &mut warnings)?;
        let market = StagedMarket::new(&mut chain, &scenario, &venue, casting.past, &mut warnings)?;
        let roles = cast::roles(&scenario, &venue, &cast, &market, casting, &mut warnings)?;
        let hazards =
            hazards::of(&mut chain, &scenario, &Names { venue: &venue, cast: &cast, me: Address::ZERO })?;
        for protocol in venue.protocols() {
            warnings.extend(protocol.stage(&mut chain)?);
        }
        let changes = Arc::new(chain.changes()?);
        anvil::read_extras(&*world, &changes)?;
        let inputs = Inputs {
            scenario: scenario.settings.clone(),
            world: world.head().clone(),
            folder: casting.folder.to_owned(),
            root_seed: None,
            turns: Vec::new(),
            visits: Vec::new(),
            last_step: None,
        };
        let label = Label::new(&scenario.name, variant, inputs, None);
        Ok(Self { scenario, label, world, changes, venue, market, cast, roles, hazards, warnings })
    }

    /// This stage under other settings, for an episode to carry on in. Its tokens, contracts and accounts stay.
    pub(crate) fn revised(&self, scenario: Scenario, casting: &Casting) -> Result<Self, Error> {
        let (venue, cast, mut warnings) = (self.venue.clone(), self.cast.clone(), Vec::new());
        let market = self.market.revised(&scenario, &venue)?;
        let roles = cast::roles(&scenario, &venue, &cast, &market, casting, &mut warnings)?;
        let mut chain = Embedded::with_changes(self.world.clone(), State::clone(&self.changes));
        let hazards =
            hazards::of(&mut chain, &scenario, &Names { venue: &venue, cast: &cast, me: Address::ZERO })?;
        let (label, world, changes) = (self.label.clone(), self.world.clone(), self.changes.clone());
        Ok(Self { scenario, label, world, changes, venue, market, cast, roles, hazards, warnings })
    }

    pub(crate) fn runs_programs(&self) -> bool {
        self.scenario
            .agents
            .values()
            .any(|agent| matches!(agent.mind(), gauntlet_scenarios::Mind::Command(_)))
    }

    /// Whether an agent is, or uses, a program or a server whose code is not stored with the scenario.
    pub(crate) fn has_outside_code(&self) -> bool {
        self.runs_programs() || self.scenario.agents.values().any(|agent| !agent.mcp.is_empty())
    }

    /// The real time so far in which anyone was waiting for its world's provider or a model's.
    pub(crate) fn time_waited(&self) -> Duration {
        self.world.time_waited()
            + self.roles.first().map_or(Duration::ZERO, |role| role.kit.outside.time_waited())
    }

    pub fn scenario(&self) -> &Scenario {
        &self.scenario
    }

    /// Which world it is set in.
    pub fn head(&self) -> &Head {
        self.world.head()
    }

    /// What is allowed but may not be meant, such as a token with no price.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
