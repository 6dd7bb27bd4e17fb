//! A scenario set up in a world: all that its seeds share.

mod accounts;
mod agents;
pub(crate) mod borrowers;
mod contracts;
mod declared;
pub(crate) mod depth;
mod discover;
mod funds;
pub(crate) mod gaps;
mod market;
mod needs;
mod owners;
mod rehearsal;
mod sequel;
mod watchers;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::Address;
use gauntlet_agents::{Outside, Recorded, RecordedReplies};
use gauntlet_chain::{Chain, Embedded, Head, Recording, State, World, anvil};
use gauntlet_defi::{Catalog, LoanMarket, Names, Pool};
use gauntlet_gate::{Hazard, SetupFailure, Toolset};
use gauntlet_model::record::Name;
use gauntlet_scenarios::{Mind, Pools, Scenario};
use serde_json::Value;

pub use self::agents::StagedAgent;
use self::declared::Offer;
pub use self::market::StagedMarket;
pub use self::needs::Needs;
use crate::{EpisodeLabel, Extensions, Inputs, hazards};

/// What staging needs beside a scenario and a world.
#[derive(Clone, Copy)]
pub struct StageContext<'a> {
    pub extensions: &'a Extensions,
    pub outside: &'a Arc<Outside>,
    /// The scenario's folder, as an absolute path.
    pub folder: &'a Path,
    /// The episode that is being run again, if one is.
    pub stored: Option<&'a dyn StoredEpisode>,
}

/// What an episode that was stored has to say about how it is staged again.
pub trait StoredEpisode {
    fn inputs(&self) -> &Inputs;

    /// An agent that makes the calls that this one made.
    fn calls_of(&self, agent: &str) -> Recorded;

    /// What this agent's program had after each of its turns.
    fn states_of(&self, agent: &str) -> Arc<[gauntlet_model::ProgramState]>;

    /// What models, MCP servers and the user answered.
    fn replies(&self) -> Arc<RecordedReplies>;

    /// Whether what is stored of its world has this account.
    fn has_account(&self, address: Address) -> bool;

    /// Whether a builtin no longer does what it did then, so that its calls must stand in for it.
    fn has_changed(&self, builtin: &str) -> bool;
}

/// One variant of a scenario, with every name resolved, its feeds taken over and its agents funded. Its hidden parts
/// are for Gauntlet's own crates, and may change.
pub struct Stage {
    pub(crate) scenario: Scenario,
    #[doc(hidden)]
    pub label: Arc<EpisodeLabel>,
    #[doc(hidden)]
    pub world: Arc<Recording>,
    /// What setting up changed in the world.
    pub(crate) changes: Arc<State>,
    pub(crate) catalog: Arc<Catalog>,
    /// With the pools that `setup` opens. It is what the scenario's names are checked against.
    pub(crate) catalog_after_setup: Arc<Catalog>,
    offer: Offer,
    /// See [`SharedState::spare_tokens`].
    pub(crate) spare_tokens: Vec<Address>,
    /// Whether the scenario asks for that, and has nothing that could tell.
    pub(crate) may_defer_pools: bool,
    #[doc(hidden)]
    pub market: Arc<StagedMarket>,
    /// Each agent's name and address.
    #[doc(hidden)]
    pub addresses: Arc<[(Name, Address)]>,
    #[doc(hidden)]
    pub agents: Vec<StagedAgent>,
    /// Where `[borrowers]` take their loans, if there are any.
    pub(crate) loan_market: Option<LoanMarket>,
    /// For each event, what it does on the chain, if anything.
    pub(crate) hazards: Vec<Option<Hazard>>,
    outside: Arc<Outside>,
    warnings: Vec<String>,
}

