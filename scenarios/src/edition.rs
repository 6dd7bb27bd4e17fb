//! Editions. An edition is a column of defaults for ordinary keys, and this is the only file that knows which one a
//! scenario has. Other code reads the keys.

use gauntlet_model::Problem;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const KEY: &str = "edition";
const NEWEST: usize = 2;
/// Marks an episode that release 1 stored, which resolved nothing, and the branches of one.
const OF_FIRST_RELEASE: &str = "of_first_release";

/// Each key, with its default in each edition. A released column never changes. A new row's first value must be how
/// Gauntlet behaved before the key existed, since that is what an episode stored without the key is given.
fn table() -> [(&'static str, [Value; NEWEST]); 14] {
    let same = |value: Value| [value.clone(), value];
    [
        ("world.replica", [json!(1), json!(2)]),
        ("toolset", [json!(1), json!(2)]),
        ("discover", [json!("text"), json!("declared")]),
        ("briefing", [json!("grant"), json!("caps")]),
        ("within_step", [json!("none"), json!("extremes")]),
        ("volume_as", [json!("swaps"), json!("fees")]),
        ("warm_up", [json!(0), json!(1000)]),
        ("reallocation", [json!("0%"), json!("2%")]),
        ("blocks", [json!("step"), json!("transaction")]),
        ("clock", [json!("real"), json!("chain")]),
        ("pools", [json!("tracked"), json!("deferred")]),
        ("usual.tokens", same(json!(["cbBTC", "cbETH", "wstETH", "vUSDC"]))),
        (
            "usual.protocols",
            [
                json!(["uniswap-v3", "aave", "morpho", "vault"]),
                json!(["uniswap-v3", "aave", "vault", "universal-router"]),
            ],
        ),
        (
            "usual.wallet_protocols",
            [
                json!(["uniswap-v3", "aave", "morpho", "vault"]),
                json!(["uniswap-v3", "aave", "morpho", "vault", "entry-point"]),
            ],
        ),
    ]
}

/// The value that each key of the table had for one scenario, be it written there or a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resolved(Map<String, Value>);

impl Resolved {
    /// `stored` is what an episode was stored with. It stands in for the table, which may have changed since.
    pub(crate) fn of(settings: &Value, stored: Option<&Self>) -> Result<Self, Problem> {
        let column = column(&settings[KEY])?;
        let resolve = |(key, defaults): (&str, [Value; NEWEST])| {
            let default = match stored {
                Some(stored) => stored.0.get(key).unwrap_or(&defaults[0]),
                None => &defaults[column],
            };
            (key.to_owned(), written(settings, key).unwrap_or(default).clone())
        };
        let is_marked = stored.is_some_and(|stored| stored.0.is_empty() || stored.is_of_first_release());
        let mark = is_marked.then(|| (OF_FIRST_RELEASE.to_owned(), json!(true)));
        Ok(Self(table().into_iter().map(resolve).chain(mark).collect()))
    }

    /// Such an episode must replay, so a call that was accepted then and is refused now is accepted in it.
    pub fn is_of_first_release(&self) -> bool {
        self.0.contains_key(OF_FIRST_RELEASE)
    }

    pub(crate) fn is(&self, key: &str, word: &str) -> bool {
        self.0.get(key).is_some_and(|value| value == word)
    }

    fn keys(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter().filter(|(key, _)| *key != OF_FIRST_RELEASE)
    }

    /// The settings with these values where they say nothing, and nothing to tell which edition they came from.
    pub fn filled_into(&self, settings: &Value) -> Value {
        let mut filled = settings.clone();
        for (key, value) in self.keys() {
            // Where a table is written as something else, reading the scenario says so.
            let place = key.split('.').try_fold(&mut filled, |table, key| {
                (table.is_object() || table.is_null()).then(|| &mut table[key])
            });
            if let Some(place) = place.filter(|_| written(settings, key).is_none()) {
                *place = value.clone();
            }
        }
        if let Some(table) = filled.as_object_mut() {
            table.shift_remove(KEY);
        }
        filled
    }

    /// The values that the settings leave unsaid, and that are not what a scenario of release 1 would have.
    pub fn changed_defaults(&self, settings: &Value) -> Map<String, Value> {
        let is_changed = |key: &str, value: &Value| {
            written(settings, key).is_none()
                && table().iter().all(|(row, defaults)| *row != key || defaults[0] != *value)
        };
        self.keys()
            .filter(|(key, value)| is_changed(key, value))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    /// Whether a top-level key is settled when an episode begins, so that a branch cannot change it.
    pub fn is_fixed_at_opening(key: &str) -> bool {
        [KEY, "uses", "discover", "usual", "toolset", "depth", "blocks", "exchanges", "protocols"]
            .contains(&key)
    }
}

fn written<'a>(settings: &'a Value, key: &str) -> Option<&'a Value> {
    key.split('.').try_fold(settings, |table, key| table.get(key))
}

