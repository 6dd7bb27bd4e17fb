//! All that a program brings to its scenarios: protocols, builtins, and agents of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use gauntlet_agents::builtins::Builtin;
use gauntlet_agents::llm::Relay;
use gauntlet_agents::{Agent, Interpreter, builtins, families};
use gauntlet_chain::{Signer, View};
use gauntlet_defi::Names;
use gauntlet_gate::{DeclaredProtocol, Registry, SetupFailure, Tool};
use gauntlet_model::Problem;
use serde_json::{Map, Value};

/// Makes an agent of the embedding program's own from its `params`.
type MakeCustom = fn(&Value) -> Result<Box<dyn Agent>, Problem>;

/// Makes a `command` agent. That takes a node to connect to, which is in a later crate.
type MakeProgram = fn(ProgramSpec) -> Result<Box<dyn Agent>, Problem>;

/// Makes a protocol of a table that a scenario declares. That takes the protocols, which are in a later crate.
type Declare = fn(&mut dyn View, &Names, &str, &Map<String, Value>) -> Result<DeclaredProtocol, SetupFailure>;

/// How to read a table under `[exchanges]`, and one under `[protocols]`.
#[derive(Clone, Copy)]
pub struct Declarers {
    pub exchange: Declare,
    pub protocol: Declare,
}

/// What a `command` agent is started with.
#[non_exhaustive]
pub struct ProgramSpec {
    pub command: Vec<String>,
    pub params: Value,
    pub folder: PathBuf,
    pub signer: Signer,
    pub daemon: Option<gauntlet_scenarios::Daemon>,
    pub has_chain_clock: bool,
    /// The environment variables that hold the keys of models and servers, of any agent.
    pub key_variables: Vec<String>,
    /// False while a stored episode is shrunk, which may be a stranger's.
    pub may_run: bool,
    /// `None` if its calls to models, if it makes any, do not pass through Gauntlet.
    pub models: Option<Relay>,
}

pub struct Extensions {
    registry: Registry,
    builtins: Vec<Builtin>,
    pub(crate) custom: BTreeMap<String, MakeCustom>,
    pub(crate) make_program: MakeProgram,
    pub(crate) declarers: Declarers,
    interpreter: OnceLock<Arc<Interpreter>>,
}

impl Extensions {
    pub fn new(registry: Registry, make_program: MakeProgram, declarers: Declarers) -> Self {
        Self {
            registry,
            builtins: builtins::general(),
            custom: BTreeMap::new(),
            make_program,
            declarers,
            interpreter: OnceLock::new(),
        }
    }

    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    pub fn registry_mut(&mut self) -> &mut Registry {
        // It has a function for each tool.
        self.interpreter.take();
        &mut self.registry
    }

    pub fn builtins(&self) -> &[Builtin] {
        &self.builtins
    }

    pub fn builtin(&self, name: &str) -> Option<&Builtin> {
        self.builtins.iter().find(|builtin| builtin.name == name)
    }

    pub fn add_builtin(&mut self, builtin: Builtin) -> Result<(), Problem> {
        if self.builtin(builtin.name).is_some() {
            return Err(Problem::new(format!("there is already a builtin named `{}`", builtin.name)));
        }
        self.builtins.push(builtin);
        Ok(())
    }

    /// It takes the place of any builtin of that name.
    pub fn add_custom_agent(&mut self, name: &str, make: MakeCustom) {
        self.custom.insert(name.to_owned(), make);
    }

    pub fn has_custom_agent(&self, name: &str) -> bool {
        self.custom.contains_key(name)
    }

    /// With a function for each tool, the `declared` ones too.
    pub(crate) fn interpreter(&self, declared: &[Tool]) -> Arc<Interpreter> {
        let make = || {
            let off_chain = families::all().into_iter().map(|(_, tool)| tool.name);
            let on_chain =
                self.registry.tools().filter(|tool| declared.iter().all(|own| own.name != tool.name));
            Arc::new(Interpreter::new(on_chain.chain(declared).cloned().collect(), off_chain.collect()))
        };
        if declared.is_empty() { self.interpreter.get_or_init(make).clone() } else { make() }
    }
}
