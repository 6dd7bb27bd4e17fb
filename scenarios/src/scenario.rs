//! A scenario, and the checks on it that need no world.

use std::path::Path;

use gauntlet_model::limits::{MAX_AGENTS, MAX_MARKS, MAX_STEPS};
use gauntlet_model::record::Property;
use gauntlet_model::text::count;
use gauntlet_model::{Date, Percent, Price, Problem, Span, from_value};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::edition::{Resolved, suggest_key};
use crate::events::Event;
use crate::market::TokenMarket;
use crate::property::PropertySpec;
use crate::volume::{MAIN_POOL, Volume, VolumeAs};
use crate::{AgentSpec, Borrowers, ContractSpec, Discover, Files, Seeds, TokenSpec, Usual};

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub kind: Option<Kind>,
    #[serde(default)]
    #[schemars(with = "Value")]
    pub seeds: Seeds,
    pub duration: Span,
    pub step: Span,
    #[serde(default)]
    pub order: Order,
    #[serde(default)]
    pub keeper: Keeper,
    /// How long a loan of `borrowers` must have been unhealthy before the keeper takes it.
    #[serde(default)]
    pub keeper_delay: Span,
    pub borrowers: Option<Borrowers>,
    #[serde(default)]
    #[schemars(with = "Value")]
    pub pools: Pools,
    #[serde(rename = "world")]
    written_world: WrittenWorld,
    /// Protocols to have beside those that its tools, events and contracts name.
    #[serde(default)]
    pub uses: Vec<String>,
    /// How its tokens and protocols are found.
    pub discover: Discover,
    pub usual: Usual,
    /// Which tools are on offer unless they are named, how they are described, and the builtins' defaults.
    #[schemars(range(min = 1, max = 2))]
    pub toolset: u32,
    /// What a model is told of its grant.
    pub briefing: Briefing,
    #[serde(default)]
    pub contracts: IndexMap<String, ContractSpec>,
    #[serde(default)]
    pub tokens: IndexMap<String, TokenSpec>,
    /// Forks of the exchanges that Gauntlet knows.
    #[serde(default)]
    pub exchanges: IndexMap<String, Map<String, Value>>,
    /// Protocols that Gauntlet does not know.
    #[serde(default, rename = "protocols")]
    pub(crate) written_protocols: IndexMap<String, Map<String, Value>>,
    /// The dollars that others have in the replica's pools, by pool.
    #[serde(default, deserialize_with = "by_pool")]
    #[schemars(with = "Value")]
    pub depth: IndexMap<String, Price>,
    /// What others trade, by pool: dollars a day, or a table with `column` and `share`, or `usd` and `at_volatility`.
    #[serde(default, rename = "volume")]
    written_volume: Value,
    pub volume_as: VolumeAs,
    /// How the chain is divided into blocks, as a bot sees them.
    pub blocks: crate::Blocks,
    /// What programs' wall clocks tell.
    pub clock: crate::Clock,
    /// Whether prices visit their lows and highs between steps.
    pub within_step: WithinStep,
    /// How many steps' prices from before a history's start scripts see, at most.
    pub warm_up: u64,
    /// The share of a Morpho market's supply that others may add or take out, to keep it 90% lent out.
    pub reallocation: Percent,
    /// The text of the files that it names, by name.
    #[serde(default)]
    pub(crate) files: IndexMap<String, String>,
    /// How each price file was read.
    #[serde(skip)]
    pub notes: Vec<String>,
    /// What may mislead in them.
    #[serde(skip)]
    pub warnings: Vec<String>,
    #[serde(default)]
    pub market: IndexMap<String, TokenMarket>,
    #[serde(default, rename = "events")]
    written_events: Vec<Value>,
    #[serde(default)]
    pub agents: IndexMap<String, AgentSpec>,
    #[serde(default, rename = "properties")]
    written_properties: IndexMap<String, PropertySpec>,
    /// Lists of values by dotted key. Every combination meets every seed.
    // Taken out before a scenario is read. It is here for the schema, and to be suggested for a misspelling.
    #[serde(default, rename = "sweep")]
    #[schemars(with = "serde_json::Map<String, Value>")]
    _sweep: (),

    #[serde(skip)]
    pub world: WorldSpec,
    /// What others trade, by pool.
    #[serde(skip)]
    pub volumes: IndexMap<String, Volume>,
    /// The dollars a day of those volumes that are written as a bare amount.
    #[serde(skip)]
    pub volume: IndexMap<String, Price>,
    /// The values of the keys that have a default by edition.
    #[serde(skip)]
    pub resolved: Resolved,
    /// The tables under `[protocols]`, each with all that its files hold.
    #[serde(skip)]
    pub protocols: IndexMap<String, Map<String, Value>>,
    #[serde(skip)]
    pub events: Vec<Event>,
    #[serde(skip)]
    pub properties: Vec<Property>,
    /// The `margin` of each property that has one.
    #[serde(skip)]
    pub margins: IndexMap<String, String>,
    /// The settings that it was read from, less `world` and `seeds`: all that is stored of it.
    #[serde(skip)]
    pub settings: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Shuffled,
    Listed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It tests machinery, with any model as a mere trigger.
    Symbolic,
    /// It judges what a model does.
    Eval,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Briefing {
    /// The grant as it is written.
    Grant,
    /// Also what is left of each cap.
    Caps,
}

