//! The workflow, and its one activity.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gauntlet_model::fanout::{Part, Work};
use temporalio_common::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::workflows::join_all;
use temporalio_sdk::{ActivityOptions, WorkflowContext, WorkflowResult};

use crate::in_words;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// A worker that is silent for so long is taken for dead, and its part goes to another.
const SILENCE: Duration = Duration::from_secs(10);
/// Episodes have their own time-outs.
const LONGEST_PART: Duration = Duration::from_secs(30 * 86_400);
const ATTEMPTS: u32 = 5;

pub struct Parts(pub Box<Work>);

#[activities]
impl Parts {
    #[activity]
    pub async fn run_part(
        self: Arc<Self>,
        context: ActivityContext,
        part: Part,
    ) -> Result<(), ActivityError> {
        let cancelled = Arc::new(AtomicBool::new(false));
        let flag = cancelled.clone();
        let mut work = tokio::task::spawn_blocking(move || (self.0)(&part, flag));
        loop {
            if let Ok(done) = tokio::time::timeout(HEARTBEAT, &mut work).await {
                return Ok(done?.map_err(std::io::Error::other)?);
            }
            cancelled.store(context.is_cancelled(), Ordering::Relaxed);
            context.record_heartbeat(()).await?;
        }
    }
}

#[workflow]
#[derive(Default)]
pub struct GauntletBatch;

#[workflow_methods]
impl GauntletBatch {
    /// Runs every part before `end`. Gives why the first that failed for good did.
    #[run]
    pub async fn run(context: &mut WorkflowContext<Self>, end: Part) -> WorkflowResult<Option<String>> {
        let start = |number| {
            let retries = RetryPolicy::builder().maximum_attempts(ATTEMPTS).build();
            let options = ActivityOptions::with_start_to_close_timeout(LONGEST_PART)
                .heartbeat_timeout(SILENCE)
                .retry_policy(retries);
            context.execute_activity(Parts::run_part, Part { number, ..end.clone() }, options.build())
        };
        Ok(join_all((0..end.number).map(start))
            .await
            .into_iter()
            .find_map(Result::err)
            .map(|error| in_words(&error)))
    }
}
