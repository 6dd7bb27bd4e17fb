//! `agent__task_`: a queue that a supervisor and its sub-agents share.

use gauntlet_model::Problem;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::verbs::parse;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[allow(clippy::enum_variant_names, reason = "they are the tools' names")]
pub(super) enum Verb {
    /// Puts a task in the queue that this agent and its sub-agents share.
    TaskCreate { description: String },
    /// Shows every task in the queue.
    TaskList {},
    /// Closes an open task as done.
    TaskComplete { id: usize, result: Option<String> },
    /// Closes an open task as failed.
    TaskFail { id: usize, reason: Option<String> },
}

const MAX_TASKS: usize = 1_000;

#[derive(Clone, Debug, Default)]
pub struct Tasks(Vec<Value>);

impl Tasks {
    pub fn call(&mut self, verb: &str, args: &Value) -> Result<Value, Problem> {
        let (id, status, outcome) = match parse(verb, args)? {
            Verb::TaskCreate { .. } if self.0.len() == MAX_TASKS => {
                return Err(Problem::new(format!("the queue is at the limit of {MAX_TASKS} tasks")));
            }
            Verb::TaskCreate { description } => {
                return Ok(self
                    .0
                    .push_mut(json!({ "id": self.0.len() + 1, "description": description, "status": "open" }))
                    .clone());
            }
            Verb::TaskList {} => return Ok(json!({ "tasks": self.0 })),
            Verb::TaskComplete { id, result } => (id, "done", result),
            Verb::TaskFail { id, reason } => (id, "failed", reason),
        };
        let task = self.0.get_mut(id.wrapping_sub(1)).filter(|task| task["status"] == "open");
        let task = task.ok_or_else(|| Problem::new(format!("there is no open task {id}")).at("id"))?;
        (task["status"], task["outcome"]) = (status.into(), outcome.into());
        Ok(task.clone())
    }
}
