//! A scenario set up in a world: all that its seeds share.

mod cast;
mod contracts;
mod inputs;
mod market;
mod wanted;

use crate::hazards::{self, Hazard};
use gauntlet_agents::Names;
use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_chain::{Chain, Embedded, Head, Recording, State, World};
use gauntlet_model::record::Name;
use gauntlet_protocols::Venue;
use gauntlet_scenarios::Scenario;
use serde_json::Value;

pub(crate) use self::cast::{CustomAgents, Role};
pub(crate) use self::inputs::Inputs;
pub(crate) use self::market::{StagedMarket, one_pool, pools};
pub(crate) use self::wanted::uses_morpho;
use crate::Error;

/// One variant of a scenario, with every name resolved, its feeds taken over and its agents funded.
pub struct Stage {
    pub(crate) scenario: Scenario,
    /// The sweep's settings.
    pub(crate) variant: Value,
    pub(crate) inputs: Inputs,
    pub(crate) inputs_id: String,
    pub(crate) world: Arc<Recording>,
    /// What setting up changed in the world.
    pub(crate) changes: State,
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
        custom: &CustomAgents,
    ) -> Result<Self, Error> {
        let mut chain = Embedded::new(world.clone());
        let cast = cast::of(&scenario)?;
        let venue = contracts::venue(&mut chain, &scenario, &cast)?;
        let mut warnings = Vec::new();
        let mut roles = cast::roles(&mut chain, &scenario, &venue, &cast, custom, &mut warnings)?;
        let market = StagedMarket::new(&mut chain, &scenario, &venue, &mut warnings)?;
        let tracked: Arc<[Address]> = market.tracked.iter().map(|pool| pool.address).collect();
        roles.iter_mut().for_each(|role| role.conditions.tracked = tracked.clone());
        let hazards =
            hazards::of(&mut chain, &scenario, &Names { venue: &venue, cast: &cast, me: Address::ZERO })?;
        for protocol in venue.protocols() {
            warnings.extend(protocol.stage(&mut chain)?);
        }
        let inputs = Inputs { scenario: scenario.settings.clone(), world: world.head().clone() };
        let (inputs_id, changes, venue) = (inputs.id(), chain.changes()?, Arc::new(venue));
        Ok(Self {
            scenario,
            variant,
            inputs,
            inputs_id,
            world,
            changes,
            venue,
            market,
            cast,
            roles,
            hazards,
            warnings,
        })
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
