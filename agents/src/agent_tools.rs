//! All the tools of one agent: the scenario's on the chain, its families, its MCP servers and its own.

use std::collections::BTreeSet;
use std::sync::Arc;

use gauntlet_gate::{Declared, Reply, SharedState, Toolset, User, has_null};
use gauntlet_model::Problem;
use serde_json::Value;

use crate::families::{FAMILIES, Family, FamilySettings, mcp, own, supervisor, user};
use crate::llm::Model;
use crate::{Interpreter, Link, Stop, ToolProvider, Turn, families};

/// What a scenario says of an agent's tools that are not on the chain.
pub struct ToolsSpec<'a> {
    pub families: &'a [String],
    pub answers: &'a [Value],
    pub mcp: Vec<(&'a String, &'a Value)>,
    /// The name and the JSON of its file of tools.
    pub tools_file: Option<(&'a str, &'a str)>,
}

#[derive(Clone, Default)]
pub struct AgentTools {
    on_chain: Arc<Toolset>,
    /// Each tool of the families that are switched on.
    family_tools: Vec<(&'static Family, Declared)>,
    settings: FamilySettings,
    servers: Vec<mcp::Server>,
    own: Option<Arc<own::OwnTools>>,
}

impl AgentTools {
    pub fn new(
        spec: ToolsSpec,
        on_chain: Arc<Toolset>,
        link: Link,
        interpreter: &Interpreter,
    ) -> Result<Self, Problem> {
        let known: BTreeSet<_> = FAMILIES.iter().map(|family| family.name).collect();
        if let Some(index) = spec.families.iter().position(|name| !known.contains(name.as_str())) {
            return Err(Problem::unknown("family", &spec.families[index], known).at(index).at("families"));
        }
        let mut family_tools = Vec::new();
        for family in FAMILIES.iter().filter(|family| spec.families.iter().any(|name| name == family.name)) {
            family_tools.extend(family.tools().into_iter().map(|tool| (family, tool)));
        }
        let answers = user::Answers::new(spec.answers).map_err(|problem| problem.at("answers"))?;
        let mut servers = Vec::new();
        for (name, settings) in spec.mcp {
            servers.push(mcp::Server::new(name, settings).map_err(|problem| problem.at(name).at("mcp"))?);
        }
        let own = spec.tools_file.map(|(name, json)| {
            own::OwnTools::new(json, &on_chain, interpreter)
                .map_err(|problem| Problem::new(format!("{name}: {problem}")).at("tools_file"))
        });
        let own = own.transpose()?.map(Arc::new);
        Ok(Self {
            on_chain,
            family_tools,
            settings: FamilySettings { link, answers, model: None },
            servers,
            own,
        })
    }

    pub(crate) fn with_on_chain(&self, on_chain: Arc<Toolset>) -> Self {
        Self { on_chain, ..self.clone() }
    }

    /// Lets the agent's sub-agents think with its model.
    pub fn set_model(&mut self, model: Arc<Model>) {
        self.settings.model = Some(model);
    }
}

impl User for AgentTools {
    fn confirm(&self, shared: &SharedState, agent: &str, question: &Value) -> Reply {
        self.settings.answers.ask(&self.settings.link, shared, agent, "confirm", question)
    }
}

impl ToolProvider for AgentTools {
    fn on_chain(&self) -> &Toolset {
        &self.on_chain
    }

    fn off_chain(&self) -> Vec<Declared> {
        let families = self.family_tools.iter().map(|(_, tool)| tool.clone());
        let of_servers = self.servers.iter().flat_map(mcp::Server::tools);
        families.chain(of_servers).chain(self.own.iter().flat_map(|own| own.tools())).collect()
    }

    fn call_off_chain(&self, turn: &mut Turn, tool: &str, args: &Value) -> Option<Result<Reply, Stop>> {
        let declared =
            if has_null(args) { self.off_chain().into_iter().find(|known| known.name == tool) } else { None };
        let with_defaults = declared.map(|declared| self.on_chain.with_defaults(&declared.schema, args));
        let args = with_defaults.as_deref().unwrap_or(args);
        if let Some((family, _)) = self.family_tools.iter().find(|(_, known)| known.name == tool) {
            return Some((family.call)(turn, &self.settings, &tool[family.prefix.len()..], args));
        }
        for server in &self.servers {
            if let Some(verb) = server.verb_of(tool) {
                return Some(server.call(turn, &self.settings.link, verb, args));
            }
        }
        self.own.as_ref().and_then(|own| own.call(turn, tool, args)).or_else(|| switched_off(tool).map(Ok))
    }

    fn end_turn(&self, turn: &mut Turn) -> Result<(), Stop> {
        supervisor::run_waiting(turn, self.settings.model.as_deref())
    }
}

/// The reply to a tool of a family that the agent lacks. `None` for any other tool.
fn switched_off(tool: &str) -> Option<Reply> {
    if !tool.contains("__") {
        return None;
    }
    let (family, _) = families::all().into_iter().find(|(_, known)| known.name == tool)?;
    let problem = Problem::new(format!("`{tool}` is not switched on"))
        .help(format!("it needs families = [\"{family}\"]"));
    Some(Reply::of(Err(problem)))
}
