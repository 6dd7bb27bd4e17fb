//! `gauntlet worker`, and `run --temporal`.

use clap::Args;
use gauntlet_model::fanout::{Cluster, Queue};
use gauntlet_model::redact_urls;
use gauntlet_model::text::{count, printable};

use super::Exit;
use super::select::{NetworkFlags, exported_fork_url};
use crate::cluster::{dispatch, fill};
use crate::{Batch, CacheMode, Error, Observer, Options, RunOptions, Verdict};

#[derive(Args)]
#[command(next_help_heading = "Many machines")]
pub(super) struct ClusterFlags {
    /// A Temporal server, such as 127.0.0.1:7233, through which workers get the episodes
    #[arg(long, value_name = "ADDRESS")]
    pub temporal: Option<String>,
    /// A folder or s3://BUCKET/PREFIX that all machines share [default: for a run, one in the cache; for a worker, the run's]
    #[arg(long, value_name = "PLACE", requires = "temporal")]
    store: Option<String>,
    /// Temporal's task queue
    #[arg(long, value_name = "NAME", default_value = "gauntlet")]
    queue: String,
}

/// Run the episodes that `run --temporal` hands out, until it is killed
#[derive(Args)]
#[command(mut_arg("temporal", |flag| flag.required(true)))]
pub(super) struct Worker {
    /// How many episodes run at a time [default: one for each core]
    #[arg(short = 'j', long = "jobs", value_name = "N")]
    workers: Option<usize>,
    #[command(flatten)]
    network: NetworkFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

fn built_in(cluster: Option<&dyn Cluster>) -> Result<&dyn Cluster, Error> {
    cluster.ok_or_else(|| {
        Error::BadInput(
            "this Gauntlet was built without Temporal; build it with --features temporal".to_owned(),
        )
    })
}

impl ClusterFlags {
    fn connect(&self, cluster: &dyn Cluster) -> Result<Box<dyn Queue>, Error> {
        cluster.connect(self.temporal.as_deref().unwrap_or_default(), &self.queue).map_err(Error::CouldNotRun)
    }

    pub fn run(
        &self,
        cluster: Option<&dyn Cluster>,
        batch: Batch,
        options: &RunOptions,
        cache: CacheMode,
        observer: &mut dyn Observer,
    ) -> Result<Verdict, Error> {
        let cluster = built_in(cluster)?;
        let place =
            self.store.clone().unwrap_or(gauntlet_setup::cache_dir()?.join("cluster").display().to_string());
        let queue = self.connect(cluster)?;
        let store = cluster.open_store(&place).map_err(Error::BadInput)?;
        eprintln!("Waiting for workers on the queue `{}`, with the store {}", self.queue, store.place());
        dispatch(batch, options, cache, &*queue, &*store, observer)
    }
}

impl Worker {
    pub fn run(self, cluster: Option<&'static dyn Cluster>) -> Exit {
        let cluster = built_in(cluster)?;
        let queue = self.cluster.connect(cluster)?;
        let options = Options { fork_url: exported_fork_url(), ..self.network.options() };
        eprintln!("Working on the queue `{}`", self.cluster.queue);
        let worked = queue.work(Box::new(move |part, stop| {
            let tell = |news: &str| {
                eprintln!("Run {}, part {}: {}", printable(&part.job), part.number, printable(news))
            };
            tell("begun");
            let run = RunOptions { workers: self.workers, stop, ..RunOptions::default() };
            let store = cluster.open_store(self.cluster.store.as_ref().unwrap_or(&part.store));
            let filled = store.and_then(|store| {
                fill(part, &*store, &options, run).map_err(|error| redact_urls(&error.to_string()))
            });
            filled.map(|episodes| tell(&count(episodes, "episode"))).inspect_err(|why| tell(why))
        }));
        worked.map(|()| 0).map_err(Error::CouldNotRun)
    }
}
