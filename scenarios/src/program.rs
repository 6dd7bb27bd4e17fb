//! The keys that say how programs are run.

use std::time::Duration;

use gauntlet_model::Problem;
use serde::Deserialize;
use serde_json::Value;

/// How a chain is divided into blocks, as a bot sees them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Blocks {
    /// A step is one block, which fills as agents act.
    Step,
    /// Each transaction lands in a new block, and no block changes.
    Transaction,
}

/// What a program's wall clock tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Clock {
    Real,
    Chain,
}

/// The rule that ends a daemon's turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Daemon {
    /// How long it must go without a write or a new answer.
    pub quiet: Duration,
    /// How many blocks it waits to see, from that of each of its transactions on.
    pub confirmations: u64,
    /// Whether `quiet` was written, and so has been thought about.
    pub is_tuned: bool,
}

const USUAL: Daemon = Daemon { quiet: Duration::from_millis(500), confirmations: 1, is_tuned: false };
const QUIETS: std::ops::RangeInclusive<Duration> = Duration::from_millis(10)..=Duration::from_secs(60);
const MAX_CONFIRMATIONS: u64 = 100;

/// `daemon`, as a table.
#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DaemonTable {
    /// How long it must go without a write or a new answer, such as "500ms" or "2s".
    quiet: Option<String>,
    /// How many confirmations it waits for.
    confirmations: Option<u64>,
}

#[derive(schemars::JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it is only a schema")]
pub(crate) enum WrittenDaemon {
    Flag(bool),
    Table(DaemonTable),
}

impl Daemon {
    pub(crate) fn read(written: &Value) -> Result<Option<Self>, Problem> {
        let table: DaemonTable = match written {
            Value::Null | Value::Bool(false) => return Ok(None),
            Value::Bool(true) => return Ok(Some(USUAL)),
            Value::Object(_) => gauntlet_model::from_value(written)?,
            _ => return Err(Problem::new("this is true, or a table such as { quiet = \"2s\" }")),
        };
        let quiet =
            table.quiet.as_deref().map_or(Some(USUAL.quiet), |text| gauntlet_model::real_time(text).ok());
        let quiet = quiet.filter(|quiet| QUIETS.contains(quiet));
        let confirmations = table.confirmations.unwrap_or(USUAL.confirmations);
        if !(1..=MAX_CONFIRMATIONS).contains(&confirmations) {
            return Err(Problem::new(format!("this is from 1 to {MAX_CONFIRMATIONS}")).at("confirmations"));
        }
        let quiet =
            quiet.ok_or_else(|| Problem::new("this is a real time from \"10ms\" to \"60s\"").at("quiet"))?;
        Ok(Some(Self { quiet, confirmations, is_tuned: table.quiet.is_some() }))
    }
}