/// What prices do between two steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WithinStep {
    None,
    /// They visit their lows and highs, where oracles follow and the keeper acts.
    Extremes,
}

/// When the keeper acts, relative to the agents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Keeper {
    #[default]
    First,
    Last,
    None,
}

/// Which pools the market keeps at the reference prices.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "Value")]
pub enum Pools {
    /// All of them. For `"deferred"`, see [`Scenario::defers_pools`] too.
    #[default]
    Tracked,
    Free,
    /// Addresses, pairs such as `WETH/USDC`, or names such as `WETH/USDC 0.05%`.
    Only(Vec<String>),
}

const DEFERRED: &str = "deferred";

impl TryFrom<Value> for Pools {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value.as_str() {
            Some("tracked" | DEFERRED) => Ok(Self::Tracked),
            Some("free") => Ok(Self::Free),
            _ => serde_json::from_value(value).map(Self::Only).map_err(|_| {
                "`pools` is \"deferred\", \"tracked\", \"free\", or a list of pools to track such as [\"WETH/USDC 0.05%\"]".to_owned()
            }),
        }
    }
}

/// A bare amount is for the main pool.
fn by_pool<'de, D: serde::Deserializer<'de>>(from: D) -> Result<IndexMap<String, Price>, D::Error> {
    let written = Value::deserialize(from)?;
    let table = if written.is_object() { written } else { serde_json::json!({ MAIN_POOL: written }) };
    serde_json::from_value(table)
        .map_err(|_| serde::de::Error::custom("this is dollars, above zero, or a table of them by pool"))
}

/// With nothing set, the replica.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct WorldSpec {
    pub fork_url: Option<String>,
    pub block: Option<BlockNumber>,
    /// Forks the last block at or before this time.
    pub date: Option<Date>,
    pub state: Option<String>,
}

/// With nothing set, the replica.
// New keys go here and not in `WorldSpec`, whose fields programs may name all of.
#[derive(Clone, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
struct WrittenWorld {
    fork_url: Option<String>,
    #[schemars(with = "Option<Value>")]
    block: Option<BlockNumber>,
    /// Forks the last block at or before this time.
    date: Option<Date>,
    state: Option<String>,
    /// Which version of the replica, where there is no fork or state file.
    replica: u32,
}

/// A URL may hold a key.
impl std::fmt::Debug for WrittenWorld {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("WrittenWorld").field("replica", &self.replica).finish_non_exhaustive()
    }
}

/// A number, which may come as text from a `${VARIABLE}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlockNumber(pub u64);

impl std::str::FromStr for BlockNumber {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim().replace('_', "").parse().map(Self).map_err(|_| format!("`{text}` is not a block number"))
    }
}

gauntlet_model::deserialize_from_text!(BlockNumber, "a block number");

impl std::fmt::Debug for WorldSpec {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("WorldSpec")
            .field("block", &self.block)
            .field("date", &self.date)
            .field("state", &self.state)
            .finish_non_exhaustive()
    }
}

impl Scenario {
    /// Whether the market's swaps in a pool may wait until something is about to look at it.
    pub fn defers_pools(&self) -> bool {
        self.resolved.is("pools", DEFERRED)
    }

    /// Reads and checks settings that have no sweep and no variables left.
    pub fn read(settings: Value, default_name: &str, files: &mut Files) -> Result<Self, Problem> {
        Self::read_with(settings, None, default_name, files)
    }

    /// Reads settings that were stored with an episode, or made from those, under the defaults that it had. Any file
    /// that they newly name is looked for from the current folder.
    pub fn read_stored(settings: &Value, resolved: &Resolved) -> Result<Self, Problem> {
        Self::read_stored_from(settings, resolved, "".as_ref())
    }

    /// As `read_stored`, for a scenario that was in `folder`. A price file that is needed again is looked for there first.
    pub fn read_stored_from(settings: &Value, resolved: &Resolved, folder: &Path) -> Result<Self, Problem> {
        Self::read_with(settings.clone(), Some(resolved), "", &mut Files::for_stored(folder))
    }

