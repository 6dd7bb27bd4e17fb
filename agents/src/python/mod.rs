//! Agents written in Python.
//!
//! One [`Host`] for each strategy imports what the strategy does, and then only makes copies of itself. Each episode has
//! a [`Running`] copy, so nothing that it does can reach another. The other end is `python/gauntlet/_host`.

mod files;
mod host;
mod line;
mod running;

use std::path::PathBuf;
use std::sync::Arc;

use gauntlet_chain::ChainError;
use gauntlet_model::Problem;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

pub use self::files::FileRead;
use self::host::Host;
use self::running::Running;
use crate::{Agent, Stop, Turn};

/// All that an interpreter is started with.
#[derive(Clone, PartialEq, Serialize)]
pub struct PythonSpec {
    /// Where it runs, and what the files' names are from.
    pub folder: PathBuf,
    /// The name and text of each: the strategy, and then the modules beside it that it imports.
    pub files: Vec<(String, String)>,
    /// The environment variables that hold the keys of models and servers.
    #[serde(skip)]
    pub key_variables: Vec<String>,
}

#[derive(Clone)]
pub struct Python {
    /// `None` if it may not run.
    host: Option<Arc<Host>>,
    params: Arc<Value>,
}

/// Where a strategy's `memory` is.
#[derive(Default)]
enum Whereabouts {
    #[default]
    Nowhere,
    /// As the package saved it, or why it could not.
    Saved(Arc<Result<Value, Stop>>),
    In(Running),
}

/// A process cannot be copied, so a clone has what the process saves.
#[derive(Default)]
struct PythonMemory(Mutex<Whereabouts>);

impl Clone for PythonMemory {
    fn clone(&self) -> Self {
        Self(Mutex::new(match &mut *self.0.lock() {
            Whereabouts::Nowhere => Whereabouts::Nowhere,
            Whereabouts::Saved(saved) => Whereabouts::Saved(saved.clone()),
            Whereabouts::In(running) => Whereabouts::Saved(Arc::new(running.save())),
        }))
    }
}

impl Python {
    /// Fails if there is no Python with the package, or the strategy does not compile. None of its code is run yet.
    pub fn new(spec: PythonSpec, params: &Value, may_run: bool) -> Result<Self, Problem> {
        Ok(Self { host: may_run.then(|| Host::of(spec)).transpose()?, params: Arc::new(params.clone()) })
    }
}

impl Agent for Python {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let never =
            || ChainError::Engine("a stored episode's Python is not run unless that is asked for".to_owned());
        let host = self.host.as_ref().ok_or_else(never)?;
        let start = |saved: Value, turn: &mut Turn| Running::start(host, &self.params, saved, turn);
        let mut running = match std::mem::take(turn.memory.slot::<PythonMemory>().0.get_mut()) {
            Whereabouts::Nowhere => start(Value::Null, turn)?,
            Whereabouts::Saved(saved) => start(Result::clone(&saved)?, turn)?,
            Whereabouts::In(running) if running.is_of(host, &self.params, turn) => running,
            // A branch has changed its source, its `params` or its future.
            Whereabouts::In(mut running) => start(running.save()?, turn)?,
        };
        running.take_turn(turn)?;
        *turn.memory.slot::<PythonMemory>().0.get_mut() = Whereabouts::In(running);
        Ok(())
    }
}