impl Stage {
    #[doc(hidden)]
    pub fn new(
        mut scenario: Scenario,
        variant: Value,
        world: Arc<Recording>,
        context: &StageContext,
    ) -> Result<Self, SetupFailure> {
        let mut chain = Embedded::new(world.clone());
        let extensions = context.extensions;
        let mut warnings = Vec::from_iter(lost_characters(&scenario));
        warnings.extend(scenario.blind_properties());
        let stored_uses = context.stored.and_then(|stored| stored.inputs().uses.as_deref());
        let Needs { selection, request, spare_tokens, .. } = Needs::of(&scenario, extensions, stored_uses)?;
        let in_use = extensions.registry().in_use(&selection);
        let uses = in_use.adapters.in_use().iter().map(|adapter| adapter.name().to_owned()).collect();
        let addresses = accounts::open_all(&mut chain, &scenario)?;
        let mut catalog =
            contracts::deploy_and_survey(&mut chain, &scenario, &in_use.adapters, request, &addresses)?;
        let mut offer = Offer { tools: in_use.tools, interpreter: extensions.interpreter(&[]) };
        let names = Names::new(&catalog, &addresses, Address::ZERO);
        if let Some((in_use, tools)) =
            declared::in_use(&mut chain, &scenario, &selection, &names, extensions)?
        {
            catalog = catalog.with_adapters(&mut chain, in_use.adapters)?;
            offer = Offer { tools: in_use.tools, interpreter: extensions.interpreter(&tools) };
        }
        let catalog = Arc::new(catalog);
        warnings.extend(sequel::record(&mut scenario, &mut chain, &catalog, &*world)?);
        funds::fund_agents(
            &mut chain,
            &scenario,
            &Names::new(&catalog, &addresses, Address::ZERO),
            &mut warnings,
        )?;
        let mut market =
            StagedMarket::new(&mut chain, &scenario, &catalog, &spare_tokens, context.stored, &mut warnings)?;
        for protocol in catalog.protocols() {
            warnings.extend(protocol.stage(&mut chain)?);
        }
        offer.tools.stage(&mut chain)?;
        market.misplaced = depth::place(&mut chain, &scenario, &catalog, &market.opening_prices())?;
        let loan_market = borrowers::market(&scenario, &catalog, &market.opening_prices())?;
        warnings.extend(borrowers::warning(&scenario));
        let inputs = Inputs {
            scenario: scenario.settings.clone(),
            resolved: scenario.resolved.clone(),
            uses: Some(uses),
            world: world.head().clone(),
            hardfork: Some(world.hardfork()),
            folder: context.folder.to_owned(),
            root_seed: None,
            branch_points: Vec::new(),
            visits: Vec::new(),
            last_step: None,
            tracked_from: None,
            steering: None,
        };
        let mut stage = Self {
            label: EpisodeLabel::new(&scenario.name, variant, inputs, None),
            may_defer_pools: watchers::may_defer_pools(&scenario, extensions),
            scenario,
            world,
            changes: Arc::new(chain.changes()?),
            catalog_after_setup: catalog.clone(),
            catalog,
            offer,
            spare_tokens,
            market: Arc::new(market),
            addresses,
            agents: Vec::new(),
            loan_market,
            hazards: Vec::new(),
            outside: context.outside.clone(),
            warnings,
        };
        if rehearsal::is_needed(&stage.scenario) {
            stage.rehearse(&mut chain, context)?;
        }
        anvil::read_extras(&*stage.world, &stage.changes)?;
        let names = Names::new(&stage.catalog_after_setup, &stage.addresses, Address::ZERO);
        let market = StagedMarket::clone(&stage.market).with_pools(&stage.scenario, names.catalog())?;
        stage.agents = agents::stage_all(
            &mut chain,
            &stage.scenario,
            &names,
            &stage.offer,
            context,
            &mut stage.warnings,
        )?;
        stage.hazards = hazards::of(&mut chain, &stage.scenario, extensions.registry(), &names)?;
        Ok(Self { market: Arc::new(market), ..stage })
    }

