//! `gauntlet tail`.

use std::path::PathBuf;

use clap::Args;
use gauntlet_model::text::printable;

use super::search::SearchFlags;
use super::{Exit, quoted, spare_databases, write_out};
use crate::search::{self, TailVerdict};

/// Estimate the chance of a rare failure, and find the mildest path that causes it
#[derive(Args)]
pub(super) struct Tail {
    /// A file, or a name from the library
    scenario: PathBuf,
    /// The property that may fail [default: the only one]
    #[arg(long, value_name = "NAME")]
    property: Option<String>,
    /// How many episodes it may run
    #[arg(long, value_name = "EPISODES", default_value = "10000", value_parser = super::search::episodes)]
    budget: u64,
    /// Write the mildest path that fails as a scenario
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Another gives an independent estimate [default: the scenario's first seed]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    flags: SearchFlags,
}

impl Tail {
    pub fn run(self) -> Exit {
        let Self { scenario, property, budget, out, seed, flags } = self;
        out.as_deref().map(spare_databases).transpose()?;
        let search = search::Tail { property, budget, seed };
        let finding = flags.run(&scenario, |gauntlet, batch, runner| search.run(gauntlet, batch, runner))?;
        let exit = flags.print(&finding)?;
        if let Some(path) = out {
            let name = printable(&quoted(&path.to_string_lossy()));
            match &finding.figures.file {
                Some(text) => {
                    write_out(&path, text.as_bytes())?;
                    if finding.figures.has_outside_code && path.parent() != scenario.parent() {
                        eprintln!(
                            "warning: a `command` runs from its file's folder, so {name} may need to be beside the scenario"
                        );
                    }
                    eprintln!("Next: gauntlet run {name}");
                }
                None => eprintln!("warning: there is no failing path to write, so {name} was left alone"),
            }
        }
        Ok(if flags.swarm.strict.is_set && finding.figures.verdict == TailVerdict::CannotTell {
            3
        } else {
            exit
        })
    }
}
