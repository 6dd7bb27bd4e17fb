//! All that a program brings to its scenarios: protocols, builtins, and agents of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use gauntlet_agents::builtins::Builtin;
use gauntlet_agents::{Agent, Interpreter, builtins, families};
use gauntlet_chain::Signer;
use gauntlet_gate::Registry;
use gauntlet_model::Problem;
use serde_json::Value;

/// Makes an agent of the embedding program's own from its `params`.
type MakeCustom = fn(&Value) -> Result<Box<dyn Agent>, Problem>;

/// Makes a `command` agent. That takes a node to connect to, which is in a later crate.
type MakeProgram = fn(ProgramSpec) -> Result<Box<dyn Agent>, Problem>;

/// What a `command` agent is started with.
#[non_exhaustive]
pub struct ProgramSpec {
    pub command: Vec<String>,
    pub params: Value,
    pub folder: PathBuf,
    pub signer: Signer,
    /// False while a stored episode is shrunk, which may be a stranger's.
    pub may_run: bool,
}

pub struct Extensions {
    registry: Registry,
    builtins: Vec<Builtin>,
    pub(crate) custom: BTreeMap<String, MakeCustom>,
    pub(crate) make_program: MakeProgram,
    interpreter: OnceLock<Interpreter>,
}

impl Extensions {
    pub fn new(registry: Registry, make_program: MakeProgram) -> Self {
        Self {
            registry,
            builtins: builtins::general(),
            custom: BTreeMap::new(),
            make_program,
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

    pub(crate) fn interpreter(&self) -> &Interpreter {
        self.interpreter.get_or_init(|| {
            let off_chain = families::all().into_iter().map(|(_, tool)| tool.name);
            Interpreter::new(self.registry.tools().cloned().collect(), off_chain.collect())
        })
    }
}
