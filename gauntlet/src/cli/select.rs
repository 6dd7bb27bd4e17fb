//! Which scenarios a command is about, and the flags that override them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use gauntlet_model::Problem;
use gauntlet_scenarios::{Document, Seeds, Setting, library};
use serde_json::Value;

use super::folder::{FOLDER, Loaded, own_scenarios, scenarios_in};
use crate::{Error, Options};

const FORK_URL: &str = "GAUNTLET_FORK_URL";

pub(super) fn exported_fork_url() -> Option<String> {
    std::env::var(FORK_URL).ok().filter(|url| !url.is_empty())
}

#[derive(Args)]
pub(super) struct Selection {
    /// Files, folders, names from the library, or - for stdin [default: ./scenarios if it holds any, else the library]
    #[arg(value_name = "SCENARIO")]
    pub targets: Vec<PathBuf>,
    #[command(flatten)]
    pub overrides: Overrides,
}

#[derive(Args)]
pub(super) struct Overrides {
    /// Seeds 0 to N-1, or from A to before B
    #[arg(long, value_name = "N|A..B")]
    seeds: Option<Seeds>,
    /// Override a scenario's value, as in agents.guard.params.target_health=1.5
    #[arg(long = "set", value_name = "KEY=VALUE")]
    pub settings: Vec<Setting>,
    #[command(flatten)]
    pub world: WorldFlags,
}

#[derive(Args)]
#[command(next_help_heading = "World")]
pub(super) struct WorldFlags {
    /// Fork this RPC. GAUNTLET_FORK_URL does the same, and keeps its key off the command line
    #[arg(long, value_name = "URL")]
    pub fork_url: Option<String>,
    /// The block to fork [default: the newest]
    #[arg(long, value_name = "N")]
    pub block: Option<gauntlet_scenarios::BlockNumber>,
    /// Start from an anvil dump or a genesis file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["fork_url", "block"])]
    pub state: Option<PathBuf>,
    #[command(flatten)]
    pub network: NetworkFlags,
}

#[derive(Args)]
pub(super) struct NetworkFlags {
    /// Open no connection: a fork comes from the cache alone
    #[arg(long)]
    offline: bool,
    /// At most this many calls a second to the RPC, over all workers
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rpc_rate: Option<u32>,
    /// How long to keep retrying an RPC that does not answer
    #[arg(long, value_name = "DURATION", default_value = "20s", value_parser = gauntlet_model::real_time)]
    rpc_patience: Duration,
}

impl Selection {
    pub fn documents(&self) -> Result<Vec<Document>, Error> {
        let documents = match self.targets.as_slice() {
            [] => match own_scenarios()? {
                own if own.is_empty() => {
                    eprintln!("There is no scenario in ./{FOLDER}, so this is the built-in library");
                    library::documents()?
                }
                own => all_sound(own)?,
            },
            targets => targets.iter().map(|target| load(target)).collect::<Result<Vec<_>, _>>()?.concat(),
        };
        self.overrides.applied(documents)
    }
}

impl Overrides {
    /// The one scenario that a search is about.
    pub fn document(&self, target: &Path) -> Result<Document, Error> {
        let several = |all: Vec<Document>| {
            Error::BadInput(format!("{} holds {} scenarios; name one", target.display(), all.len()))
        };
        <[Document; 1]>::try_from(self.applied(load(target)?)?).map(|[only]| only).map_err(several)
    }

    fn applied(&self, mut documents: Vec<Document>) -> Result<Vec<Document>, Error> {
        for document in &mut documents {
            self.settings.iter().try_for_each(|setting| document.set(setting.clone()))?;
            if let Some(Seeds(seeds)) = &self.seeds {
                set(document, "seeds", format!("{}..{}", seeds.start, seeds.end).into())?;
            }
            self.world.apply(document)?;
        }
        if let Some(hint) = Document::edition_hint(&documents) {
            super::progress::notify(&hint);
        }
        Ok(documents)
    }
}

impl NetworkFlags {
    pub fn options(&self) -> Options {
        Options {
            offline: self.offline,
            rpc_rate: self.rpc_rate,
            rpc_patience: self.rpc_patience,
            notify: super::progress::notify,
            ..Options::default()
        }
    }
}

impl WorldFlags {
    fn apply(&self, document: &mut Document) -> Result<(), Error> {
        if let Some(file) = &self.state {
            for key in ["fork_url", "block", "date"] {
                document.unset_world(key);
            }
            // The flag's path is from the current folder, not from the scenario's.
            let is_here = document.folder.as_os_str().is_empty();
            let path =
                if is_here { file.clone() } else { std::path::absolute(file).map_err(Error::file(file))? };
            return set(document, "world.state", literal(&path.to_string_lossy()));
        }
        // A variable that is always exported must not take a scenario off the state file that it names.
        let exported = exported_fork_url().filter(|_| document.get("world.state").is_none());
        if let Some(url) = self.fork_url.as_ref().or(exported.as_ref()) {
            document.unset_world("state");
            set(document, "world.fork_url", literal(url))?;
        }
        let Some(block) = self.block else { return Ok(()) };
        document.unset_world("date");
        set(document, "world.block", block.0.into())
    }
}

/// Text that is to stay as it is: the shell has already expanded its variables.
fn literal(text: &str) -> Value {
    text.replace("${", "$${").into()
}

fn set(document: &mut Document, key: &str, value: Value) -> Result<(), Error> {
    Ok(document.set(Setting::new(key, value).map_err(Error::BadInput)?)?)
}

fn load(target: &Path) -> Result<Vec<Document>, Error> {
    let name = target.to_string_lossy();
    if target.is_dir() {
        let scenarios = scenarios_in(target)?;
        if scenarios.is_empty() {
            return Err(Error::BadInput(format!("{name} holds no .toml files that are scenarios")));
        }
        return all_sound(scenarios);
    }
    let own = Path::new(FOLDER).join(format!("{name}.toml"));
    let document = match library::text(&name) {
        _ if name == "-" => Document::read("stdin", std::io::stdin())?,
        _ if target.exists() => Document::load(target)?,
        _ if own.is_file() => Document::load(&own)?,
        Some(text) => Document::parse(&name, text)?,
        None => {
            let near =
                Problem::unknown("scenario", &name, library::SCENARIOS.iter().map(|(name, _)| name)).help;
            let hint = near
                .filter(|_| target.extension().is_none())
                .map(|help| format!(" ({help})"))
                .unwrap_or_default();
            return Err(Error::BadInput(format!(
                "`{name}` is not a file, a folder or a scenario in the library{hint}"
            )));
        }
    };
    Ok(vec![document])
}

fn all_sound(scenarios: Vec<Loaded>) -> Result<Vec<Document>, Error> {
    scenarios.into_iter().map(|(_, document)| Ok(document?)).collect()
}
