//! Bad input, and where in a document it is.

use std::fmt;

use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;

/// The way to a value in a document, such as `agents.guard.plan.0.args`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct KeyPath(pub Vec<String>);

impl KeyPath {
    #[must_use]
    pub fn join(&self, key: impl ToString) -> Self {
        let mut path = self.clone();
        path.0.push(key.to_string());
        path
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

/// Something wrong with what a user or an agent wrote. Each layer that it passes adds its own keys.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    pub path: KeyPath,
    pub message: String,
    pub help: Option<String>,
}

impl Problem {
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: KeyPath::default(), message: message.into(), help: None }
    }

    /// `name` is not one of `known`. The help has the nearest of them, or else all of them.
    pub fn unknown<S: AsRef<str>>(what: &str, name: &str, known: impl IntoIterator<Item = S>) -> Self {
        let known: Vec<S> = known.into_iter().collect();
        let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
        let help = match nearest(name, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None if known.is_empty() => "there are none here".to_owned(),
            None => format!("choose from: {}", known.join(", ")),
        };
        Self::new(format!("unknown {what} `{name}`")).help(help)
    }

    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Puts the problem under `key`.
    #[must_use]
    pub fn at(mut self, key: impl ToString) -> Self {
        self.path.0.insert(0, key.to_string());
        self
    }

    /// Puts the problem at `key`, wherever it was.
    #[must_use]
    pub fn moved_to(self, key: impl ToString) -> Self {
        Self { path: KeyPath::default(), ..self }.at(key)
    }

    /// Puts the problem at `path`, wherever it was.
    #[must_use]
    pub fn moved_to_path(self, path: &KeyPath) -> Self {
        Self { path: path.clone(), ..self }
    }

    /// Puts the problem under all of `path`.
    #[must_use]
    pub fn under(self, path: &KeyPath) -> Self {
        path.0.iter().rev().fold(self, Self::at)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.path.0.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, " ({help})"))
    }
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let edits = strsim::normalized_damerau_levenshtein(&name, &candidate);
        let contained = name.len() > 2 && (candidate.contains(&name) || name.contains(&candidate));
        if contained { edits.max(0.5) + 0.05 } else { edits }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.filter(|(score, _)| *score >= 0.5).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// Reads typed data out of JSON. A failure has the path to the value, and a suggestion where there is one.
pub fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, Problem> {
    // Tracking the path costs time, so it waits until there is something to report.
    T::deserialize(value).or_else(|_| serde_path_to_error::deserialize(value)).map_err(|error| {
        let keys = error.path().iter().filter_map(|segment| match segment {
            Segment::Seq { index } => Some(index.to_string()),
            Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
            Segment::Unknown => None,
        });
        Problem { path: KeyPath(keys.collect()), ..reword(&error.inner().to_string()) }
    })
}

/// Turns serde's words into a user's.
fn reword(message: &str) -> Problem {
    let mut quoted = message.split('`').skip(1).step_by(2);
    for (start, what) in [("unknown field", "key"), ("unknown variant", "choice")] {
        if message.starts_with(start) {
            return Problem::unknown(what, quoted.next().unwrap_or_default(), quoted);
        }
    }
    let message = match message.split_once("expected struct ") {
        Some((start, _)) => format!("{start}expected a table"),
        None => message.to_owned(),
    };
    let words = [
        ("missing field", "missing key"),
        ("a sequence", "a list"),
        ("type: sequence", "type: list"),
        ("a map", "a table"),
        ("type: map", "type: table"),
        ("expected u64", "expected a whole number"),
        ("expected u32", "expected a whole number"),
        ("expected f64", "expected a number"),
    ];
    Problem::new(words.iter().fold(message, |message, (from, to)| message.replace(from, to)))
}
