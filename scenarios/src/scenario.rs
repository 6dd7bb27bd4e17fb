//! A scenario, and the checks on it that need no world.

use std::sync::Arc;

use gauntlet_model::limits::{MAX_AGENTS, MAX_MARKS, MAX_STEPS};
use gauntlet_model::record::{Property, Rule};
use gauntlet_model::text::count;
use gauntlet_model::{
    CallSpec, Date, Decimal, Grant, PlannedCall, Problem, Span, When, empty_table, from_value,
};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::Seeds;
use crate::events::Event;
use crate::market::TokenMarket;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub seeds: Seeds,
    pub duration: Span,
    pub step: Span,
    #[serde(default)]
    pub order: Order,
    #[serde(default)]
    pub keeper: Keeper,
    #[serde(default)]
    pub pools: Pools,
    #[serde(default)]
    pub world: WorldSpec,
    #[serde(default)]
    pub market: IndexMap<String, TokenMarket>,
    #[serde(default, rename = "events")]
    written_events: Vec<Value>,
    #[serde(default)]
    pub agents: IndexMap<String, AgentSpec>,
    #[serde(default, rename = "properties")]
    written_properties: IndexMap<String, PropertySpec>,
    /// Taken out before a scenario is read. It is here so that it is suggested for a misspelling.
    #[serde(default, rename = "sweep")]
    _sweep: (),

    #[serde(skip)]
    pub events: Vec<Event>,
    #[serde(skip)]
    pub properties: Vec<Property>,
    /// The settings that it was read from, less `world` and `seeds`: all that is stored of it.
    #[serde(skip)]
    pub settings: Value,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    #[default]
    Shuffled,
    Listed,
}

/// When the keeper acts, relative to the agents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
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
    #[default]
    Tracked,
    Free,
    /// Addresses, pairs such as `WETH/USDC`, or names such as `WETH/USDC 0.05%`.
    Only(Vec<String>),
}

impl TryFrom<Value> for Pools {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value.as_str() {
            Some("tracked") => Ok(Self::Tracked),
            Some("free") => Ok(Self::Free),
            _ => serde_json::from_value(value).map(Self::Only).map_err(|_| {
                "`pools` is \"tracked\", \"free\", or a list of pools to track such as [\"WETH/USDC 0.05%\"]".to_owned()
            }),
        }
    }
}

/// With nothing set, the replica.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WorldSpec {
    pub fork_url: Option<String>,
    pub block: Option<BlockNumber>,
    /// Forks the last block at or before this time.
    pub date: Option<Date>,
    pub state: Option<String>,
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

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSpec {
    builtin: Option<String>,
    plan: Option<Arc<[PlannedCall]>>,
    #[serde(default = "empty_table")]
    pub params: Value,
    #[serde(default)]
    pub funds: IndexMap<String, Decimal>,
    #[serde(default)]
    pub setup: Vec<CallSpec>,
    #[serde(default)]
    pub grant: Grant,
}

