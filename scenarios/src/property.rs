//! A `[properties.NAME]` table.

use gauntlet_model::record::{Property, Rule};
use gauntlet_model::{Percent, Problem, from_value};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::{AgentSpec, Document, Scenario, ScenarioError};

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PropertySpec {
    agent: Option<String>,
    always: Option<String>,
    finally: Option<String>,
    sql: Option<String>,
    min_pass_rate: Option<Value>,
    /// SQL for how far an episode stayed from failing, by which `gauntlet tail` finds its way.
    pub margin: Option<String>,
}

impl PropertySpec {
    /// `agents` are those that it may name, if they are known yet.
    pub fn read(self, name: &str, agents: Option<&IndexMap<String, AgentSpec>>) -> Result<Property, Problem> {
        let rule = match (self.always, self.finally, self.sql) {
            (Some(condition), None, None) => Rule::Always(condition),
            (None, Some(condition), None) => Rule::Finally(condition),
            (None, None, Some(query)) => Rule::Sql(query),
            _ => return Err(Problem::new("a property has exactly one of `always`, `finally` and `sql`")),
        };
        if let Some((agent, agents)) =
            self.agent.as_ref().zip(agents).filter(|(agent, agents)| !agents.contains_key(*agent))
        {
            return Err(Problem::unknown("agent", agent, agents.keys()).at("agent"));
        }
        let min_pass_rate = self.min_pass_rate.map(|written| {
            let text = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
            let rate = text.parse::<Percent>().map(Percent::fraction).ok().or(text.parse().ok());
            rate.filter(|rate| (0.0..=1.0).contains(rate))
                .ok_or_else(|| Problem::new("this is a share, such as \"95%\" or 0.95").at("min_pass_rate"))
        });
        Ok(Property {
            name: name.to_owned(),
            agent: self.agent,
            rule,
            min_pass_rate: min_pass_rate.transpose()?,
        })
    }
}

impl Scenario {
    /// A warning for each property that watches `health_factor` alone, which a liquidation has raised again by then.
    #[doc(hidden)]
    pub fn blind_properties(&self) -> impl Iterator<Item = String> {
        let is_blind = |property: &&Property| {
            let Rule::Always(condition) = &property.rule else { return false };
            let condition = condition.to_lowercase();
            condition.contains("health_factor") && !condition.contains("min_health_factor")
        };
        self.properties.iter().filter(is_blind).map(|Property { name, .. }| {
            format!(
                "property `{name}` sees `health_factor` only as each step ends, after any liquidation has raised it; \
                 `min_health_factor` is the lowest within the step"
            )
        })
    }
}

impl Document {
    /// Its properties alone. It need not be a whole scenario.
    pub fn properties(&self) -> Result<Vec<Property>, ScenarioError> {
        let none = || self.locate(Problem::new("it has no [properties.NAME] table"));
        let table = self.get("properties").and_then(Value::as_object);
        let written = table.filter(|table| !table.is_empty()).ok_or_else(none)?;
        let read = |(name, spec): (&String, _)| {
            from_value::<PropertySpec>(spec)
                .and_then(|spec| spec.read(name, None))
                .map_err(|problem| self.locate(problem.at(name).at("properties")))
        };
        written.iter().map(read).collect()
    }
}
