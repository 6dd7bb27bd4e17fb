//! A `command` agent: a program that is given endpoints, and runs while chain time stands still.

use std::process::ExitStatus;
use std::sync::Arc;

use gauntlet_agents::{Agent, Stop, Turn, secrets};
use gauntlet_chain::ChainError;
use gauntlet_episode::ProgramSpec;
use gauntlet_model::Problem;
use parking_lot::Mutex;

use crate::Node;
use crate::clock::ChainClock;
use crate::launch::{self, find_program};
use crate::running::Running;
use crate::state_folder::StateFolder;

/// Of a turn's output, this many lines at each end are kept.
const LINES_KEPT: usize = 100;

/// A process cannot be copied, so a clone starts the program afresh, with the state folder that the episode has saved.
pub struct Program {
    spec: Arc<ProgramSpec>,
    /// In a lock only so that the agent is `Sync`.
    home: Mutex<Option<Home>>,
}

/// What a program has from its first turn on.
struct Home {
    /// Between turns, only if it is long-lived. It is first so that it ends before its folders go.
    running: Option<Running>,
    node: Node,
    state_folder: StateFolder,
    clock: Option<ChainClock>,
}

impl Clone for Program {
    fn clone(&self) -> Self {
        Self { spec: self.spec.clone(), home: Mutex::default() }
    }
}

pub(crate) fn not_started(why: impl std::fmt::Display) -> ChainError {
    ChainError::Engine(format!("a program could not be started: {why}"))
}

impl Program {
    pub fn new(spec: ProgramSpec) -> Result<Self, Problem> {
        if spec.may_run {
            find_program(&spec)?;
        }
        Ok(Self { spec: Arc::new(spec), home: Mutex::default() })
    }
}

impl Home {
    fn new(spec: &ProgramSpec, turn: &mut Turn) -> Result<Self, Stop> {
        if !spec.may_run {
            return Err(not_started("a stored episode never runs one").into());
        }
        let clock = spec.has_chain_clock.then(ChainClock::new).transpose().map_err(not_started)?;
        Ok(Self { running: None, node: Node::default(), state_folder: StateFolder::restore(turn)?, clock })
    }

    fn start(&self, spec: &ProgramSpec, turn: &Turn) -> Result<Running, Stop> {
        Running::start(spec, |url| {
            let mut command = launch::command(spec, turn, url, self.state_folder.path())?;
            self.clock.iter().try_for_each(|clock| clock.give_to(&mut command)).map_err(not_started)?;
            Ok(command)
        })
    }
}

impl Agent for Program {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let spec = &*self.spec;
        let home = match self.home.get_mut() {
            Some(home) => home,
            none => none.insert(Home::new(spec, turn)?),
        };
        let now = turn.view().block().time;
        let may_be_asleep = spec.daemon.is_some() && home.running.is_some();
        home.clock.iter_mut().try_for_each(|clock| clock.set(now, may_be_asleep)).map_err(not_started)?;
        let mut running = match home.running.take() {
            Some(running) => running,
            None => home.start(spec, turn)?,
        };
        let ended = running.serve(turn, spec, &mut home.node, home.clock.as_mut());
        let output = secrets::redacted(&running.take_output(), &spec.key_variables);
        let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
        for (index, line) in lines.iter().enumerate() {
            match index {
                _ if index < LINES_KEPT || index + LINES_KEPT >= lines.len() => turn.say(line)?,
                LINES_KEPT => turn.say(&format!("({} lines left out)", lines.len() - 2 * LINES_KEPT))?,
                _ => {}
            }
        }
        match ended? {
            None => home.running = Some(running),
            Some(status) if status.success() => drop(running),
            Some(status) => return Err(crash(spec, status, &lines)),
        }
        home.node.end_turn(turn)?;
        turn.save_program_state(0, home.state_folder.changes());
        Ok(())
    }
}

fn crash(spec: &ProgramSpec, status: ExitStatus, lines: &[&str]) -> Stop {
    let telling =
        lines.iter().rfind(|line| line.contains("Error") && !line.starts_with(' ')).or(lines.last());
    let said = telling.map(|line| format!(": {}", line.chars().take(300).collect::<String>()));
    Stop::Crashed(format!("`{}` ended with {status}{}", spec.command.join(" "), said.unwrap_or_default()))
}