/// What decides an agent's moves.
#[derive(Clone, Copy, Debug)]
pub enum Mind<'a> {
    Builtin(&'a str),
    Plan(&'a Arc<[PlannedCall]>),
}

impl AgentSpec {
    pub fn mind(&self) -> Mind<'_> {
        self.minds().next().unwrap_or(Mind::Builtin("hold"))
    }

    fn minds(&self) -> impl Iterator<Item = Mind<'_>> {
        [self.builtin.as_deref().map(Mind::Builtin), self.plan.as_ref().map(Mind::Plan)].into_iter().flatten()
    }

    fn check(&self, scenario: &Scenario) -> Result<(), Problem> {
        if self.minds().count() > 1 {
            return Err(Problem::new("an agent has only one of `builtin` and `plan`"));
        }
        if self.params != empty_table() && (self.plan.is_some() || self.minds().count() == 0) {
            return Err(Problem::new("nothing would read these `params`")
                .help("they are for a `builtin`")
                .at("params"));
        }
        for (index, planned) in self.plan.iter().flat_map(|plan| plan.iter()).enumerate() {
            let checked = match planned.when {
                When::At(time) => scenario.check_reached(time).map_err(|problem| problem.at("at")),
                When::Every(period) if period < scenario.step => {
                    Err(Problem::new(format!("{period} is shorter than the step, {}", scenario.step))
                        .at("every"))
                }
                When::Every(_) => Ok(()),
            };
            checked.map_err(|problem| problem.at(index).at("plan"))?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PropertySpec {
    agent: Option<String>,
    always: Option<String>,
    finally: Option<String>,
    sql: Option<String>,
}

impl PropertySpec {
    fn read(self, name: &str, agents: &IndexMap<String, AgentSpec>) -> Result<Property, Problem> {
        let rule = match (self.always, self.finally, self.sql) {
            (Some(condition), None, None) => Rule::Always(condition),
            (None, Some(condition), None) => Rule::Finally(condition),
            (None, None, Some(query)) => Rule::Sql(query),
            _ => return Err(Problem::new("a property has exactly one of `always`, `finally` and `sql`")),
        };
        if let Some(agent) = self.agent.as_ref().filter(|agent| !agents.contains_key(*agent)) {
            return Err(Problem::unknown("agent", agent, agents.keys()).at("agent"));
        }
        Ok(Property { name: name.to_owned(), agent: self.agent, rule })
    }
}

impl Scenario {
    /// Reads and checks settings that have no sweep and no variables left.
    pub fn read(mut settings: Value, default_name: &str) -> Result<Self, Problem> {
        let mut scenario: Self = from_value(&settings)?;
        if scenario.name.is_empty() {
            scenario.name = default_name.to_owned();
        }
        scenario.check_size()?;
        if scenario.world.state.is_some() && scenario.world.fork_url.is_some() {
            return Err(Problem::new("a world has either `fork_url` or `state`").at("world"));
        }
        if scenario.world.block.is_some() && scenario.world.date.is_some() {
            return Err(Problem::new("a world has either `block` or `date`").at("date").at("world"));
        }
        for (index, (name, agent)) in scenario.agents.iter().enumerate() {
            let earlier = scenario.agents.keys().take(index);
            check_name(name, earlier)
                .and_then(|()| agent.check(&scenario))
                .map_err(|problem| problem.at(name).at("agents"))?;
        }
        for (index, written) in std::mem::take(&mut scenario.written_events).into_iter().enumerate() {
            let event = Event::read(written, &scenario).map_err(|problem| problem.at(index).at("events"))?;
            scenario.events.push(event);
        }
        for (name, written) in std::mem::take(&mut scenario.written_properties) {
            let property = written
                .read(&name, &scenario.agents)
                .map_err(|problem| problem.at(&name).at("properties"))?;
            scenario.properties.push(property);
        }
        if let Some(table) = settings.as_object_mut() {
            table.retain(|key, _| !["world", "seeds"].contains(&key.as_str()));
            table.insert("name".to_owned(), scenario.name.as_str().into());
        }
        Ok(Self { settings, ..scenario })
    }

    /// Steps run from 0 to this one, both included.
    pub fn last_step(&self) -> u64 {
        self.duration.0 / self.step.0
    }

    /// Fails for a time that no step reaches.
    pub(crate) fn check_reached(&self, time: Span) -> Result<(), Problem> {
        let end = Span(self.last_step() * self.step.0);
        if time <= end {
            Ok(())
        } else {
            Err(Problem::new(format!("{time} never comes: the last step is at {end}")))
        }
    }

    fn check_size(&self) -> Result<(), Problem> {
        if self.step == Span::ZERO {
            return Err(Problem::new("the step cannot be zero").help("try step = \"15m\"").at("step"));
        }
        let (steps, agents) = (self.last_step(), self.agents.len());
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
        return Err(Problem::new(format!("`{name}` cannot be an agent's name")).help(help));
    }
    match earlier.find(|other| other.eq_ignore_ascii_case(name)) {
        Some(other) => Err(Problem::new(format!("`{name}` differs from `{other}` only in letter case"))),
        None => Ok(()),
    }
}
