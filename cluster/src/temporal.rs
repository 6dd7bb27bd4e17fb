//! The connection to a Temporal server.

use std::time::Duration;

use gauntlet_model::fanout::{Job, Part, Queue, Work};
use reqwest::Url;
use temporalio_client::envconfig::LoadClientConfigProfileOptions;
use temporalio_client::{Client, ClientOptions, Connection, WorkflowStartOptions};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};

use crate::workflow::{GauntletBatch, Parts};
use crate::{in_words, runtime};

pub struct Temporal {
    client: Client,
    queue: String,
}

/// A job's workflow.
pub struct Started(
    temporalio_client::WorkflowHandle<
        Client,
        <GauntletBatch as temporalio_sdk::workflows::WorkflowImplementation>::Run,
    >,
);

impl Temporal {
    /// The namespace, API key and TLS come from Temporal's own `TEMPORAL_*` variables.
    pub fn connect(address: &str, queue: &str) -> Result<Self, String> {
        let failed = |error: &(dyn std::error::Error + 'static)| {
            format!("Temporal at {address} could not be reached: {}", in_words(error))
        };
        let (mut connection, options) =
            ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
                .map_err(|error| failed(&error))?;
        let url = if address.contains("://") {
            address.to_owned()
        } else {
            format!("{}://{address}", connection.target.scheme())
        };
        connection.target = Url::parse(&url).map_err(|error| failed(&error))?;
        gauntlet_chain::net::choose_tls();
        let connection =
            runtime()?.block_on(Connection::connect(connection)).map_err(|error| failed(&error))?;
        Ok(Self {
            client: Client::new(connection, options).map_err(|error| failed(&error))?,
            queue: queue.to_owned(),
        })
    }
}

impl Queue for Temporal {
    fn start(&self, end: Part) -> Result<Box<dyn Job>, String> {
        let options = WorkflowStartOptions::new(&self.queue, format!("gauntlet-{}", end.job)).build();
        runtime()?
            .block_on(self.client.start_workflow(GauntletBatch::run, end, options))
            .map(|workflow| Box::new(Started(workflow)) as _)
            .map_err(|error| in_words(&error))
    }

    fn work(self: Box<Self>, work: Box<Work>) -> Result<(), String> {
        let served: Result<(), Box<dyn std::error::Error>> = runtime()?.block_on(async {
            let tuner = TunerHolder::builder()
                .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(4))
                .activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
                .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
                .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
            let options = WorkerOptions::new(&self.queue)
                .register_workflow::<GauntletBatch>()?
                .register_activities(Parts(work));
            let options =
                options.tuner(tuner.build()).max_heartbeat_throttle_interval(Duration::from_secs(2)).build();
            Ok(Worker::new(&Runtime::from_current_tokio(Default::default())?, self.client, options)?
                .run()
                .await?)
        });
        served.map_err(|error| format!("the worker failed: {}", in_words(&*error)))
    }
}

impl Job for Started {
    fn has_ended(&self, patience: Duration) -> Result<bool, String> {
        match runtime()?
            .block_on(async { tokio::time::timeout(patience, self.0.get_result(Default::default())).await })
        {
            Err(_) => Ok(false),
            Ok(result) => result.map_err(|error| in_words(&error))?.map_or(Ok(true), Err),
        }
    }

    fn abandon(&self) -> Result<(), String> {
        runtime()?.block_on(self.0.terminate(Default::default())).map_err(|error| in_words(&error))
    }
}
