//! `gauntlet run`.

use std::time::Duration;

use clap::Args;
use gauntlet_chain::Head;
use gauntlet_model::fanout::Cluster;
use gauntlet_model::text::{count, printable};
use gauntlet_scenarios::Kind;

use super::models::ModelFlags;
use super::progress::Progress;
use super::select::Selection;
use super::{Db, Exit, Strict, command_line, print, print_json};
use crate::{Batch, Engine, Error, Gauntlet, Observer, Options, Resume, RunOptions, Verdict};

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
    /// Run only what the grimoire lacks, and sum up the whole
    #[arg(long)]
    resume: bool,
    /// Resume also from episodes of agents whose code is not stored, such as a `command`
    #[arg(long, requires = "resume")]
    assume_unchanged: bool,
    /// Run one part of the batch, such as 2/8, to `merge` with the others
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(u64, u64)>,
    /// Run again what did not pass in the last run, from the files as they are now
    #[arg(long, conflicts_with_all = ["resume", "seeds"])]
    pub failed: bool,
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    models: ModelFlags,
    #[command(flatten)]
    cluster: super::cluster::ClusterFlags,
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
    #[arg(long, value_name = "DURATION", default_value = "300s", value_parser = gauntlet_model::real_time)]
    timeout: Duration,
    #[command(flatten)]
    pub engine: EngineFlag,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub strict: Strict,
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
    /// From now on, an interrupt sets their `stop`.
    pub fn options(&self, engine: Engine) -> Result<RunOptions, Error> {
        let options = RunOptions {
            db: self.db.path.clone(),
            workers: if self.sequential { Some(1) } else { self.workers },
            timeout: self.timeout,
            engine,
            command: command_line(),
            stop: Default::default(),
        };
        let stop = options.stop.clone();
        crate::live::on_interrupt(move || stop.store(true, std::sync::atomic::Ordering::Relaxed))?;
        Ok(options)
    }

    /// Runs a batch with a progress bar. Also gives the id of the first episode to be stored.
    pub fn run(
        &self,
        batch: Batch,
        engine: Engine,
        runner: impl FnOnce(Batch, &RunOptions, &mut dyn Observer) -> Result<Verdict, Error>,
    ) -> Result<(Verdict, String), Error> {
        let options = self.options(engine)?;
        let mut worlds: Vec<_> = batch.worlds().iter().map(ToString::to_string).collect();
        // The replica is one world to its user, with Morpho or without.
        worlds.dedup();
        let worlds = match worlds.as_slice() {
            [world] => printable(world),
            worlds => count(worlds.len(), "world"),
        };
        eprintln!("Running {} on {worlds}", count(batch.episode_count(), "episode"));
        let mut progress = Progress::new(batch.episode_count());
        let verdict = runner(batch, &options, &mut progress);
        let first_id = progress.first_id.take().unwrap_or_default();
        progress.finish(verdict.is_ok(), &options.db);
        Ok((verdict?, first_id))
    }
}

fn shard(text: &str) -> Result<(u64, u64), String> {
    let numbers =
        text.split_once('/').and_then(|(shard, of)| shard.trim().parse().ok().zip(of.trim().parse().ok()));
    numbers
        .filter(|(shard, of)| (1..=*of).contains(shard))
        .ok_or_else(|| "a shard is I/N, with I from 1 to N".to_owned())
}

impl Run {
    pub fn run(mut self, cluster: Option<&dyn Cluster>) -> Exit {
        let failures = self
            .failed
            .then(|| super::rerun::failures(&self.swarm.db.path, &mut self.selection))
            .transpose()?;
        if failures.as_ref().is_some_and(Vec::is_empty) {
            return self.nothing("nothing failed in the last run");
        }

        let mut documents = Vec::new();
        let skipped = self.eval_only.then_some(Kind::Symbolic).or(self.symbolic_only.then_some(Kind::Eval));
        for document in self.selection.documents()? {
            documents.extend((Some(document.kind()?) != skipped).then_some(document));
        }
        if documents.is_empty() {
            return self.nothing("no scenario is of that kind");
        }
        let options = self.selection.overrides.world.network.options();
        let outside = self.models.options(options.offline);
        if self.cluster.temporal.is_some() && (outside.interactive || outside.token_budget.is_some()) {
            return Err(Error::BadInput(
                "--interactive and --token-budget cannot reach workers; give each agent a `token_budget`"
                    .to_owned(),
            ));
        }
        let mut batch = Gauntlet::new(Options { outside, ..options })?.prepare(&documents)?;
        match failures.map(|failures| batch.only_those_of(&failures)) {
            Some(_) if batch.episode_count() == 0 => {
                return Err(Error::BadInput(
                    "none of the last run's failures is of these scenarios and variants".to_owned(),
                ));
            }
            Some(lacking @ 1..) => eprintln!(
                "warning: {} that failed, of other scenarios or variants, will not be run",
                count(lacking, "episode")
            ),
            _ => {}
        }
        if let Some((shard, of)) = self.shard {
            batch.shard(shard, of);
        }
        let engine = self.swarm.engine.open(&batch.worlds())?;
        if self.resume {
            batch.resume_with(
                &self.swarm.db.path,
                &Resume::default().on(&engine).assuming_unchanged(self.assume_unchanged),
            )?;
            eprintln!("Resuming after {}", count(batch.adopted.len(), "stored episode"));
        }
        let (verdict, _) =
            self.swarm.run(batch, engine, |batch, options, observer| match self.cluster.temporal {
                Some(_) => self.cluster.run(cluster, batch, options, outside.cache, observer),
                None => batch.judge(options, observer),
            })?;
        if self.swarm.json { print_json(&verdict) } else { print(&verdict.to_string()) }?;
        Ok(verdict.exit_code(self.swarm.strict.is_set))
    }

    fn nothing(&self, why: &str) -> Exit {
        eprintln!("warning: {why}, so nothing was run");
        if self.swarm.json { print_json(&Verdict::default()).map(|()| 0) } else { Ok(0) }
    }
}
