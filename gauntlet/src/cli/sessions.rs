//! `gauntlet sessions`, and finding the session and agent that a command means.

use std::time::Duration;

use clap::{Args, Subcommand};
use gauntlet_model::Problem;
use gauntlet_model::text::printable;
use gauntlet_node::Client;
use gauntlet_reports::grid::grid;
use serde_json::{Value, json};

use super::{Exit, print, print_json};
use crate::Error;
use crate::live::mount::Mounted;
use crate::live::registry::{self, Endpoint, Served, Waiting};

/// List live sessions, move their time, or end them. Dead ones are cleared
#[derive(Args)]
pub(super) struct Sessions {
    #[command(subcommand)]
    action: Option<Action>,
    /// The start of its id [default: the only one]
    #[arg(long, value_name = "ID", global = true)]
    session: Option<String>,
    /// List them as JSON, with their endpoints
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// Each live session (the default)
    List,
    /// Its step, block and time
    Status,
    /// Take so many steps, or as many as last a time such as 6h
    Advance {
        #[arg(default_value = "1", value_name = "STEPS|TIME")]
        steps: String,
    },
    /// Take one step that lasts this long, such as 30d
    Warp { length: String },
    /// Save this moment, and print its number
    Checkpoint,
    /// Go back to a checkpoint [default: the last]
    Rewind { checkpoint: Option<usize> },
    /// Free a checkpoint's memory [default: the last's]
    Forget { checkpoint: Option<usize> },
    /// Drop all that has happened, and begin again [default: on the same seed]
    Restart { seed: Option<u64> },
    /// End it, and store it as an episode
    End { id: Option<String> },
}

impl Sessions {
    pub fn run(self) -> Exit {
        let (method, param, id) = match self.action.unwrap_or(Action::List) {
            Action::List => return list(self.json),
            Action::Status => ("status", Value::Null, None),
            Action::Advance { steps } => {
                ("advance", steps.parse::<u64>().map_or(json!(steps), Value::from), None)
            }
            Action::Warp { length } => ("warp", json!(length), None),
            Action::Checkpoint => ("checkpoint", Value::Null, None),
            Action::Rewind { checkpoint } => ("rewind", json!(checkpoint), None),
            Action::Forget { checkpoint } => ("forget", json!(checkpoint), None),
            Action::Restart { seed } => ("restart", json!(seed), None),
            Action::End { id } => ("end", Value::Null, id),
        };
        let served = session(id.or(self.session).as_deref())?;
        let owner = Client::to(&served.admin_url)?;
        if method == "end" {
            std::thread::spawn(move || tell_of_wait(&served.session));
        }
        print_json(&owner.get::<Value>(method, json!([param]))?).map(|()| 0)
    }
}

/// Says why, if the session turns out to be kept from its grimoire.
fn tell_of_wait(session: &str) {
    loop {
        let waiting = registry::alive::<Waiting>().unwrap_or_default();
        if let Some(entry) = waiting.iter().find(|entry| entry.about.session == session) {
            return eprintln!("{}", printable(&entry.about.why));
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

fn list(as_json: bool) -> Exit {
    registry::alive::<Mounted>()?;
    let sessions = registry::alive::<Served>()?;
    let rows = sessions.iter().map(|entry| {
        let agents: Vec<_> = entry.about.agents.iter().map(|agent| agent.name.as_str()).collect();
        vec![
            entry.about.session.clone(),
            entry.about.scenario.clone(),
            agents.join(", "),
            entry.pid.to_string(),
            entry.started_at.clone(),
        ]
    });
    match sessions.is_empty() {
        _ if as_json => print_json(&sessions),
        true => print("No session is live.\n"),
        false => print(&grid(&["session", "scenario", "agents", "pid", "started"], rows, |_| false)),
    }
    .map(|()| 0)
}

fn session(id: Option<&str>) -> Result<Served, Error> {
    let mut sessions: Vec<_> = registry::alive::<Served>()?.into_iter().map(|entry| entry.about).collect();
    sessions.retain(|served| served.session.starts_with(id.unwrap_or_default()));
    let ids: Vec<_> = sessions.iter().map(|served| served.session.as_str()).collect();
    match (ids.len(), id) {
        (1, _) => Ok(sessions.remove(0)),
        (0, None) => {
            Err(Error::BadInput("no session is live; `gauntlet serve SCENARIO` starts one".to_owned()))
        }
        (0, Some(id)) => Err(Error::BadInput(format!(
            "no live session's id starts with `{id}`; `gauntlet sessions` lists them"
        ))),
        _ => Err(Error::BadInput(format!(
            "several sessions are live; choose with --session: {}",
            ids.join(", ")
        ))),
    }
}

/// Whose wallet a command is about.
#[derive(Args)]
pub(super) struct Whose {
    /// The start of a live session's id [default: the only one]
    #[arg(long, value_name = "ID")]
    pub session: Option<String>,
    /// An agent's name or address
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
}

impl Whose {
    /// All of the session's, unless one is named.
    pub fn agents(&self) -> Result<Vec<Endpoint>, Error> {
        let agents = session(self.session.as_deref())?.agents;
        if self.agent.is_some() { Ok(vec![agents[self.place_among(&agents)?].clone()]) } else { Ok(agents) }
    }

    pub fn place_among(&self, agents: &[Endpoint]) -> Result<usize, Error> {
        let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
        match &self.agent {
            None if agents.len() == 1 => Ok(0),
            None => Err(Error::BadInput(format!("choose an agent with --agent: {}", names.join(", ")))),
            Some(name) => {
                let found = agents.iter().position(|agent| {
                    [&agent.name, &agent.address].iter().any(|known| known.eq_ignore_ascii_case(name))
                });
                Ok(found.ok_or_else(|| Problem::unknown("agent", name, names))?)
            }
        }
    }

    /// A `command` agent's program is told its own in GAUNTLET_URL.
    pub fn client(&self) -> Result<Client, Error> {
        let url = match std::env::var("GAUNTLET_URL") {
            Ok(url) if !url.is_empty() && self.session.is_none() && self.agent.is_none() => url,
            _ => {
                let agents = self.agents()?;
                agents[self.place_among(&agents)?].rpc_url.clone()
            }
        };
        Ok(Client::to(&url)?)
    }
}
