//! A `command` agent: a program that is given endpoints, and runs while chain time stands still.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use gauntlet_agents::{Agent, Stop, Turn};
use gauntlet_chain::ChainError;
use gauntlet_episode::ProgramSpec;
use gauntlet_model::{Problem, redact_urls};
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::process::Process;
use crate::rpc::Failure;
use crate::{Request, Server, methods};

const POLL: Duration = Duration::from_millis(2);
/// For a long-lived program to tidy up in, once it is told that the episode is over.
const FAREWELL: Duration = Duration::from_secs(1);
/// No client gives up on a request sooner.
const NOTICEABLE_WAIT: Duration = Duration::from_millis(500);
const MAX_OUTPUT_BYTES: u64 = 64 << 20;
/// Of a turn's output, this many lines at each end are kept.
const LINES_KEPT: usize = 100;

/// A clone starts afresh: neither a process nor its folder can be copied.
pub struct Program {
    spec: Arc<ProgramSpec>,
    state_folder: Option<TempDir>,
    /// In a lock only so that the agent is `Sync`.
    running: Mutex<Option<Running>>,
}

struct Running {
    process: Process,
    inbox: mpsc::Receiver<Request>,
    /// The `end_turn` that it is waiting on.
    parked: Option<Request>,
    _server: Server,
}

impl Clone for Program {
    fn clone(&self) -> Self {
        Self { spec: self.spec.clone(), state_folder: None, running: Mutex::default() }
    }
}

/// The user's own, and then Gauntlet's folder, for `gauntlet exec`.
fn search_path() -> Vec<PathBuf> {
    let own = std::env::current_exe().ok().and_then(|binary| binary.parent().map(Path::to_owned));
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).chain(own).collect()
}

fn find_program(spec: &ProgramSpec) -> Result<PathBuf, Problem> {
    let name = &spec.command[0];
    let folders = if name.contains('/') { vec![PathBuf::new()] } else { search_path() };
    let found =
        folders.into_iter().map(|folder| spec.folder.join(folder).join(name)).find(|path| path.is_file());
    let help = "give a name on PATH, or a path from the scenario's folder such as ./bot, \
                and each argument as an entry of its own";
    found.ok_or_else(|| Problem::new(format!("there is no program `{name}`")).help(help))
}

impl Program {
    pub fn new(spec: ProgramSpec) -> Result<Self, Problem> {
        if spec.may_run {
            find_program(&spec)?;
        }
        Ok(Self { spec: Arc::new(spec), state_folder: None, running: Mutex::default() })
    }

    fn start(&mut self, turn: &mut Turn) -> Result<Running, Stop> {
        let spec = &*self.spec;
        let failed = |error: &dyn std::fmt::Display| {
            ChainError::Engine(format!("a program could not be started: {error}"))
        };
        if !spec.may_run {
            return Err(failed(&"a stored episode never runs one").into());
        }
        let state_folder = match self.state_folder.take() {
            Some(folder) => folder,
            None => tempfile::tempdir().map_err(|error| failed(&error))?,
        };
        let (sender, inbox) = mpsc::channel();
        let server = Server::open(1, &sender)?;
        let mut command = Command::new(find_program(spec)?);
        let url = &server.urls[0];
        command.args(&spec.command[1..]).current_dir(&spec.folder);
        // Neither the user's real key nor their provider is for the program.
        command.env_remove("PRIVATE_KEY").env_remove("GAUNTLET_FORK_URL");
        command.envs(spec.signer.private_key().map(|key| ("PRIVATE_KEY", key.to_string())));
        command
            .envs(["RPC_URL", "ETH_RPC_URL", "GAUNTLET_URL"].map(|name| (name, url)))
            .env("GAUNTLET_MCP_URL", format!("{url}/mcp"));
        command.env("AGENT_ADDRESS", turn.address().to_string()).env("AGENT_NAME", turn.name());
        command.env("GAUNTLET_STEP", turn.step().to_string()).env("GAUNTLET_PARAMS", spec.params.to_string());
        command.env("GAUNTLET_STATE_DIR", self.state_folder.insert(state_folder).path());
        command
            .envs(std::env::join_paths(search_path()).map(|path| ("PATH", path)))
            .env("PYTHONUNBUFFERED", "1");
        let process = Process::start(&mut command)
            .map_err(|error| Stop::Crashed(format!("`{}` could not be started: {error}", spec.command[0])))?;
        Ok(Running { process, inbox, parked: None, _server: server })
    }
}

impl Agent for Program {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let mut running = match self.running.get_mut().take() {
            Some(running) => running,
            None => self.start(turn)?,
        };
        let ended = running.serve(turn);
        // A stack trace's `file://` paths hold no key.
        let output = redact_urls(&running.process.take_output(MAX_OUTPUT_BYTES).replace("file://", ""));
        let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
        for (index, line) in lines.iter().enumerate() {
            match index {
                _ if index < LINES_KEPT || index + LINES_KEPT >= lines.len() => turn.say(line)?,
                LINES_KEPT => turn.say(&format!("({} lines left out)", lines.len() - 2 * LINES_KEPT))?,
                _ => {}
            }
        }
        match ended? {
            None => *self.running.get_mut() = Some(running),
            Some(status) if status.success() => {}
            Some(status) => {
                let telling = lines
                    .iter()
                    .rfind(|line| line.contains("Error") && !line.starts_with(' '))
                    .or(lines.last());
                let said = telling
                    .map(|line| format!(": {}", line.chars().take(300).collect::<String>()))
                    .unwrap_or_default();
                return Err(Stop::Crashed(format!(
                    "`{}` ended with {status}{said}",
                    self.spec.command.join(" ")
                )));
            }
        }
        Ok(())
    }
}

impl Running {
    /// Answers the program until it ends its turn, or exits, which gives a status.
    fn serve(&mut self, turn: &mut Turn) -> Result<Option<ExitStatus>, Stop> {
        if let Some(request) = self.parked.take() {
            request.resume(Some(turn.step()));
        }
        loop {
            turn.check_in()?;
            let Ok(request) = self.inbox.recv_timeout(POLL) else {
                if self.process.bytes_printed() > MAX_OUTPUT_BYTES {
                    return Err(Stop::Crashed(format!(
                        "it printed more than the limit of {} MiB",
                        MAX_OUTPUT_BYTES >> 20
                    )));
                }
                match self
                    .process
                    .exit_status()
                    .map_err(|error| ChainError::Engine(format!("a program was lost: {error}")))?
                {
                    None => continue,
                    status => return Ok(status),
                }
            };
            if request.ends_turn() {
                self.parked = Some(request);
                return Ok(None);
            }
            let waited_before = turn.view().time_waited();
            let answer = methods::answer(turn, &request);
            let waited = turn.view().time_waited().saturating_sub(waited_before);
            // Whatever the program makes of that, it is not what it would have done on Base.
            if waited > NOTICEABLE_WAIT && request.reply.is_closed() {
                let why = format!(
                    "a program gave up on its request `{}`, which waited {} s for the RPC provider; \
                     what was fetched is cached, so run it again",
                    request.method,
                    waited.as_secs()
                );
                return Err(ChainError::Upstream(why).into());
            }
            match answer {
                Ok(result) => request.answer(Ok(result)),
                Err(Failure::Told(error)) => request.answer(Err(error)),
                Err(Failure::Stopped(stop)) => return Err(stop),
            }
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Some(request) = self.parked.take() else { return };
        request.resume(None);
        let since = Instant::now();
        while since.elapsed() < FAREWELL && matches!(self.process.exit_status(), Ok(None)) {
            drop(self.inbox.recv_timeout(POLL));
        }
    }
}
