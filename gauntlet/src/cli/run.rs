//! `gauntlet run`.

use super::models::ModelFlags;
use crate::Options;
use gauntlet_scenarios::Kind;
use std::time::Duration;

use clap::Args;
use gauntlet_chain::Head;
use gauntlet_model::text::{count, printable};

use super::progress::Progress;
use super::select::Selection;
use super::{Db, Exit, command_line, print, print_json};
use crate::{Batch, Engine, Error, Gauntlet, RunOptions, Summary};

/// Run scenarios, and store every episode in the grimoire
#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    swarm: SwarmFlags,
    /// Only scenarios that judge what a model does
    #[arg(long, conflicts_with = "symbolic_only")]
    eval_only: bool,
    /// Only scenarios that test machinery
    #[arg(long)]
    symbolic_only: bool,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    models: ModelFlags,
}

#[derive(Args)]
pub(super) struct SwarmFlags {
    /// How many episodes run at a time [default: one for each core]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    workers: Option<usize>,
    /// One at a time: the same as -j 1
    #[arg(short = 's', long, conflicts_with = "workers")]
    sequential: bool,
    /// Real time allowed for each episode
    #[arg(long, value_name = "DURATION", default_value = "300s", value_parser = super::real_time)]
    timeout: Duration,
    #[command(flatten)]
    pub engine: EngineFlag,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub db: Db,
}

#[derive(Args)]
pub(super) struct EngineFlag {
    /// What runs the transactions. Both give the same digest
    #[arg(long, default_value = "embedded", value_parser = ["embedded", "anvil"])]
    engine: String,
}

impl EngineFlag {
    /// The engine, with a warning for each world whose rules it lacks.
    pub fn open(&self, worlds: &[&Head]) -> Result<Engine, Error> {
        let engine = if self.engine == "anvil" { Engine::anvil()? } else { Engine::Embedded };
        if let Some(caveat) = worlds.iter().find_map(|head| engine.caveat(head)) {
            eprintln!("warning: {caveat}");
        }
        Ok(engine)
    }
}

impl SwarmFlags {
    /// Runs a batch with a progress bar. Also gives the id of the first episode to be stored.
    pub fn run(&self, batch: Batch) -> Result<(Summary, String), Error> {
        let options = RunOptions {
            db: self.db.path.clone(),
            workers: if self.sequential { Some(1) } else { self.workers },
            timeout: self.timeout,
            engine: self.engine.open(&batch.worlds())?,
            command: command_line(),
        };
        let mut worlds: Vec<_> = batch.worlds().iter().map(ToString::to_string).collect();
        // The replica is one world to its user, with Morpho or without.
        worlds.dedup();
        let worlds = match worlds.as_slice() {
            [world] => printable(world),
            worlds => count(worlds.len(), "world"),
        };
        eprintln!("Running {} on {worlds}", count(batch.episode_count(), "episode"));
        let mut progress = Progress::new(batch.episode_count());
        let summary = batch.run(&options, &mut progress);
        let first_id = progress.first_id.take().unwrap_or_default();
        progress.finish(summary.is_ok(), &options.db);
        Ok((summary?, first_id))
    }
}

impl Run {
    pub fn run(self) -> Exit {
        let (mut documents, skipped) = (
            Vec::new(),
            self.eval_only.then_some(Kind::Symbolic).or(self.symbolic_only.then_some(Kind::Eval)),
        );
        for document in self.selection.documents()? {
            documents.extend((Some(document.kind()?) != skipped).then_some(document));
        }
        if documents.is_empty() {
            eprintln!("warning: no scenario is of that kind, so nothing was run");
            return if self.swarm.json { print_json(&Summary::default()).map(|()| 0) } else { Ok(0) };
        }
        let options = self.selection.world.network.options();
        let batch = Gauntlet::new(Options { outside: self.models.options(options.offline), ..options })?
            .prepare(&documents)?;
        let (summary, _) = self.swarm.run(batch)?;
        if self.swarm.json { print_json(&summary) } else { print(&summary.to_string()) }?;
        Ok(summary.exit_code())
    }
}
