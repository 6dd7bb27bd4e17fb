//! `gauntlet serve`.

use std::time::Duration;

use clap::Args;
use gauntlet_grimoire::{GrimoireError, Writer};
use gauntlet_model::CompleteRecord;
use gauntlet_model::json::entries;
use gauntlet_model::text::{printable, printable_json};
use serde_json::{Value, json};

use super::models::ModelFlags;
use super::progress::Progress;
use super::run::EngineFlag;
use super::select::{Selection, exported_fork_url};
use super::stored::{step_at, warn_of_changed_files};
use super::{Db, Exit, Strict, command_line, print};
use crate::live::draft::Draft;
use crate::live::registry::Waiting;
use crate::live::{Pace, Session, on_interrupt, registry};
use crate::{Batch, Error, Gauntlet, Options, Past, Reader, RunOptions};

/// Hold one episode open as a testnet, with RPC and MCP endpoints for each agent. It is stored when it ends
#[derive(Args)]
pub(super) struct Serve {
    /// Take a step by itself in so much real time, and end with the scenario
    #[arg(long, value_name = "DURATION", value_parser = gauntlet_model::real_time)]
    tick: Option<Duration>,
    /// Print the endpoints as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    start: Start,
}

/// What a session is of.
#[derive(Args)]
pub(super) struct Start {
    /// Go on from a stored episode
    #[arg(long, value_name = "EPISODE", conflicts_with_all = ["targets", "seeds", "block", "state"])]
    episode: Option<String>,
    /// The step of that episode to open at [default: its last]
    #[arg(long, value_name = "STEP|TIME", requires = "episode")]
    at: Option<String>,
    /// Neither judge nor store it, which makes its steps much quicker
    #[arg(long)]
    no_store: bool,
    #[command(flatten)]
    engine: EngineFlag,
    #[command(flatten)]
    strict: Strict,
    #[command(flatten)]
    db: Db,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    models: ModelFlags,
}

impl Serve {
    pub fn run(self) -> Exit {
        let session = self.start.open()?;
        let (served, keys) = (session.served(), session.private_keys());
        let _listed = registry::claim(served.clone())?;
        let mut all = json!(served);
        let mut text =
            format!("Session {}: {}\n  admin_url    {}\n", served.session, served.scenario, served.admin_url);
        for (agent, key) in all["agents"].as_array_mut().into_iter().flatten().zip(keys) {
            agent["bundler_url"] = agent["rpc_url"].clone();
            agent["ws_url"] = agent["rpc_url"].as_str().map(|url| url.replacen("http", "ws", 1)).into();
            (agent["mcp_url"], agent["private_key"]) =
                (format!("{}/mcp", agent["rpc_url"].as_str().unwrap_or_default()).into(), key.into());
            let lines = entries(agent).filter_map(|(key, value)| Some((key, value.as_str()?)));
            text.extend(lines.map(|(key, value)| {
                if key == "name" { format!("\nAgent {value}\n") } else { format!("  {key:<11}  {value}\n") }
            }));
        }
        print(&if self.json { printable_json(&format!("{all}\n")) } else { printable(&text) })?;
        let stored = if self.start.no_store { "" } else { " and stores it" };
        eprintln!("\n`gauntlet sessions advance` moves time. Ctrl-C ends the session{stored}.");
        self.start.hold(session, self.tick.map_or(Pace::Owner, Pace::Tick))
    }
}

impl Start {
    pub fn is_given(&self) -> bool {
        self.episode.is_some() || !self.selection.targets.is_empty()
    }

    /// From here on, Ctrl-C ends the session in good order.
    pub fn open(&self) -> Result<Session, Error> {
        let world = &self.selection.overrides.world;
        let options = world.network.options();
        let fork_url = world.fork_url.clone().or_else(exported_fork_url);
        let mut gauntlet =
            Gauntlet::new(Options { fork_url, outside: self.models.options(options.offline), ..options })?;
        let (batch, engine) = if let Some(name) = &self.episode {
            let (past, record) = Past::load(&Reader::open(&self.db.path)?, name)?;
            warn_of_changed_files(&record.history);
            let step = self
                .at
                .as_ref()
                .map(|at| step_at(at, &past, &record.history, past.step_count() + 1))
                .transpose()?;
            let engine = self.engine.open(&[past.world()])?;
            let step = step.unwrap_or(past.step_count().saturating_sub(1));
            (gauntlet.live_branch(&past, step, &self.selection.overrides.settings, &engine)?, engine)
        } else {
            let batch = gauntlet.prepare(&self.selection.documents()?)?;
            if batch.entries.len() > 1 {
                return Err(Error::BadInput(format!(
                    "a session is of one variant of one scenario, and this is {}; name one, and settle any sweep with --set",
                    batch.entries.len()
                )));
            }
            let engine = self.engine.open(&batch.worlds())?;
            (batch, engine)
        };
        // A wrong --db must be found now, and not when there is something to lose.
        match (!self.no_store).then(|| Writer::open(&self.db.path)) {
            None | Some(Ok(_) | Err(GrimoireError::Locked { .. })) => {}
            Some(Err(error)) => return Err(error.into()),
        }
        let session = Session::open(gauntlet, batch, &engine)?;
        let owner = session.client(None);
        on_interrupt(move || drop(tokio::spawn(async move { owner.ask("end", Value::Null).await })))?;
        Ok(session)
    }

    /// Runs the session, and stores it. Nothing goes to stdout.
    pub fn hold(&self, session: Session, pace: Pace) -> Exit {
        let session_id = session.served().session;
        let mut draft = Draft::new(&session_id, &self.db.path, command_line(), !self.no_store)?;
        let (record, batch, ending) = session.run(pace, &mut draft);
        let (exit, told) = if self.no_store {
            record.error.iter().for_each(|error| eprintln!("error: {}", printable(error)));
            (if record.error.is_some() { record.status.exit_code() } else { 0 }, json!({}))
        } else {
            self.store(&session_id, record, batch)?
        };
        drop(draft);
        if let Some(request) = ending {
            request.answer(Ok(told));
        }
        // For the last answers to go out.
        std::thread::sleep(Duration::from_millis(200));
        Ok(exit)
    }

    /// Gives the exit code, and what whoever ended the session is told.
    fn store(&self, session_id: &str, record: CompleteRecord, batch: Batch) -> Result<(u8, Value), Error> {
        // The grimoire is not held while a session lasts, so a run may have it now.
        let mut waiting = None;
        while let Err(locked @ GrimoireError::Locked { .. }) = Writer::open(&self.db.path) {
            if waiting.is_none() {
                let news = Waiting {
                    session: session_id.to_owned(),
                    why: format!("Waiting to store the session: {locked}"),
                };
                eprintln!("{}", printable(&news.why));
                // Without the entry, only the command that ended the session is left untold.
                waiting = Some(registry::claim(news));
            }
        }
        let options =
            RunOptions { db: self.db.path.clone(), command: command_line(), ..RunOptions::default() };
        let mut progress = Progress::new(1);
        let verdict = batch.keep(record, &options, &mut progress)?;
        let exit = verdict.exit_code(self.strict.is_set);
        let id = progress.first_id.take().unwrap_or_default();
        progress.finish(false, &options.db);
        eprintln!("\n{verdict}Stored as episode {id} in {}", options.db.display());
        Ok((exit, json!({ "episode_id": id, "passed": exit == 0, "caveats": verdict.caveats })))
    }
}