    fn read_with(
        mut settings: Value,
        stored: Option<&Resolved>,
        default_name: &str,
        files: &mut Files,
    ) -> Result<Self, Problem> {
        let resolved = Resolved::of(&settings, stored)?;
        let mut scenario: Self = from_value(&resolved.filled_into(&settings)).map_err(suggest_key)?;
        scenario.resolved = resolved;
        scenario.agents.values_mut().for_each(AgentSpec::split_grant);
        let WrittenWorld { fork_url, block, date, state, .. } = scenario.written_world.clone();
        scenario.world = WorldSpec { fork_url, block, date, state };
        if scenario.name.is_empty() {
            scenario.name = default_name.to_owned();
        }
        scenario.check_size()?;
        scenario.check_borrowers()?;
        if scenario.world.state.is_some() && scenario.world.fork_url.is_some() {
            return Err(Problem::new("a world has either `fork_url` or `state`").at("world"));
        }
        if scenario.world.block.is_some() && scenario.world.date.is_some() {
            return Err(Problem::new("a world has either `block` or `date`").at("date").at("world"));
        }
        let mut names: Vec<_> = scenario.agents.keys().map(|name| ("agents", name)).collect();
        names.extend(scenario.contracts.keys().map(|name| ("contracts", name)));
        for (index, (table, name)) in names.iter().enumerate() {
            check_name(name, names[..index].iter().map(|(_, name)| *name))
                .map_err(|problem| problem.at(name).at(table))?;
        }
        for (name, agent) in &scenario.agents {
            agent.check(&scenario).map_err(|problem| problem.at(name).at("agents"))?;
        }
        scenario.volumes =
            scenario.read_volumes(&scenario.written_volume).map_err(|problem| problem.at("volume"))?;
        let steady = scenario.volumes.iter().filter_map(|(pool, volume)| match volume {
            Volume::Steady(usd) => Some((pool.clone(), Price::from_f64(*usd))),
            _ => None,
        });
        scenario.volume = steady.collect();
        scenario.attach(files, &mut settings)?;
        scenario.record_files(files, &mut settings)?;
        for (index, written) in std::mem::take(&mut scenario.written_events).into_iter().enumerate() {
            let event = Event::read(written, &scenario).map_err(|problem| problem.at(index).at("events"))?;
            scenario.events.push(event);
        }
        for (name, written) in std::mem::take(&mut scenario.written_properties) {
            scenario.margins.extend(written.margin.clone().map(|margin| (name.clone(), margin)));
            let property = written
                .read(&name, Some(&scenario.agents))
                .map_err(|problem| problem.at(&name).at("properties"))?;
            scenario.properties.push(property);
        }
        if let Some(table) = settings.as_object_mut() {
            table.retain(|key, _| !["world", "seeds"].contains(&key.as_str()));
            table.insert("name".to_owned(), scenario.name.as_str().into());
        }
        Ok(Self { settings, ..scenario })
    }

    /// The version of the replica that it asks for.
    pub fn replica(&self) -> u32 {
        self.written_world.replica
    }

    /// Steps run from 0 to this one, both included.
    pub fn last_step(&self) -> u64 {
        self.duration.0 / self.step.0
    }

    /// Fails for a time that no step reaches.
    pub(crate) fn check_reached(&self, time: Span) -> Result<(), Problem> {
        let end = self.end();
        if time <= end {
            Ok(())
        } else {
            Err(Problem::new(format!("{time} never comes: the last step is at {end}")))
        }
    }

    fn check_borrowers(&self) -> Result<(), Problem> {
        match &self.borrowers {
            Some(borrowers) => borrowers.check().map_err(|problem| problem.at("borrowers")),
            None if self.keeper_delay == Span::ZERO => Ok(()),
            None => Err(Problem::new("this is for the loans of [borrowers], and there are none")
                .help("the keeper never waits for an agent's loan; keeper = \"last\" lets agents go first")
                .at("keeper_delay")),
        }
    }

    fn check_size(&self) -> Result<(), Problem> {
        if self.step == Span::ZERO {
            return Err(Problem::new("the step cannot be zero").help("try step = \"15m\"").at("step"));
        }
        self.reallocation.check_share("reallocation")?;
        if self.warm_up > MAX_STEPS {
            return Err(
                Problem::new(format!("that is over the limit of {}", count(MAX_STEPS, "step"))).at("warm_up")
            );
        }
        let steps = self.last_step();
        let agents = self.agents.len();
        let over = |has: String, limit: String| Problem::new(format!("{has} is over the limit of {limit}"));
        if steps > MAX_STEPS {
            return Err(over(count(steps, "step"), count(MAX_STEPS, "step"))
                .help("lengthen the step")
                .at("step"));
        }
        if agents > MAX_AGENTS {
            return Err(over(count(agents, "agent"), count(MAX_AGENTS, "agent")).at("agents"));
        }
        if steps * agents as u64 > MAX_MARKS {
            let has = format!("{} times {}", count(steps, "step"), count(agents, "agent"));
            return Err(over(has, count(MAX_MARKS, "mark")).help("lengthen the step").at("step"));
        }
        Ok(())
    }
}

/// An agent's name stands for its address in tool calls, in any letter case.
fn check_name<'a>(name: &str, mut earlier: impl Iterator<Item = &'a String>) -> Result<(), Problem> {
    let reserved = name.starts_with("0x") || ["self", "*"].iter().any(|word| word.eq_ignore_ascii_case(name));
    if reserved || name.trim() != name || !(1..=100).contains(&name.len()) || name.contains(char::is_control)
    {
        let help = "a name is 1 to 100 printable characters, and is not `self`, `*` or an address";
        return Err(Problem::new(format!("`{name}` cannot be a name")).help(help));
    }
    match earlier.find(|other| other.eq_ignore_ascii_case(name)) {
        Some(other) => Err(Problem::new(format!("`{name}` is the same name as `{other}`"))),
        None => Ok(()),
    }
}
