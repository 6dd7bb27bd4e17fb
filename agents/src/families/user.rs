//! `user__`: questions for the user, which never leave a batch waiting.

use gauntlet_gate::{Reply, SharedState};
use gauntlet_model::Problem;
use gauntlet_model::text::printable;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::verbs::parse;
use crate::Link;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Verb {
    /// Asks the user a question, which may have options to choose one of.
    Ask {
        question: String,
        #[serde(default)]
        options: Vec<String>,
    },
    /// Asks the user for a yes or a no. No answer is a no.
    Confirm { question: String },
    /// Asks the user for a line of text.
    Input { question: String, default: Option<String> },
    /// Asks the user to choose any number of options.
    Checkbox { question: String, options: Vec<String> },
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    /// Text that the question must have, in any letter case.
    #[serde(default)]
    when: String,
    answer: Value,
}

/// The scenario's answers. The first that fits a question is given.
#[derive(Clone, Debug, Default)]
pub struct Answers(Vec<Answer>);

impl Answers {
    pub fn new(written: &[Value]) -> Result<Self, Problem> {
        gauntlet_model::from_value(&Value::from(written)).map(Self)
    }

    /// `otherwise` is given a prompt, if the scenario has no answer.
    pub fn call(
        &self,
        verb: &str,
        args: &Value,
        otherwise: impl FnOnce(&str) -> Option<String>,
    ) -> Result<Value, Problem> {
        let verb = parse(verb, args)?;
        let (question, options) = match &verb {
            Verb::Ask { question, options } | Verb::Checkbox { question, options } => {
                (question, &options[..])
            }
            Verb::Confirm { question } | Verb::Input { question, .. } => (question, &[][..]),
        };
        let hint =
            if matches!(verb, Verb::Confirm { .. }) { "yes or no".to_owned() } else { options.join(", ") };
        let written = self
            .0
            .iter()
            .find(|answer| question.to_lowercase().contains(&answer.when.to_lowercase()))
            .map(|found| found.answer.clone());
        let given = written
            .or_else(|| otherwise(format!("{question} [{hint}]").trim_end_matches(" []")).map(Value::from));
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let said = given.as_ref().map(|given| {
            given
                .as_array()
                .map_or_else(|| text(given), |list| list.iter().map(text).collect::<Vec<_>>().join(","))
        });
        let is_chosen = |option: &&String| {
            said.iter()
                .flat_map(|said| said.split(',').chain([said.as_str()]))
                .any(|choice| choice.trim().eq_ignore_ascii_case(option))
        };
        let (key, answer) = match &verb {
            Verb::Confirm { .. } => (
                "confirmed",
                json!(said.as_ref().is_some_and(|said| {
                    ["y", "yes", "true"].contains(&said.trim().to_lowercase().as_str())
                })),
            ),
            Verb::Checkbox { .. } => {
                ("selected", json!(options.iter().filter(is_chosen).collect::<Vec<_>>()))
            }
            Verb::Ask { .. } => ("answer", json!(options.iter().find(is_chosen).or(said.as_ref()))),
            Verb::Input { default, .. } => ("answer", json!(said.as_ref().or(default.as_ref()))),
        };
        Ok(json!({ "answered": given.is_some(), key: answer }))
    }

    /// As `call`, by the stored episode if there is one, and at the terminal if the run is interactive.
    pub(crate) fn ask(
        &self,
        link: &Link,
        shared: &SharedState,
        agent: &str,
        verb: &str,
        args: &Value,
    ) -> Reply {
        let at_terminal = |prompt: &str| {
            link.outside.options.filter(|options| options.interactive)?;
            let _one_at_a_time = link.outside.terminal.lock();
            eprint!("{agent} asks, at step {}: {} ", shared.journal.step, printable(prompt));
            std::io::stdin().lines().next()?.ok().filter(|line| !line.trim().is_empty())
        };
        link.recorded_reply(shared).unwrap_or_else(|| Reply::of(self.call(verb, args, at_terminal)))
    }
}
