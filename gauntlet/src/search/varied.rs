//! A key that a search varies.

use gauntlet_model::KeyPath;
use gauntlet_model::json::{entries, items};
use gauntlet_scenarios::{Mind, Resolved};
use gauntlet_search::{Axis, Unit};
use serde_json::Value;

use super::shown;
use super::subject::Subject;
use crate::{Error, Setting};

const KEYS_SUGGESTED: usize = 6;

/// As the user typed it.
#[derive(Clone, Debug)]
pub(crate) struct Range {
    pub key: String,
    pub from: String,
    pub to: String,
}

impl Range {
    pub(super) fn path(&self) -> Result<KeyPath, Error> {
        Ok(Setting::new(&self.key, Value::Null).map_err(Error::BadInput)?.path)
    }
}

/// `KEY=A..B`.
impl std::str::FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || "expected KEY=A..B, as in agents.guard.params.target_health=1.1..2".to_owned();
        let (key, range) = text.split_once('=').ok_or_else(malformed)?;
        let (from, to) = range.trim_matches(['"', '\'', ' ']).split_once("..").ok_or_else(malformed)?;
        if to.starts_with('.') {
            return Err(format!("`{range}` has three dots: a range has two, and a fraction starts with 0"));
        }
        Ok(Self { key: key.to_owned(), from: from.to_owned(), to: to.trim_start_matches('=').to_owned() })
    }
}

pub(super) struct Varied {
    pub path: KeyPath,
    pub axis: Axis,
    /// Its value in the scenario, unless that is a default.
    pub written: Option<Value>,
}

impl Varied {
    /// Fails unless the key is a number that the scenario takes at both ends of the range.
    pub fn new(range: &Range, subject: &Subject) -> Result<Self, Error> {
        let (path, scenario) = (range.path()?, subject.stage.scenario());
        if ["world", "seeds", "sweep"].contains(&path.0[0].as_str())
            || Resolved::is_fixed_at_opening(&path.0[0])
        {
            return Err(Error::BadInput(format!(
                "a search cannot vary `{}`; give it a value with --set",
                path.0[0]
            )));
        }
        let written = path.0.iter().try_fold(&scenario.settings, |value, key| child(value, key));
        if let Some(other) = written.filter(|value| !is_quantity(value)) {
            return Err(not_a_number(&path, other, &scenario.settings));
        }
        let mut axis = Axis::new(&range.from, &range.to).map_err(Error::BadInput)?;
        axis.is_text = written.is_some_and(Value::is_string);
        let mut varied = Self { written: written.cloned(), path, axis };
        for end in varied.axis.ends {
            subject.entry(&[varied.at(end)]).map_err(|error| match error {
                Error::CouldNotRun(_) => error,
                error => Error::BadInput(format!("with {}: {error}", varied.told(end))),
            })?;
        }
        let [from, to] = varied.axis.ends;
        if varied.axis.unit == Unit::Number && [&range.from, &range.to].iter().all(|end| !end.contains('.')) {
            // Nothing checks the parameters of a script or a program, so how they are written must tell.
            let is_unchecked = matches!(&varied.path.0[..], [_, agent, params, ..] if params == "params"
                && scenario.agents.get(agent).is_some_and(|agent| !matches!(agent.mind(), Mind::Builtin(_))));
            let is_whole = is_unchecked && written.is_some_and(Value::is_i64);
            if is_whole || subject.entry(&[varied.at(from.min(to) + 0.5)]).is_err() {
                varied.axis.unit = Unit::Count;
            }
        }
        Ok(varied)
    }

    pub fn at(&self, value: f64) -> Setting {
        Setting { path: self.path.clone(), value: self.axis.written(value) }
    }

    pub fn shown(&self, value: f64) -> String {
        shown(&self.axis.written(value))
    }

    /// As `--set` takes it.
    pub fn told(&self, value: f64) -> String {
        format!("{}={}", self.path, self.shown(value))
    }
}

/// A token's name may be in any letter case.
fn child<'a>(value: &'a Value, key: &str) -> Option<&'a Value> {
    let in_other_case = || entries(value).find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, it)| it);
    value.get(key).or_else(|| value.get(key.parse::<usize>().ok()?)).or_else(in_other_case)
}

/// `all` is an amount, and a range such as `4h..8h` may be replaced by one time.
fn is_quantity(value: &Value) -> bool {
    let text = shown(value);
    text.eq_ignore_ascii_case("all") || text.split("..").all(|part| Unit::read(part).is_some())
}

fn not_a_number(path: &KeyPath, written: &Value, settings: &Value) -> Error {
    let mut keys = Vec::new();
    quantities(settings, &KeyPath::default(), &mut keys);
    let in_common = |key: &KeyPath| key.0.iter().zip(&path.0).take_while(|(one, other)| one == other).count();
    keys.sort_by_key(|key| std::cmp::Reverse(in_common(key)));
    let nearest: Vec<_> = keys.iter().take(KEYS_SUGGESTED).map(ToString::to_string).collect();
    let what = match written {
        Value::Object(_) => "a table".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        other => format!("`{}`", shown(other).chars().take(40).collect::<String>()),
    };
    Error::BadInput(format!(
        "`{path}` is {what}, which is not a number, an amount, a percentage or a duration. Use a [sweep] for it, or \
         vary a key such as {}",
        nearest.join(", ")
    ))
}

fn quantities(value: &Value, path: &KeyPath, found: &mut Vec<KeyPath>) {
    let named =
        entries(value).filter(|(key, _)| *key != "recorded").map(|(key, item)| (path.join(key), item));
    let listed = items(value).enumerate().map(|(index, item)| (path.join(index), item));
    named.chain(listed).for_each(|(path, item)| quantities(item, &path, found));
    let is_fixed = path.0.first().is_some_and(|key| Resolved::is_fixed_at_opening(key));
    if (value.is_number() || value.is_string()) && is_quantity(value) && !is_fixed {
        found.push(path.clone());
    }
}
