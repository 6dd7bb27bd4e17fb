//! An agent's `account` and `entry_point`.

use gauntlet_model::Problem;
use serde_json::Value;

/// The kind of smart account that an agent acts through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AccountKind {
    /// Its key's own, with a delegation under EIP-7702.
    Delegated,
    /// One of ERC-4337, on the EntryPoint of this version.
    Abstracted(&'static str),
    Safe,
}

const KINDS: [&str; 3] = ["7702", "4337", "safe"];
const VERSIONS: [&str; 3] = ["0.6", "0.7", "0.8"];
const USUAL_VERSION: &str = "0.7";

/// Both keys are as likely to be written as numbers.
fn one_of(key: &str, written: &Value, known: [&'static str; 3]) -> Result<Option<&'static str>, Problem> {
    let text = match written {
        Value::Null => return Ok(None),
        Value::String(text) => text.trim().to_lowercase(),
        other => other.to_string(),
    };
    let found = known.into_iter().find(|known| *known == text);
    found
        .map(Some)
        .ok_or_else(|| Problem::new(format!("this is one of \"{}\"", known.join("\", \""))).at(key))
}

impl AccountKind {
    /// The protocol that has its contracts.
    pub fn protocol(self) -> &'static str {
        if self == Self::Safe { "safe" } else { "entry-point" }
    }

    pub(crate) fn read(account: &Value, entry_point: &Value) -> Result<Option<Self>, Problem> {
        match (one_of("account", account, KINDS)?, one_of("entry_point", entry_point, VERSIONS)?) {
            (Some("4337"), version) => Ok(Some(Self::Abstracted(version.unwrap_or(USUAL_VERSION)))),
            (_, Some(_)) => {
                Err(Problem::new("only `account = \"4337\"` has an `entry_point`").at("entry_point"))
            }
            (Some("7702"), _) => Ok(Some(Self::Delegated)),
            (kind, _) => Ok(kind.map(|_| Self::Safe)),
        }
    }
}
