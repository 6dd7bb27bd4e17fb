//! `gauntlet tune`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::Exit;
use super::search::SearchFlags;
use crate::search::{self, Goal, Range};

/// Find the best setting that keeps the properties, and judge it on futures that it has not met
#[derive(Args)]
#[command(group(ArgGroup::new("goal").required(true)))]
pub(super) struct Tune {
    /// A file, or a name from the library
    scenario: PathBuf,
    /// A key and its range, as in agents.guard.params.target_health=1.1..2. There may be several
    #[arg(long, value_name = "KEY=A..B", required = true, num_args = 1..)]
    vary: Vec<Range>,
    /// The figure whose mean is to be highest: pnl, vs-hold, or SQL over `outcomes` and `performance`, such as sharpe
    #[arg(long, value_name = "METRIC", group = "goal", allow_hyphen_values = true)]
    maximize: Option<String>,
    /// Or lowest, such as drawdown or gas
    #[arg(long, value_name = "METRIC", group = "goal", allow_hyphen_values = true)]
    minimize: Option<String>,
    /// Whose figure it is [default: the agent whose keys are varied]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How many episodes it may run [default: about 30 times the seeds, for each key]
    #[arg(long, value_name = "EPISODES", value_parser = super::search::episodes)]
    budget: Option<u64>,
    /// Another tries other settings
    #[arg(long, value_name = "N", default_value = "0")]
    seed: u64,
    #[command(flatten)]
    flags: SearchFlags,
}

impl Tune {
    pub fn run(self) -> Exit {
        let Self { scenario, vary, maximize, minimize, agent, budget, seed, flags } = self;
        let goal = if maximize.is_some() { Goal::Maximize } else { Goal::Minimize };
        let search = search::Tune {
            ranges: vary,
            goal,
            metric: maximize.or(minimize).unwrap_or_default(),
            agent,
            budget,
            seed,
        };
        flags.print(&flags.run(&scenario, |gauntlet, batch, runner| search.run(gauntlet, batch, runner))?)
    }
}
