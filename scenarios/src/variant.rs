//! From a document to its scenarios: one for each combination in the sweep.

use std::path::Path;

use gauntlet_model::limits::MAX_VARIANTS;
use gauntlet_model::text::count;
use gauntlet_model::{KeyPath, Problem};
use serde_json::{Map, Value};

use crate::{Document, Files, Scenario, ScenarioError, Setting};

/// One combination of a sweep's values; with no sweep, the scenario itself.
#[derive(Clone, Debug)]
pub struct Variant {
    pub scenario: Scenario,
    /// Each swept setting, with the place in the sweep that it came from.
    swept: Vec<(Setting, KeyPath)>,
}

/// A swept key: where it is written, and a setting for each of its values.
type Axis = (KeyPath, Vec<Setting>);

impl Variant {
    /// The swept keys and their values.
    pub fn settings(&self) -> Map<String, Value> {
        self.swept.iter().map(|(setting, _)| (setting.path.to_string(), setting.value.clone())).collect()
    }

    /// Shows a problem with this variant where its value came from, be that the sweep.
    pub fn locate(&self, document: &Document, problem: Problem) -> ScenarioError {
        locate(document, &self.swept, problem)
    }
}

fn locate(document: &Document, swept: &[(Setting, KeyPath)], problem: Problem) -> ScenarioError {
    let path = &problem.path;
    let made_it = |setting: &Setting| {
        !path.0.is_empty() && setting.path.0.starts_with(&path.0) && !document.is_written(path)
    };
    match swept.iter().find(|(setting, _)| setting.covers(path) || made_it(setting)) {
        Some((_, origin)) => document.locate(problem.moved_to_path(origin)),
        None => document.locate(problem),
    }
}

impl Document {
    /// Every variant, checked as far as it can be without a world.
    pub fn variants(&self) -> Result<Vec<Variant>, ScenarioError> {
        let mut base = self.value.clone();
        let sweep = base.as_object_mut().and_then(|root| root.shift_remove("sweep"));
        let axes = self.axes(sweep).map_err(|problem| self.locate(problem))?;
        let default_name = Path::new(&self.file).file_stem().unwrap_or_default().to_string_lossy();

        let total: usize = axes.iter().map(|(_, settings)| settings.len()).product();
        let mut files = Files::in_folder(&self.folder);
        let variant = |mut number: usize| {
            let mut swept = Vec::new();
            // The last key varies fastest.
            for (origin, settings) in axes.iter().rev() {
                swept.insert(
                    0,
                    (settings[number % settings.len()].clone(), origin.join(number % settings.len())),
                );
                number /= settings.len();
            }
            let mut value = base.clone();
            for (setting, origin) in &swept {
                setting.apply(&mut value).map_err(|problem| self.locate(problem.moved_to_path(origin)))?;
            }
            let scenario =
                expand_variables(&mut value).and_then(|()| Scenario::read(value, &default_name, &mut files));
            Ok(Variant { scenario: scenario.map_err(|problem| locate(self, &swept, problem))?, swept })
        };
        (0..total).map(variant).collect()
    }

    fn axes(&self, sweep: Option<Value>) -> Result<Vec<Axis>, Problem> {
        let mut axes = Vec::new();
        if let Some(sweep) = sweep {
            collect_axes(&sweep, &KeyPath(vec!["sweep".into()]), &mut axes)?;
        }
        axes.retain(|(_, settings)| !self.overrides.iter().any(|fixed| fixed.covers(&settings[0].path)));
        let total =
            axes.iter().fold(1u64, |total, (_, settings)| total.saturating_mul(settings.len() as u64));
        if total > MAX_VARIANTS {
            return Err(Problem::new(format!(
                "the sweep is over the limit of {}",
                count(MAX_VARIANTS, "variant")
            ))
            .at("sweep"));
        }
        Ok(axes)
    }
}

/// A dotted key that is not quoted arrives as nested tables.
fn collect_axes(node: &Value, origin: &KeyPath, axes: &mut Vec<Axis>) -> Result<(), Problem> {
    let wrong = |message: String| Problem::new(message).moved_to_path(origin);
    let key = origin.0[1..].join(".");
    let values = match node {
        Value::Object(table) => {
            return table.iter().try_for_each(|(key, node)| collect_axes(node, &origin.join(key), axes));
        }
        Value::Array(values) if !values.is_empty() && !key.is_empty() => values,
        _ => {
            return Err(wrong(
                "a sweep is a table of keys, each with a list of one value or more".to_owned(),
            ));
        }
    };
    // A variant's settings are stored, and a URL may hold a secret.
    if ["seeds", "name", "world", "world.fork_url"].contains(&key.as_str()) {
        return Err(wrong(format!("`{key}` cannot be swept")));
    }
    if let Some(twice) =
        (1..values.len().min(MAX_VARIANTS as usize)).find(|index| values[..*index].contains(&values[*index]))
    {
        return Err(wrong(format!("{} is listed twice, and would be counted twice", values[twice])));
    }
    let path = Setting::new(&key, Value::Null).map_err(wrong)?.path;
    axes.push((
        origin.clone(),
        values.iter().map(|value| Setting { path: path.clone(), value: value.clone() }).collect(),
    ));
    Ok(())
}

/// Replaces `${NAME}` with the environment's value. `$${` is a plain `${`.
fn expand_variables(value: &mut Value) -> Result<(), Problem> {
    match value {
        Value::Object(table) => {
            // Scripts have a `${}` of their own.
            let is_code = |key: &str, item: &Value| {
                key == "files"
                    || (crate::agent::CODE_KEYS.contains(&key)
                        && item.as_str().is_some_and(|text| text.contains('\n')))
            };
            let mut plain = table.iter_mut().filter(|(key, item)| !is_code(key, item));
            plain.try_for_each(|(key, item)| expand_variables(item).map_err(|p| p.at(key)))
        }
        Value::Array(items) => items
            .iter_mut()
            .enumerate()
            .try_for_each(|(index, item)| expand_variables(item).map_err(|p| p.at(index))),
        Value::String(text) if text.contains("${") => expand(text).map(|expanded| *text = expanded),
        _ => Ok(()),
    }
}

fn expand(text: &str) -> Result<String, Problem> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        if before.ends_with('$') {
            expanded.extend([before, "{"]);
            rest = after;
            continue;
        }
        let (name, after) = after
            .split_once('}')
            .ok_or_else(|| Problem::new("a `${` has no `}`").help("write `$${` for a plain `${`"))?;
        let unset = || {
            Problem::new(format!("the environment variable {name} is not set"))
                .help(format!("export {name}=..."))
        };
        let value = std::env::var(name).ok().filter(|value| !value.is_empty()).ok_or_else(unset)?;
        expanded.extend([before, &value]);
        rest = after;
    }
    Ok(expanded + rest)
}
