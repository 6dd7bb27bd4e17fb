//! A scenario file as it was written, with any overrides on top.

use std::path::{Path, PathBuf};

use gauntlet_model::limits::MAX_SCENARIO_BYTES;
use gauntlet_model::{KeyPath, Problem};
use serde_json::Value;

use crate::toml_value::{self, Spans};
use crate::{Kind, ScenarioError, Setting, files};

#[derive(Clone)]
pub struct Document {
    /// What to call it in messages.
    pub file: String,
    /// What its paths are relative to.
    pub folder: PathBuf,
    text: String,
    pub(crate) value: Value,
    spans: Spans,
    pub(crate) overrides: Vec<Setting>,
}

impl Document {
    pub fn load(path: &Path) -> Result<Self, ScenarioError> {
        let file = path.display().to_string();
        let bytes =
            files::read(path, MAX_SCENARIO_BYTES).map_err(|cause| ScenarioError::new(&file, cause))?;
        let text = gauntlet_model::text::decode(&bytes);
        Ok(Self { folder: path.parent().unwrap_or(Path::new("")).to_owned(), ..Self::parse(&file, &text)? })
    }

    /// As `parse`, from a stream.
    pub fn read(file: &str, stream: impl std::io::Read) -> Result<Self, ScenarioError> {
        let bytes =
            files::read_all(stream, MAX_SCENARIO_BYTES).map_err(|cause| ScenarioError::new(file, cause))?;
        Self::parse(file, &gauntlet_model::text::decode(&bytes))
    }

    /// Reads TOML. `file` names it in messages, and gives the scenario its default name.
    pub fn parse(file: &str, text: &str) -> Result<Self, ScenarioError> {
        let text = files::plain_lines(text);
        let (value, spans) = toml_value::parse(&text).map_err(|error| {
            ScenarioError::in_text(file, &text, error.span().unwrap_or_default(), error.message())
        })?;
        Ok(Self { file: file.to_owned(), folder: PathBuf::new(), text, value, spans, overrides: Vec::new() })
    }

    /// Overrides a value. If a sweep varies it, the sweep no longer does.
    pub fn set(&mut self, setting: Setting) -> Result<(), ScenarioError> {
        self.overrides.push(setting.clone());
        setting.apply(&mut self.value).map_err(|problem| self.locate(problem.moved_to_path(&setting.path)))
    }

    /// Removes a key of the `[world]` table, so that a flag can choose another kind of world.
    pub fn unset_world(&mut self, key: &str) {
        if let Some(world) = self.value.get_mut("world").and_then(Value::as_object_mut) {
            world.shift_remove(key);
        }
        // As an override, so that a sweep of the key is dropped too.
        self.overrides.push(Setting { path: KeyPath(vec!["world".into(), key.into()]), value: Value::Null });
    }

    /// The value at a dotted path, as written or overridden.
    pub fn get(&self, path: &str) -> Option<&Value> {
        path.split('.').try_fold(&self.value, |value, key| value.get(key))
    }

    /// As written, or else by whether it has a model.
    pub fn kind(&self) -> Result<Kind, ScenarioError> {
        let has_model = self.value["agents"].as_object().is_some_and(|agents| {
            agents.values().any(|agent| agent.get("llm").or(agent.get("models")).is_some())
        });
        let written: Option<Kind> = gauntlet_model::from_value(&self.value["kind"])
            .map_err(|problem| self.locate(problem.at("kind")))?;
        Ok(written.unwrap_or(if has_model { Kind::Eval } else { Kind::Symbolic }))
    }

    /// Whether it is meant as a scenario, however mistaken, and not as some other program's file.
    pub fn is_meant_as_scenario(&self) -> bool {
        const OWN: [&str; 3] = ["duration", "step", "agents"];
        const USUAL: [&str; 8] =
            ["duration", "step", "agents", "seeds", "market", "events", "properties", "sweep"];
        let keys = || self.value.as_object().into_iter().flat_map(|table| table.keys());
        let is_usual = |key: &&String| {
            USUAL.iter().any(|usual| strsim::osa_distance(&key.to_lowercase(), usual) <= usual.len() / 4)
        };
        let is_wrapped =
            keys().any(|key| OWN.iter().filter(|own| self.value[key].get(own).is_some()).count() >= 2);
        is_wrapped || keys().any(|key| OWN.contains(&key.as_str())) || keys().filter(is_usual).count() >= 2
    }

    /// A line for the user about those of the documents that name no edition, if there are any.
    pub fn edition_hint(documents: &[Self]) -> Option<String> {
        crate::edition::hint(documents.iter().map(|document| (document.file.as_str(), &document.value)))
    }

    /// Shows a problem where its value came from.
    pub fn locate(&self, problem: Problem) -> ScenarioError {
        let Problem { path, message, help } = problem;
        let is_cause = |setting: &&Setting| {
            // An unknown key may be anywhere along the setting's path.
            !setting.value.is_null()
                && (setting.covers(&path)
                    || (setting.path.0.starts_with(&path.0)
                        && !path.0.is_empty()
                        && !self.spans.contains_key(&path)))
        };
        let nearest =
            (1..=path.0.len()).rev().find_map(|length| self.spans.get(&KeyPath(path.0[..length].to_vec())));
        let error = match (self.overrides.iter().rfind(is_cause), nearest) {
            (Some(setting), _) => {
                ScenarioError::new(format!("{}, with --set {}", self.file, setting.path), message)
            }
            (None, Some(span)) => ScenarioError::in_text(&self.file, &self.text, span.clone(), &message),
            (None, None) => ScenarioError::new(&self.file, message),
        };
        error.with_help(help)
    }

    pub(crate) fn is_written(&self, path: &KeyPath) -> bool {
        self.spans.contains_key(path)
    }
}
