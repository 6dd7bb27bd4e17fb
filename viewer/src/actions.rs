//! What the page can have done. Each is a command of the binary's, run as a user would run it.

use std::collections::BTreeSet;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use gauntlet_episode::Inputs;
use gauntlet_scenarios::Setting;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::episode::{inputs_of, programs, stages};
use crate::{Answer, Result, Viewer};

const MAX_FUTURES: u32 = 1_000;
/// Linux takes no argument of over 128 KiB.
const MAX_SETTING_BYTES: usize = 100_000;
const DEFAULT_DB: &str = "grimoire.duckdb";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Branch {
    episode: String,
    step: u64,
    /// Each is `KEY=VALUE`.
    settings: Vec<String>,
    /// Keys to take away.
    #[serde(default)]
    unset: Vec<String>,
    futures: Option<u32>,
    /// Whether the user has seen what it would run outside the simulation, and agreed.
    may_run_programs: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shrink {
    episode: String,
    keep: Vec<String>,
}

struct Printed {
    stdout: String,
    stderr: String,
}

impl Viewer {
    pub(crate) fn branch(&self, branch: &Branch) -> Answer {
        let (id, inputs) = self.stored(&branch.episode)?;
        branch.settings.iter().try_for_each(|setting| check_setting(setting, &inputs))?;
        branch.unset.iter().try_for_each(|key| check_key(Setting::new(key, Value::Null)?, &inputs))?;
        if branch.futures.is_some_and(|futures| !(1..=MAX_FUTURES).contains(&futures)) {
            return Err("the page runs from 1 to 1,000 futures; `gauntlet branch` runs more".into());
        }
        let programs = Vec::from_iter(programs(&inputs));
        if !programs.is_empty() && !branch.may_run_programs {
            return Err(format!("this branch needs your consent: {}", programs.join("; ")).into());
        }
        let mut flags = vec![format!("--at={}", branch.step)];
        flags.extend(branch.unset.iter().map(|key| format!("--unset={key}")));
        flags.extend(branch.settings.iter().map(|setting| format!("--set={setting}")));
        flags.extend(branch.futures.map(|futures| format!("--seeds={futures}")));
        flags.push("--json".to_owned());
        let Printed { stdout, stderr } = self.run("branch", &id, flags)?;
        let verdict: Value = serde_json::from_str(&stdout)?;
        let warnings: BTreeSet<_> =
            stderr.lines().filter_map(|line| line.strip_prefix("warning: ")).collect();
        Ok(json!({ "run_id": verdict["run_id"], "episode_id": verdict["episode_id"], "warnings": warnings }))
    }

    pub(crate) fn shrink(&self, Shrink { episode, keep }: &Shrink) -> Answer {
        let (id, inputs) = self.stored(episode)?;
        let is_python =
            |name: &&String| stages(&inputs).any(|(_, stage)| !stage["agents"][*name]["python"].is_null());
        if let Some(name) = keep.iter().find(is_python) {
            return Err(
                format!("keeping `{name}` would run its Python, which only `gauntlet shrink` does").into()
            );
        }
        let Printed { stdout, stderr } =
            self.run("shrink", &id, keep.iter().map(|name| format!("--keep={name}")))?;
        Ok(json!({ "scenario": stdout, "told": stderr }))
    }

    /// The file, in base 64.
    pub(crate) fn export(&self, episode: &str) -> Answer {
        let ((id, _), folder) = (self.stored(episode)?, tempfile::tempdir()?);
        let file = folder.path().join("export");
        self.run("export", &id, [format!("--out={}", file.display())])?;
        Ok(BASE64_STANDARD.encode(std::fs::read(file)?).into())
    }

    fn stored(&self, episode: &str) -> Result<(String, Inputs)> {
        let reader = self.grimoire.reader()?;
        let id = reader.find_episode(episode)?;
        // `shrink` would take any other for the name of a file, and a command for a flag.
        if !id.chars().all(|letter| letter.is_ascii_alphanumeric()) {
            return Err(format!("`{id}` is not an id that Gauntlet made").into());
        }
        Ok((id.clone(), inputs_of(&reader, &id)?))
    }

    /// A command that printed no result has failed, whatever its exit code says of the episodes.
    fn run(&self, command: &str, id: &str, flags: impl IntoIterator<Item = String>) -> Result<Printed> {
        let _alone = self.acting.try_lock().ok_or("another branch, shrink or export is still running")?;
        let db = (self.db.as_os_str() != DEFAULT_DB).then(|| ["--db".as_ref(), self.db.as_os_str()]);
        let output = Command::new(&self.program)
            .args([command, id])
            .args(flags)
            .args(db.into_iter().flatten())
            .stdin(Stdio::null())
            .output()
            .map_err(|error| format!("{} could not be started: {error}", self.program.display()))?;
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        if stdout.is_empty() {
            let why = stderr.split_once("error: ").map_or(&*stderr, |(_, why)| why).trim();
            return Err(if why.is_empty() {
                format!("`gauntlet {command}` ended with {}", output.status)
            } else {
                why.to_owned()
            }
            .into());
        }
        Ok(Printed { stdout, stderr })
    }
}

/// It reads the setting just as `--set` will.
fn check_setting(text: &str, inputs: &Inputs) -> Result<()> {
    if text.len() > MAX_SETTING_BYTES {
        return Err(
            "a setting from the page is at most 100,000 bytes; name a file to `gauntlet branch`".into()
        );
    }
    check_key(text.parse().map_err(|why| format!("{text}: {why}"))?, inputs)
}

/// Lets through only keys that can neither run a program nor read a file.
fn check_key(Setting { path, value }: Setting, inputs: &Inputs) -> Result<()> {
    let is_safe = match Vec::from_iter(path.0.iter().map(String::as_str))[..] {
        ["agents", _, "params" | "grant" | "plan" | "latency" | "adversary" | "lost_replies", ..]
        | ["agents", _, "builtin"]
        | ["market", _, "volatility" | "drift" | "oracle", ..]
        | ["events" | "keeper" | "keeper_delay", ..] => true,
        // With one line, it would be a file's name.
        ["agents", _, "script"] => value.as_str().is_some_and(|script| script.contains('\n')),
        _ => false,
    };
    // A file of the scenario's is read afresh if any value is its name.
    let names_file =
        value.as_str().is_some_and(|name| stages(inputs).any(|(_, stage)| !stage["files"][name].is_null()));
    if is_safe && !names_file {
        return Ok(());
    }
    Err(format!(
        "the page cannot set `{path}`{}: it sets only what can neither run a program nor read a file. \
         `gauntlet branch --set` sets any key",
        if names_file { " to the name of a file" } else { "" }
    )
    .into())
}