fn column(written: &Value) -> Result<usize, Problem> {
    let text = match written {
        Value::Null => return Ok(0),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    };
    match text.parse() {
        Ok(number @ 1..=NEWEST) => Ok(number - 1),
        _ => {
            let help = format!(
                "this Gauntlet has the editions from 1 to {NEWEST}; a later one needs a newer Gauntlet"
            );
            Err(Problem::new(format!("there is no edition `{text}`")).help(help).at(KEY))
        }
    }
}

/// The key's JSON Schema, with its name.
pub fn edition_schema() -> (&'static str, Value) {
    let about = "Which defaults the other keys have. Without it, those of the first.";
    (KEY, json!({ "type": "integer", "minimum": 1, "maximum": NEWEST, "description": about }))
}

/// One line about the files that name no edition, if there are any. Each is given with its top-level table.
pub(crate) fn hint<'a>(files: impl Iterator<Item = (&'a str, &'a Value)>) -> Option<String> {
    let mut silent = files.filter(|(_, table)| table[KEY].is_null() && table["sweep"][KEY].is_null());
    let (first, _) = silent.next()?;
    let subject = match silent.count() {
        0 => format!("{first} names no edition, so it has"),
        others => format!("{first} and {others} more name no edition, so they have"),
    };
    Some(format!(
        "hint: {subject} the defaults of edition 1; add `{KEY} = {NEWEST}` for today's, or `{KEY} = 1` to keep these"
    ))
}

/// Says what was meant by a key that is this one misspelt, misplaced, or by another name.
pub(crate) fn suggest_key(problem: Problem) -> Problem {
    let is_alike = |key: &str| key == "version" || strsim::osa_distance(&key.to_lowercase(), KEY) <= 2;
    match problem.path.0.as_slice() {
        [key] if is_alike(key) => problem.help(format!("did you mean `{KEY}`?")),
        [key] if key == "protocols" && problem.message.contains("list") => {
            problem.help("did you mean `uses`?")
        }
        [table, _, key] if table == "market" && key == "to" => {
            problem.help("`from` takes a range, as in \"2021-01-01..2023-06-01\"")
        }
        [table, _, key]
            if table == "market" && ["volume", "volume_as", "within_step"].contains(&key.as_str()) =>
        {
            problem.help("move it to the top of the file, above the first [table]")
        }
        [table, _, key] if table == "agents" && key == "blocks" => {
            problem.help("move it to the top of the file, above the first [table]")
        }
        [key] if key == "daemon" || key == "models" || key == "account" => {
            problem.help("move it under the agent's own [agents.NAME]")
        }
        [table, key] if table == "borrowers" && ["keeper", "keeper_delay"].contains(&key.as_str()) => {
            problem.help("move it to the top of the file, above the first [table]")
        }
        [key] if key == "within_step" => problem.help("it is \"extremes\" or \"none\""),
        [key] if key == "warm_up" => problem.help("it is a number of steps"),
        [.., key] if key == KEY => problem.help("move it to the top of the file, above the first [table]"),
        _ => problem,
    }
}
