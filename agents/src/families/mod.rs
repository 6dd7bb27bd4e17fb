//! Tools that are not on the chain. Each family is switched on for an agent, and found by its prefix.
//!
//! A family is an enum with a variant for each tool, and some plain state that it acts on.

pub(crate) mod mcp;
pub(crate) mod own;
pub(crate) mod supervisor;
pub mod tasks;
pub mod team;
pub mod todo;
pub mod user;
mod verbs;

use std::sync::Arc;

use gauntlet_gate::{Declared, Reply};
use serde_json::Value;

use self::verbs::declare;
use crate::llm::Model;
use crate::{Link, Stop, Turn};

/// What the families need of an agent's settings.
#[derive(Clone, Default)]
pub(crate) struct FamilySettings {
    pub link: Link,
    pub answers: user::Answers,
    /// The agent's model, which its sub-agents use too.
    pub model: Option<Arc<Model>>,
}

pub(crate) struct Family {
    /// What a scenario switches it on by.
    pub name: &'static str,
    pub prefix: &'static str,
    declare: fn(&str) -> Vec<Declared>,
    /// It is given a tool's name less the prefix.
    pub call: fn(&mut Turn, &FamilySettings, &str, &Value) -> Result<Reply, Stop>,
}

impl Family {
    pub fn tools(&self) -> Vec<Declared> {
        (self.declare)(self.prefix)
    }
}

/// Every family. To add one, give it a file and a line here.
pub(crate) static FAMILIES: [Family; 5] = [
    Family {
        name: "todo",
        prefix: "todo__",
        declare: declare::<todo::Verb>,
        call: |turn, _, verb, args| Ok(Reply::of(turn.memory.slot::<todo::Todo>().call(verb, args))),
    },
    Family {
        name: "supervisor",
        prefix: "agent__",
        declare: declare::<supervisor::Verb>,
        call: |turn, settings, verb, args| supervisor::call(turn, settings.model.as_deref(), verb, args),
    },
    Family {
        name: "supervisor",
        prefix: "agent__",
        declare: declare::<tasks::Verb>,
        call: |turn, _, verb, args| Ok(Reply::of(turn.memory.slot::<tasks::Tasks>().call(verb, args))),
    },
    Family {
        name: "team",
        prefix: "agent__",
        declare: declare::<team::Verb>,
        call: |turn, _, verb, args| Ok(team::call(turn, verb, args)),
    },
    Family {
        name: "user",
        prefix: "user__",
        declare: declare::<user::Verb>,
        call: |turn, settings, verb, args| {
            Ok(settings.answers.ask(&settings.link, turn.shared, &turn.account.name, verb, args))
        },
    },
];

/// Every family's tools, with the name that switches each on.
pub fn all() -> Vec<(&'static str, Declared)> {
    FAMILIES.iter().flat_map(|family| family.tools().into_iter().map(|tool| (family.name, tool))).collect()
}