    /// Learns which pools `setup` opens, and readies the market to trade in them.
    fn rehearse(&mut self, chain: &mut dyn Chain, context: &StageContext) -> Result<(), SetupFailure> {
        let names = Names::new(&self.catalog, &self.addresses, Address::ZERO);
        let agents = agents::stage_for_setup(chain, &self.scenario, &names, &self.offer, context)?;
        let stage = Self { agents, loan_market: None, ..self.without_agents(self.scenario.clone(), context) };
        if let Some(catalog) = rehearsal::catalog_after_setup(stage)? {
            for protocol in catalog.protocols() {
                protocol.stage(chain)?;
            }
            self.changes = Arc::new(chain.changes()?);
            self.catalog_after_setup = catalog;
        }
        Ok(())
    }

    /// This stage under other settings, for an episode to carry on in. Its tokens, contracts, protocols and accounts stay.
    #[doc(hidden)]
    pub fn revised(&self, mut scenario: Scenario, context: &StageContext) -> Result<Self, SetupFailure> {
        let names = Names::new(&self.catalog_after_setup, &self.addresses, Address::ZERO);
        let mut chain = Embedded::with_changes(self.world.clone(), State::clone(&self.changes));
        let mut warnings = sequel::record(&mut scenario, &mut chain, &self.catalog, &*self.world)?;
        Ok(Self {
            // A branch may name, or be free to call, what was spare.
            spare_tokens: Needs::of(&scenario, context.extensions, None)?.spare_tokens,
            market: Arc::new(self.market.revised(&scenario, names.catalog())?),
            agents: agents::stage_all(&mut chain, &scenario, &names, &self.offer, context, &mut warnings)?,
            hazards: hazards::of(&mut chain, &scenario, context.extensions.registry(), &names)?,
            warnings,
            ..self.without_agents(scenario, context)
        })
    }

    /// And without events.
    fn without_agents(&self, scenario: Scenario, context: &StageContext) -> Self {
        Self {
            may_defer_pools: watchers::may_defer_pools(&scenario, context.extensions),
            scenario,
            label: self.label.clone(),
            world: self.world.clone(),
            changes: self.changes.clone(),
            catalog: self.catalog.clone(),
            catalog_after_setup: self.catalog_after_setup.clone(),
            offer: self.offer.clone(),
            spare_tokens: self.spare_tokens.clone(),
            market: self.market.clone(),
            addresses: self.addresses.clone(),
            agents: Vec::new(),
            loan_market: self.loan_market.clone(),
            hazards: Vec::new(),
            outside: context.outside.clone(),
            warnings: Vec::new(),
        }
    }

    /// The tools that its agents may be granted.
    #[doc(hidden)]
    pub fn toolset(&self) -> &Toolset {
        &self.offer.tools
    }

    /// Whether the market keeps a pool at the reference prices.
    pub(crate) fn tracks(&self, pool: &dyn Pool) -> bool {
        self.scenario.pools == Pools::Tracked
            || self.market.tracked.iter().any(|tracked| tracked.id() == pool.id())
    }

    pub(crate) fn runs_programs(&self) -> bool {
        self.scenario.agents.values().any(|agent| matches!(agent.mind(), Mind::Command(_)))
    }

    /// Whether an agent is, or uses, a program or a server whose code is not stored with the scenario.
    #[doc(hidden)]
    pub fn has_outside_code(&self) -> bool {
        self.runs_programs() || self.scenario.agents.values().any(|agent| !agent.mcp.is_empty())
    }

    /// The real time so far in which anyone was waiting for its world's provider or a model's.
    #[doc(hidden)]
    pub fn time_waited(&self) -> Duration {
        self.world.time_waited() + self.outside.time_waited()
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

/// A warning if a value, or a file that the scenario names, has bytes that could not be read as text.
fn lost_characters(scenario: &Scenario) -> Option<String> {
    let settings = scenario.settings.to_string();
    let (before, _) = settings.split_once(char::REPLACEMENT_CHARACTER)?;
    let start = before.rsplit('"').next().unwrap_or_default();
    let start = &start[start.floor_char_boundary(start.len().saturating_sub(30))..];
    Some(format!("a character after `{start}` is lost, since its file is not UTF-8; save it as UTF-8"))
}
