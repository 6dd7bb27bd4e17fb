//! What `threshold`, `tail` and `tune` share.

use std::path::Path;

use clap::Args;
use serde::Serialize;

use super::models::ModelFlags;
use super::progress::SearchProgress;
use super::run::SwarmFlags;
use super::select::Overrides;
use super::{Exit, print, print_json};
use crate::search::{Finding, Runner};
use crate::{Batch, Error, Gauntlet, Options};

#[derive(Args)]
pub(super) struct SearchFlags {
    #[command(flatten)]
    pub swarm: SwarmFlags,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    models: ModelFlags,
}

impl SearchFlags {
    pub fn run<T>(
        &self,
        scenario: &Path,
        search: impl FnOnce(&Gauntlet, &Batch, Runner) -> Result<Finding<T>, Error>,
    ) -> Result<Finding<T>, Error> {
        let document = self.overrides.document(scenario)?;
        let options = self.overrides.world.network.options();
        let mut gauntlet =
            Gauntlet::new(Options { outside: self.models.options(options.offline), ..options })?;
        let batch = gauntlet.prepare(&[document])?;
        let options = self.swarm.options(self.swarm.engine.open(&batch.worlds())?)?;
        let progress = SearchProgress::default();
        search(&gauntlet, &batch, Runner::new(&options, &|episodes, budget| progress.show(episodes, budget))?)
    }

    pub fn print<T: Serialize>(&self, finding: &Finding<T>) -> Exit {
        if self.swarm.json { print_json(finding) } else { print(&finding.told.to_string()) }?;
        Ok(if self.swarm.strict.is_set && finding.with_caveats > 0 { 3 } else { finding.exit_code })
    }
}

/// A budget, which may have `_` or `,` between its thousands.
pub(super) fn episodes(text: &str) -> Result<u64, String> {
    text.trim()
        .replace(['_', ','], "")
        .parse()
        .map_err(|_| "it is a number of episodes, such as 10000".to_owned())
}
