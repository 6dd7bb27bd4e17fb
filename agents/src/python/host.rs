//! The interpreter that has imported what a strategy needs, and makes a copy of itself for each episode.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Weak};
use std::time::Duration;

use gauntlet_chain::ChainError;
use gauntlet_model::Problem;
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::PythonSpec;
use super::line::Line;
use crate::{Process, Stop, Turn, secrets};

/// The package's must be the same, since what they say to each other is their own affair.
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The current folder is taken off the path, so that no file there stands in for a module of the package's.
const BOOT: &str =
    "import sys; sys.path[:] = filter(None, sys.path); from gauntlet._host import main; main()";
const INSTALL: &str = "-m pip install ./python` in Gauntlet's checkout or archive, or give pip Gauntlet's wheel. \
    To use another Python, activate its environment or name it in GAUNTLET_PYTHON";
/// Episodes already use every core, and sums over threads do not repeat to the last digit. Nor does the order of a set.
const DEFAULTS: [(&str, &str); 5] = [
    ("OMP_NUM_THREADS", "1"),
    ("OPENBLAS_NUM_THREADS", "1"),
    ("MKL_NUM_THREADS", "1"),
    ("VECLIB_MAXIMUM_THREADS", "1"),
    ("PYTHONHASHSEED", "0"),
];
/// For what runs none of the strategy's code.
const PATIENCE: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// Each that a stage still has. Variants, branches and a search's trials share one.
static HOSTS: Mutex<Vec<Weak<Host>>> = Mutex::new(Vec::new());

pub(super) struct Host {
    pub spec: PythonSpec,
    control: Mutex<Control>,
    /// Each copy's line comes in here.
    listener: UnixListener,
    _folder: TempDir,
}

struct Control {
    line: Line,
    process: Process,
    imports: Imports,
}

enum Imports {
    NotBegun,
    Begun,
    Done,
    /// With the last that it printed.
    Died(String),
}

#[derive(Deserialize)]
struct Greeting {
    version: String,
    /// Why the strategy does not compile.
    mistake: Option<String>,
}

/// The one that is named, or else that of the active environment.
fn interpreter() -> PathBuf {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let of_environment = || set("VIRTUAL_ENV").map(|folder| Path::new(&folder).join("bin/python").into());
    let chosen =
        PathBuf::from(set("GAUNTLET_PYTHON").or_else(of_environment).unwrap_or(OsString::from("python3")));
    // It is started in the scenario's folder. A bare name is looked for on PATH.
    if chosen.components().count() > 1 { std::path::absolute(&chosen).unwrap_or(chosen) } else { chosen }
}

fn lost(error: io::Error) -> ChainError {
    ChainError::Engine(format!("Python was lost: {error}"))
}

impl Host {
    pub fn of(spec: PythonSpec) -> Result<Arc<Self>, Problem> {
        let mut hosts = HOSTS.lock();
        hosts.retain(|host| host.strong_count() > 0);
        if let Some(host) = hosts.iter().filter_map(Weak::upgrade).find(|host| host.spec == spec) {
            return Ok(host);
        }
        let python = interpreter();
        let name = python.display();
        let host = Self::start(spec, &python).map_err(|error| {
            Problem::new(format!("`{name}` could not be started: {error}")).help(
                "install Python 3.11 or later, and activate its environment or name it in GAUNTLET_PYTHON",
            )
        })?;
        let install = format!("run `{name} {INSTALL}");
        let greeting = host.control.lock().greet(&json!([host.spec, host.socket()]));
        match greeting {
            Err(said) => {
                Err(Problem::new(format!("`{name}` lacks the package `gauntlet`, or cannot run it: {said}"))
                    .help(install))
            }
            Ok(Greeting { version, .. }) if version != VERSION => Err(Problem::new(format!(
                "`{name}` has the package `gauntlet` at {version}, and this is {VERSION}"
            ))
            .help(install)),
            Ok(Greeting { mistake: Some(mistake), .. }) => Err(Problem::new(mistake)),
            Ok(_) => {
                let host = Arc::new(host);
                hosts.push(Arc::downgrade(&host));
                Ok(host)
            }
        }
    }

    fn start(spec: PythonSpec, python: &Path) -> io::Result<Self> {
        let folder = tempfile::tempdir()?;
        let listener = UnixListener::bind(folder.path().join("copies"))?;
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(python);
        command.args(["-c", BOOT]);
        command.envs(DEFAULTS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
        secrets::withhold_from(&mut command);
        // An episode's source outlasts the folder that it was in.
        if spec.folder.is_dir() {
            command.current_dir(&spec.folder);
        }
        let process = Process::start(&mut command, OwnedFd::from(theirs).into())?;
        let control = Control { line: Line::new(ours)?, process, imports: Imports::NotBegun };
        Ok(Self { spec, control: Mutex::new(control), listener, _folder: folder })
    }

    fn socket(&self) -> Option<PathBuf> {
        self.listener.local_addr().ok()?.as_pathname().map(Path::to_owned)
    }

    /// What to call the strategy in messages.
    pub fn file(&self) -> &str {
        self.spec.files.first().map_or("", |(name, _)| name)
    }

    /// The line to a new copy, and its process id.
    pub fn copy(&self, turn: &mut Turn) -> Result<(Line, u32), Stop> {
        while !self.has_imported()? {
            turn.check_in().inspect_err(|_| turn.note_awaited(format!("the imports of {}", self.file())))?;
        }
        let mut control = self.control.lock();
        let id = control.ask(&json!("copy")).map_err(lost)?;
        // It has connected already.
        let line = self.listener.accept().and_then(|(stream, _)| Line::new(stream)).map_err(lost)?;
        Ok((line, id))
    }

    /// Has the imports begun, and waits a moment for them. They are the strategy's code, and may never end.
    fn has_imported(&self) -> Result<bool, Stop> {
        let control = &mut *self.control.lock();
        if let Imports::NotBegun = control.imports {
            control.line.send(&"import").map_err(lost)?;
            control.imports = Imports::Begun;
        }
        if let Imports::Begun = control.imports {
            match control.line.poll::<IgnoredAny>() {
                Ok(None) => {}
                Ok(Some(_)) => control.imports = Imports::Done,
                Err(error) => control.imports = Imports::Died(control.last_words(&error)),
            }
        }
        match &control.imports {
            Imports::Died(said) => {
                let said = secrets::redacted(said, &self.spec.key_variables);
                Err(Stop::Crashed(format!("{}: Python ended during its imports: {said}", self.file())))
            }
            imports => Ok(matches!(imports, Imports::Done)),
        }
    }

    /// Ends a copy, and says how it ended.
    pub fn end(&self, id: u32) -> Result<String, ChainError> {
        self.control.lock().ask(&json!({ "end": id })).map_err(lost)
    }
}

impl Control {
    fn ask<T: DeserializeOwned>(&mut self, order: &Value) -> io::Result<T> {
        self.line.send(order)?;
        self.line.receive_within(PATIENCE)
    }

    fn greet(&mut self, order: &Value) -> Result<Greeting, String> {
        self.ask(order).map_err(|error| self.last_words(&error))
    }

    fn last_words(&mut self, error: &io::Error) -> String {
        let output = self.process.take_output(MAX_OUTPUT_BYTES);
        let last = output.lines().rfind(|line| !line.trim().is_empty());
        last.map_or_else(|| error.to_string(), |line| line.chars().take(300).collect())
    }
}
