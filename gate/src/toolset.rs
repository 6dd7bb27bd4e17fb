//! The tools on offer in one scenario.

use std::borrow::Cow;

use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::{Catalog, Names, token};
use gauntlet_model::{Problem, tool_matches};
use serde_json::Value;

use crate::nulls::{has_null, is_optional, without_nulls};
use crate::tool::Action;
use crate::tools::SIGNED;
use crate::tools::preview::Preview;
use crate::{Tool, parse_args, tokens_named, tools};

#[derive(Clone)]
pub struct Toolset {
    offered: Vec<Tool>,
    /// Each tool that is not on offer, and why.
    withheld: Vec<(&'static str, Problem)>,
    version: u32,
    /// Release 1 refused some nulls, and an episode that it stored must replay.
    is_of_first_release: bool,
}

/// The tools that belong to no protocol.
impl Default for Toolset {
    fn default() -> Self {
        Self::new(tools::core(), Vec::new(), Self::NEWEST, false)
    }
}

impl Toolset {
    /// The highest value of a scenario's `toolset`.
    pub const NEWEST: u32 = 2;

    pub(crate) fn new(
        offered: Vec<Tool>,
        withheld: Vec<(&'static str, Problem)>,
        version: u32,
        is_of_first_release: bool,
    ) -> Self {
        Self { offered, withheld, version, is_of_first_release }
    }

    /// The arguments less each optional one that is `null`, so that it has its default.
    #[doc(hidden)]
    pub fn with_defaults<'a>(&self, schema: &Value, args: &'a Value) -> Cow<'a, Value> {
        if self.is_of_first_release || !has_null(args) {
            Cow::Borrowed(args)
        } else {
            Cow::Owned(without_nulls(schema, args))
        }
    }

    /// Whether `null` for this argument means its default.
    #[doc(hidden)]
    pub fn has_default(&self, schema: &Value, key: &str) -> bool {
        !self.is_of_first_release && is_optional(schema, key)
    }

    /// The scenario's `toolset`. A builtin whose defaults have changed keeps the old ones under the old number.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// Readies a chain for each tool.
    #[doc(hidden)]
    pub fn stage(&self, chain: &mut dyn Chain) -> Result<(), ChainError> {
        self.offered.iter().try_for_each(|tool| (tool.stage)(chain))
    }

    /// In the order in which a model is shown them, and a fuzzer counts them.
    pub fn all(&self) -> &[Tool] {
        &self.offered
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.offered.iter().chain(&*SIGNED).find(|tool| tool.name == name)
    }

    pub fn named(&self, name: &str) -> Result<&Tool, Problem> {
        self.get(name).ok_or_else(|| self.lacks(name))
    }

    /// The tools that a name, or a pattern with `*`, covers.
    pub fn matching(&self, pattern: &str) -> impl Iterator<Item = &Tool> {
        self.offered.iter().filter(move |tool| tool_matches(pattern, tool.name))
    }

    /// Fails for a name or pattern that covers no tool. The problem is at its index.
    pub fn check_patterns(&self, patterns: &[String]) -> Result<(), Problem> {
        match patterns.iter().position(|pattern| self.matching(pattern.trim()).next().is_none()) {
            Some(index) => Err(self.lacks(patterns[index].trim()).at(index)),
            None => Ok(()),
        }
    }

    /// Finds what would be wrong with a call whenever it was made. The problem is under `tool` or `args`.
    pub fn check_call(&self, name: &str, args: &Value, names: &Names) -> Result<(), Problem> {
        let tool = self.named(name).map_err(|problem| problem.at("tool"))?;
        let args = self.with_defaults(&tool.schema, args);
        tool.check(&args, names).map_err(|problem| problem.at("args"))?;
        if matches!(tool.action, Action::Preview) {
            for (index, call) in parse_args::<Preview>(&args)?.calls.iter().enumerate() {
                self.check_call(&call.tool, &call.args, names)
                    .map_err(|problem| problem.at(index).at("calls").at("args"))?;
            }
        }
        Ok(())
    }

    /// Whether a call asks for a protocol or a well-known token that the scenario could have had, and lacks.
    pub(crate) fn is_beyond_scenario(&self, name: &str, args: &Value, catalog: &Catalog) -> bool {
        let Some(tool) = self.get(name) else { return self.withheld.iter().any(|(tool, _)| *tool == name) };
        if args["exchange"].as_str().is_some_and(|exchange| catalog.adapters().is_unused(exchange)) {
            return true;
        }
        let mut tokens = tokens_named(&tool.schema, args).filter_map(token::address_of);
        tokens.any(|token| {
            token::KNOWN.iter().any(|(_, known)| *known == token) && catalog.token_at(token).is_none()
        })
    }

    fn lacks(&self, pattern: &str) -> Problem {
        match self.withheld.iter().find(|(tool, _)| tool_matches(pattern, tool)) {
            Some((_, why)) => why.clone(),
            None => Problem::unknown("tool", pattern, self.offered.iter().map(|tool| tool.name)),
        }
    }
}
