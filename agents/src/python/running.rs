//! One episode's copy of the interpreter, and answering it for a turn.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use gauntlet_model::record::FILE_EVENT;
use gauntlet_model::{CaveatKind, stream};
use rand::RngCore;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::FileRead;
use super::host::Host;
use super::line::Line;
use crate::{Stop, Turn, reads, secrets, signature};

/// For it to close its files in.
const FAREWELL: Duration = Duration::from_secs(1);
const TIME_TO_SAVE: Duration = Duration::from_secs(120);
const MAX_READ_AHEAD: usize = 32;

pub(super) struct Running {
    host: Arc<Host>,
    line: Line,
    /// `None` once it has been ended.
    process_id: Option<u32>,
    params: Arc<Value>,
    seed: u64,
    /// Asking takes longer than most answers do. So each turn opens with the reads that it has made before, by name and
    /// token, and the newest price of each token whose past it has asked for.
    read_ahead: Vec<(String, String)>,
    followed: Vec<String>,
    is_in_turn: bool,
}

#[derive(Serialize)]
struct Opening<'a> {
    clock: [u64; 3],
    reads: Vec<(&'a str, &'a str, Value)>,
    prices: Vec<(&'a str, f64)>,
}

/// What it says. Those up to `Tools` are answered.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Said {
    Call(String, Value),
    Read(String, String),
    Draw((String,)),
    Prices(String, usize),
    Signature((String,)),
    Tools([(); 0]),
    Print(String),
    /// The number is text, since it may be infinite.
    Record(String, String),
    /// The variables of its modules that had changed before a checkpoint, and are now as they began.
    Forgot(Vec<String>),
    File(FileRead),
    Done,
    Crashed(String),
}

impl Running {
    /// `saved` is null at the start of an episode.
    pub fn start(host: &Arc<Host>, params: &Arc<Value>, saved: Value, turn: &mut Turn) -> Result<Self, Stop> {
        let (line, id) = host.copy(turn)?;
        let mut running = Self {
            host: host.clone(),
            line,
            process_id: Some(id),
            params: params.clone(),
            seed: turn.shared.seed,
            read_ahead: Vec::new(),
            followed: Vec::new(),
            is_in_turn: false,
        };
        let seed = stream(running.seed, &format!("python/{}", turn.name())).next_u64();
        let start = json!({ "params": params, "seed": seed, "saved": saved });
        running.line.send(&start).map_err(|error| running.died(&error))?;
        Ok(running)
    }

    pub fn is_of(&self, host: &Arc<Host>, params: &Arc<Value>, turn: &Turn) -> bool {
        Arc::ptr_eq(&self.host, host) && self.params == *params && self.seed == turn.shared.seed
    }

    /// Its `memory`, and all else that another copy needs to go on from here.
    pub fn save(&mut self) -> Result<Value, Stop> {
        let saved = self.line.send(&"save").and_then(|()| self.line.receive_within(TIME_TO_SAVE));
        saved.unwrap_or_else(|error| Err(error.to_string())).map_err(|why: String| {
            self.crash(&format!("{}: `memory` could not be saved in a checkpoint: {why}", self.host.file()))
        })
    }

    pub fn take_turn(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        self.is_in_turn = true;
        self.open_turn(turn)?;
        loop {
            turn.check_in()?;
            let Some(said) = self.line.poll().map_err(|error| self.died(&error))? else { continue };
            let answer = match said {
                Said::Call(tool, args) => turn.call(&tool, args).map(|reply| reply.to_json()),
                Said::Read(name, token) => reads::read(turn, &name, &token).inspect(|_| {
                    if self.read_ahead.len() < MAX_READ_AHEAD {
                        push_new(&mut self.read_ahead, (name, token));
                    }
                }),
                Said::Draw((name,)) => reads::read_among(reads::DRAWS.iter(), turn, &name, ""),
                Said::Prices(token, steps) => reads::prices(turn, &token, steps)
                    .inspect(|_| push_new(&mut self.followed, token))
                    .map(Value::from),
                Said::Signature((tool,)) => signature::of(turn, &tool).map_err(Stop::from),
                Said::Tools(_) => Ok(turn.tools().iter().map(|tool| json!({ "name": tool.name })).collect()),
                Said::Print(line) => {
                    turn.say(&secrets::redacted(&line, &self.host.spec.key_variables))?;
                    continue;
                }
                Said::Record(name, number) => {
                    turn.record(&name, number.parse().unwrap_or(f64::NAN))?;
                    continue;
                }
                Said::Forgot(variables) => {
                    let what = format!(
                        "had changed `{}` before this step, and a checkpoint has only `turn.memory`; keep its state there",
                        variables.join("`, `")
                    );
                    turn.note_caveat(CaveatKind::StateNotRestored, &what);
                    continue;
                }
                Said::File(file) => {
                    turn.note_event(FILE_EVENT, &file.detail())?;
                    continue;
                }
                Said::Done => break,
                Said::Crashed(why) => {
                    self.is_in_turn = false;
                    return Err(self.crash(&why));
                }
            };
            // It may catch a mistake of its own, but not the end of the episode.
            let answer = match answer {
                Err(Stop::Crashed(mistake)) if turn.check_in().is_ok() => Err(mistake),
                other => Ok(other?),
            };
            self.line.send(&answer).map_err(|error| self.died(&error))?;
        }
        self.is_in_turn = false;
        Ok(())
    }

    fn open_turn(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let clock = [turn.step(), turn.elapsed().0, turn.view().block().time];
        let mut opening = Opening { clock, reads: Vec::new(), prices: Vec::new() };
        for (name, token) in &self.read_ahead {
            // One that fails now is a mistake only if it is asked for.
            opening
                .reads
                .extend(reads::read(turn, name, token).ok().map(|answer| (&**name, &**token, answer)));
        }
        for token in &self.followed {
            opening.prices.extend(turn.past_prices(token)?.next().map(|price| (&**token, price.to_f64())));
        }
        self.line.send(&opening).map_err(|error| self.died(&error))
    }

    fn crash(&self, why: &str) -> Stop {
        Stop::Crashed(secrets::redacted(why, &self.host.spec.key_variables).chars().take(2_000).collect())
    }

    /// Why its line broke.
    fn died(&mut self, error: &io::Error) -> Stop {
        let file = self.host.file();
        match self.process_id.take().map(|id| self.host.end(id)).transpose() {
            Err(lost) => lost.into(),
            Ok(_) if error.kind() == io::ErrorKind::InvalidData => {
                self.crash(&format!("{file}: what it sent could not be read: {error}"))
            }
            Ok(ending) => self.crash(&format!("{file}: Python ended with {}", ending.unwrap_or_default())),
        }
    }
}

fn push_new<T: PartialEq>(items: &mut Vec<T>, item: T) {
    if !items.contains(&item) {
        items.push(item);
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.is_in_turn {
            self.line.hang_up(FAREWELL);
        }
        drop(self.process_id.map(|id| self.host.end(id)));
    }
}
