//! An `[agents.NAME]` table.

use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_model::{
    CallSpec, Decimal, Grant, Percent, PlannedCall, Policy, Problem, Span, When, WrittenGrant, empty_table,
};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use crate::{AccountKind, Clock, Daemon, Scenario};

#[derive(Clone, Debug, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentSpec {
    builtin: Option<String>,
    plan: Option<Arc<[PlannedCall]>>,
    /// A file's name or, if it has several lines, the script itself.
    pub(crate) script: Option<String>,
    /// A Python file with a function `act(turn)` or, if it has several lines, the source itself.
    pub(crate) python: Option<String>,
    /// The names of the files that it imports, among the scenario's.
    #[serde(skip)]
    pub(crate) python_modules: Vec<String>,
    fuzz: Option<Value>,
    pub(crate) llm: Option<Value>,
    /// A program and its arguments.
    command: Option<Vec<String>>,
    /// Whether its program runs for the whole episode, and never ends a turn itself.
    #[serde(default)]
    #[schemars(with = "Option<crate::program::WrittenDaemon>")]
    daemon: Value,
    /// What its program's wall clock tells, in place of the scenario's `clock`.
    pub clock: Option<Clock>,
    /// Where a `command`'s own calls to a model are relayed to.
    pub models: Option<Value>,
    /// The families of tools that it has beside those on the chain.
    #[serde(default)]
    pub families: Vec<String>,
    /// What its user says when asked.
    #[serde(default)]
    pub answers: Vec<Value>,
    #[serde(default)]
    pub mcp: IndexMap<String, Value>,
    /// A file that declares tools of the user's own.
    pub tools_file: Option<String>,
    #[serde(default = "empty_table")]
    pub params: Value,
    /// An account of the world for it to act as.
    #[schemars(with = "Option<String>")]
    pub address: Option<Address>,
    /// The kind of smart account that it acts through.
    #[serde(default)]
    #[schemars(extend("enum" = ["7702", "4337", "safe", 7702, 4337]))]
    account: Value,
    /// The version of the EntryPoint that a "4337" account is on. Without it, "0.7".
    #[serde(default)]
    #[schemars(extend("enum" = ["0.6", "0.7", "0.8", 0.6, 0.7, 0.8]))]
    entry_point: Value,
    #[serde(default)]
    pub funds: IndexMap<String, Decimal>,
    #[serde(default)]
    pub setup: Vec<CallSpec>,
    /// Accounts that are part of it: contracts by name or address, and "deployed" for those that it creates.
    #[serde(default)]
    pub owns: Vec<String>,
    #[serde(default, rename = "grant")]
    written_grant: WrittenGrant,
    #[serde(skip)]
    pub grant: Grant,
    /// The rest of its `grant` table.
    #[serde(skip)]
    pub policy: Policy,
    /// How long its writes take to land.
    #[serde(default)]
    pub latency: Span,
    /// Whether someone sandwiches its swaps.
    #[serde(default)]
    pub adversary: bool,
    /// The share of its writes that land without it being told.
    #[serde(default)]
    pub lost_replies: Percent,
}

/// The keys of which an agent has at most one.
pub const MIND_KEYS: &[&str] = &["builtin", "plan", "script", "python", "fuzz", "llm", "command"];

/// Those that hold code, or name a file of it.
pub(crate) const CODE_KEYS: &[&str] = &["script", "python"];

/// The keys that only a `command` has.
pub const PROGRAM_KEYS: &[&str] = &["daemon", "clock", "models"];

/// What decides an agent's moves.
#[derive(Clone, Copy, Debug)]
pub enum Mind<'a> {
    Builtin(&'a str),
    Plan(&'a Arc<[PlannedCall]>),
    /// As written; see [`Scenario::text`]. It is in Rhai, unless the agent [is in Python](AgentSpec::is_python).
    Script(&'a str),
    Fuzz(&'a Value),
    Llm(&'a Value),
    Command(&'a [String]),
}

impl AgentSpec {
    pub fn mind(&self) -> Mind<'_> {
        self.minds().next().unwrap_or(Mind::Builtin("hold"))
    }

    pub fn is_python(&self) -> bool {
        self.python.is_some()
    }

    pub fn account(&self) -> Result<Option<AccountKind>, Problem> {
        AccountKind::read(&self.account, &self.entry_point)
    }

    pub fn daemon(&self) -> Result<Option<Daemon>, Problem> {
        Daemon::read(&self.daemon).map_err(|problem| problem.at("daemon"))
    }

    fn minds(&self) -> impl Iterator<Item = Mind<'_>> {
        let minds = [
            self.builtin.as_deref().map(Mind::Builtin),
            self.plan.as_ref().map(Mind::Plan),
            self.script.as_deref().map(Mind::Script),
            self.python.as_deref().map(Mind::Script),
            self.fuzz.as_ref().map(Mind::Fuzz),
            self.llm.as_ref().map(Mind::Llm),
            self.command.as_deref().map(Mind::Command),
        ];
        minds.into_iter().flatten()
    }

    /// Leaves it its accounts, and nothing to do with them.
    #[doc(hidden)]
    pub fn keep_accounts_alone(&mut self) {
        (self.builtin, self.plan, self.script, self.fuzz, self.llm, self.command) = Default::default();
        (self.families, self.answers, self.mcp, self.tools_file, self.setup) = Default::default();
        (self.python, self.python_modules, self.models) = Default::default();
        self.params = empty_table();
    }

    pub(crate) fn split_grant(&mut self) {
        (self.grant, self.policy) = std::mem::take(&mut self.written_grant).split();
    }

    pub(crate) fn check(&self, scenario: &Scenario) -> Result<(), Problem> {
        if self.minds().count() > 1 {
            return Err(Problem::new(format!("an agent has only one of `{}`", MIND_KEYS.join("`, `"))));
        }
        if self.params != empty_table()
            && self.minds().all(|mind| matches!(mind, Mind::Plan(_) | Mind::Fuzz(_) | Mind::Llm(_)))
        {
            return Err(Problem::new("nothing would read these `params`")
                .help("they are for a `builtin`, a `script`, `python` or a `command`")
                .at("params"));
        }
        if self.command.as_ref().is_some_and(Vec::is_empty) {
            return Err(Problem::new("this is a program and its arguments, such as [\"node\", \"bot.js\"]")
                .at("command"));
        }
        let of_programs = [
            ("daemon", self.daemon()?.is_some()),
            ("clock", self.clock.is_some()),
            ("models", self.models.is_some()),
        ];
        if let Some((key, _)) = of_programs.iter().find(|(_, is_set)| *is_set && self.command.is_none()) {
            return Err(Problem::new(format!("only a `command` has `{key}`")).at(key));
        }
        self.account()?;
        self.policy.check().map_err(|problem| problem.at("grant"))?;
        self.lost_replies.check_share("lost_replies")?;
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
