//! A program's process and its endpoint, and answering it for one turn.

use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use gauntlet_agents::{Process, Stop, Turn};
use gauntlet_chain::ChainError;
use gauntlet_episode::ProgramSpec;

use crate::clock::ChainClock;
use crate::{Node, Request, Server, models};

const POLL: Duration = Duration::from_millis(2);
/// For a long-lived program to tidy up in, once it is told that the episode is over.
const FAREWELL: Duration = Duration::from_secs(1);
/// No client gives up on a request sooner.
const NOTICEABLE_WAIT: Duration = Duration::from_millis(500);
const MAX_OUTPUT_BYTES: u64 = 64 << 20;

pub(crate) struct Running {
    process: Process,
    inbox: mpsc::Receiver<Request>,
    /// The `end_turn` that it is waiting on.
    parked: Option<Request>,
    /// Until its first turn has begun.
    is_new: bool,
    _server: Server,
}

fn lost(error: std::io::Error) -> ChainError {
    ChainError::Engine(format!("a program was lost: {error}"))
}

impl Running {
    /// `command` is given the URL of its endpoint.
    pub fn start(
        spec: &ProgramSpec,
        command: impl FnOnce(&str) -> Result<Command, Stop>,
    ) -> Result<Self, Stop> {
        let (sender, inbox) = mpsc::channel();
        let server = Server::open(1, &sender)?;
        let process = Process::start(&mut command(&server.urls[0])?, Stdio::null())
            .map_err(|error| Stop::Crashed(format!("`{}` could not be started: {error}", spec.command[0])))?;
        Ok(Self { process, inbox, parked: None, is_new: true, _server: server })
    }

    /// What it has printed since this was last asked.
    pub fn take_output(&mut self) -> String {
        self.process.take_output(MAX_OUTPUT_BYTES)
    }

    /// Answers the program until its turn is over, or it exits, which gives a status.
    pub fn serve(
        &mut self,
        turn: &mut Turn,
        spec: &ProgramSpec,
        node: &mut Node,
        clock: Option<&mut ChainClock>,
    ) -> Result<Option<ExitStatus>, Stop> {
        node.begin_turn(turn, spec.daemon, std::mem::take(&mut self.is_new))?;
        if let Some(request) = self.parked.take() {
            request.resume(Some(turn.step()));
        }
        let ended = self.answer_all(turn, spec, node, clock);
        if matches!(ended, Err(Stop::TimedOut)) {
            let awaited = node.awaited(turn, spec.daemon)?;
            turn.note_awaited(awaited);
        }
        ended
    }

    fn answer_all(
        &mut self,
        turn: &mut Turn,
        spec: &ProgramSpec,
        node: &mut Node,
        mut clock: Option<&mut ChainClock>,
    ) -> Result<Option<ExitStatus>, Stop> {
        loop {
            turn.check_in()?;
            match self.inbox.recv_timeout(POLL) {
                Ok(request) if request.ends_turn() => {
                    self.parked = Some(request);
                    return Ok(None);
                }
                // It gave up on this between turns, and so learns nothing from it.
                Ok(request) if request.reply.is_closed() && !request.may_write(turn.toolset()) => {}
                Ok(request)
                    if request.method == models::METHOD
                        && let Some(relay) = &spec.models =>
                {
                    models::answer(relay, turn, request)?;
                    node.attention.note_news();
                }
                Ok(request) => {
                    if spec.daemon.is_some() {
                        node.note_if_late(turn, &request);
                    }
                    if request.may_write(turn.toolset()) || !node.attention.has_read {
                        clock.iter_mut().try_for_each(|clock| clock.keep_standing()).map_err(lost)?;
                    }
                    answer(turn, node, request)?;
                }
                Err(_) => {
                    if let Some(status) = self.exit_status()? {
                        return Ok(Some(status));
                    }
                    node.wake(turn)?;
                }
            }
            if let Some(daemon) = spec.daemon
                && node.daemon_is_done(turn, daemon, || self.process.is_computing())?
            {
                return Ok(None);
            }
        }
    }

    fn exit_status(&mut self) -> Result<Option<ExitStatus>, Stop> {
        if self.process.bytes_printed() > MAX_OUTPUT_BYTES {
            return Err(Stop::Crashed(format!(
                "it printed more than the limit of {} MiB",
                MAX_OUTPUT_BYTES >> 20
            )));
        }
        Ok(self.process.exit_status().map_err(lost)?)
    }
}

fn answer(turn: &mut Turn, node: &mut Node, request: Request) -> Result<(), Stop> {
    let (method, waited_before) = (request.method.clone(), turn.view().time_waited());
    node.handle(turn, request)?;
    let waited = turn.view().time_waited().saturating_sub(waited_before);
    // Whatever the program makes of that, it is not what it would have done on Base.
    if waited > NOTICEABLE_WAIT && node.attention.hung_up {
        let why = format!(
            "a program gave up on its request `{method}`, which waited {} s for the RPC provider; \
             what was fetched is cached, so run it again",
            waited.as_secs()
        );
        return Err(ChainError::Upstream(why).into());
    }
    Ok(())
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
