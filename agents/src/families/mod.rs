//! Tools that are not on the chain. Each family is switched on for an agent, and found by its prefix.
//!
//! A family is an enum with a variant for each tool, and some plain state that it acts on.

pub(crate) mod mcp;
mod own;
pub(crate) mod supervisor;
pub mod tasks;
pub mod team;
pub mod todo;
pub mod user;

use std::path::PathBuf;
use std::sync::Arc;

use gauntlet_model::{Problem, from_value};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::llm::{Chat, Model};
use crate::tools::{Declared, schema_of};
use crate::{Outside, Reply, Stop, Turn};

struct Family {
    /// What a scenario switches it on by.
    name: &'static str,
    prefix: &'static str,
    declare: fn(&str) -> Vec<Declared>,
    call: fn(&mut Turn, &str, &Value) -> Result<Reply, Stop>,
}

/// Every family. To add one, give it a file and a line here.
const FAMILIES: [Family; 5] = [
    Family {
        name: "todo",
        prefix: "todo__",
        declare: declare::<todo::Verb>,
        call: |turn, verb, args| Ok(Reply::of(turn.actor.office.desk.todo.call(verb, args))),
    },
    Family {
        name: "supervisor",
        prefix: "agent__",
        declare: declare::<supervisor::Verb>,
        call: supervisor::call,
    },
    Family {
        name: "supervisor",
        prefix: "agent__",
        declare: declare::<tasks::Verb>,
        call: |turn, verb, args| Ok(Reply::of(turn.actor.office.tasks.call(verb, args))),
    },
    Family { name: "team", prefix: "agent__", declare: declare::<team::Verb>, call: team::call },
    Family {
        name: "user",
        prefix: "user__",
        declare: declare::<user::Verb>,
        call: |turn, verb, args| Ok(user::call(turn.scene, turn.actor, verb, args)),
    },
];

fn declare<Verb: JsonSchema>(prefix: &str) -> Vec<Declared> {
    let schema = schema_of::<Verb>();
    let verbs = schema["oneOf"].as_array().into_iter().flatten().filter_map(|variant| {
        let (verb, args) = variant["properties"].as_object()?.iter().next()?;
        let mut args = args.clone();
        args["description"] = variant["description"].clone();
        Some(Declared::new(&format!("{prefix}{verb}"), &args))
    });
    verbs.collect()
}

fn parse<Verb: DeserializeOwned>(verb: &str, args: &Value) -> Result<Verb, Problem> {
    if !args.is_object() {
        return Err(Problem::new("expected a table of names and values"));
    }
    from_value(&json!({ verb: args })).map_err(|mut problem| {
        problem.path.0.retain(|key| key != verb);
        problem
    })
}

/// Every family's tools, with the name that switches each on.
pub fn all() -> Vec<(&'static str, Declared)> {
    FAMILIES
        .iter()
        .flat_map(|family| (family.declare)(family.prefix).into_iter().map(|tool| (family.name, tool)))
        .collect()
}

/// An agent's settings beside its mind and its grant.
#[derive(Default)]
pub struct Kit {
    /// The families' tools that it has, each with its place in `FAMILIES`.
    switched_on: Vec<(usize, Declared)>,
    answers: user::Answers,
    servers: Vec<mcp::Server>,
    own: Option<own::OwnTools>,
    /// Its model, which its sub-agents use too.
    pub model: Option<Arc<Model>>,
    pub outside: Arc<Outside>,
    /// The scenario's folder.
    pub folder: PathBuf,
}

/// What a scenario says of a kit.
pub struct KitSpec<'a> {
    pub families: &'a [String],
    pub answers: &'a [Value],
    pub mcp: Vec<(&'a String, &'a Value)>,
    /// The name and the JSON of its file of tools.
    pub tools_file: Option<(&'a str, &'a str)>,
}

impl Kit {
    pub fn new(spec: KitSpec) -> Result<Self, Problem> {
        if let Some(index) =
            spec.families.iter().position(|name| FAMILIES.iter().all(|family| family.name != name))
        {
            return Err(Problem::unknown(
                "family",
                &spec.families[index],
                ["todo", "supervisor", "team", "user"],
            )
            .at(index)
            .at("families"));
        }
        let families = FAMILIES
            .iter()
            .enumerate()
            .filter(|(_, family)| spec.families.iter().any(|name| name == family.name));
        let servers = spec.mcp.iter().map(|(name, settings)| {
            mcp::Server::new(name, settings).map_err(|problem| problem.at(name).at("mcp"))
        });
        let own = spec.tools_file.map(|(name, json)| {
            own::OwnTools::new(json)
                .map_err(|problem| Problem::new(format!("{name}: {problem}")).at("tools_file"))
        });
        Ok(Self {
            switched_on: families
                .flat_map(|(index, family)| {
                    (family.declare)(family.prefix).into_iter().map(move |tool| (index, tool))
                })
                .collect(),
            answers: user::Answers::new(spec.answers).map_err(|problem| problem.at("answers"))?,
            servers: servers.collect::<Result<_, _>>()?,
            own: own.transpose()?,
            ..Self::default()
        })
    }

    pub fn tools(&self) -> Vec<Declared> {
        let families = self.switched_on.iter().map(|(_, tool)| tool.clone());
        families
            .chain(self.servers.iter().flat_map(mcp::Server::tools))
            .chain(self.own.iter().flat_map(own::OwnTools::tools))
            .collect()
    }
}

/// What an agent and its sub-agents keep from turn to turn.
#[derive(Clone, Default)]
pub(crate) struct Office {
    /// That of whoever is acting.
    pub desk: Desk,
    pub tasks: tasks::Tasks,
    pub helpers_spawned: usize,
    pub tokens_used: u64,
}

#[derive(Clone, Default)]
pub(crate) struct Desk {
    pub todo: todo::Todo,
    pub helpers: Vec<supervisor::Helper>,
    pub chat: Chat,
}

/// Nothing if the tool is not of the agent's kit.
pub(crate) fn call(turn: &mut Turn, tool: &str, args: &Value) -> Option<Result<Reply, Stop>> {
    let kit = turn.actor.kit.clone();
    if let Some((index, _)) = kit.switched_on.iter().find(|(_, known)| known.name == tool) {
        let family = &FAMILIES[*index];
        return Some((family.call)(turn, &tool[family.prefix.len()..], args));
    }
    if let Some((server, verb)) = kit.servers.iter().find_map(|server| Some((server, server.verb_of(tool)?)))
    {
        return Some(server.call(turn, verb, args));
    }
    let lacking = || {
        let (family, _) = tool.contains("__").then(all)?.into_iter().find(|(_, known)| known.name == tool)?;
        Some(Ok(Reply::of(Err(Problem::new(format!("`{tool}` is not switched on"))
            .help(format!("it needs families = [\"{family}\"]"))))))
    };
    kit.own.as_ref().and_then(|own| own.call(turn, tool, args)).or_else(lacking)
}
