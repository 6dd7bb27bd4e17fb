//! `gauntlet validate`.

use clap::Args;
use gauntlet_model::text::{count, printable};

use super::select::Selection;
use super::{Exit, print, report};
use crate::{Document, Engine, Episode, Error, Gauntlet, Stop};

/// Check scenarios against their world, `setup` included, and store nothing
#[derive(Args)]
pub(super) struct Validate {
    #[command(flatten)]
    selection: Selection,
}

impl Validate {
    pub fn run(self) -> Exit {
        let mut gauntlet = Gauntlet::new(self.selection.overrides.world.network.options())?;
        let mut exit = 0;
        for document in self.selection.documents()? {
            match describe(&mut gauntlet, &document) {
                Ok(description) => print(&printable(&description))?,
                Err(error) => exit = exit.max(report(&error)),
            }
        }
        Ok(exit)
    }
}

fn describe(gauntlet: &mut Gauntlet, document: &Document) -> Result<String, Error> {
    let batch = gauntlet.prepare(std::slice::from_ref(document))?;
    for (stage, variant) in batch.stages().zip(document.variants()?) {
        match Episode::new(stage.clone(), 0, &Engine::Embedded)?.run_until(0) {
            Ok(()) => {}
            Err(Stop::Setup(problem)) => return Err(variant.locate(document, problem).into()),
            Err(other) => return Err(Error::CouldNotRun(other.to_string())),
        }
    }
    let mut text = format!("✓ {}", document.file);
    if let Some(scenario) = batch.stages().next().map(|stage| stage.scenario()) {
        let sizes = [
            count(scenario.agents.len(), "agent"),
            count(scenario.properties.len(), "property"),
            count(scenario.last_step() + 1, "step"),
            count(batch.stages().count(), "variant"),
            count(batch.episode_count(), "episode"),
        ];
        text += &format!(": {}\n", sizes.join(", "));
    }
    let mut notes: Vec<_> = batch
        .stages()
        .map(|stage| [stage.scenario().notes.clone(), stage.market.plan.notes()].concat())
        .collect();
    notes.dedup();
    text.extend(notes.iter().flatten().take(20).map(|note| gauntlet_reports::grid::indented(note)));
    text.extend(batch.worlds().iter().map(|world| format!("  on {world}\n")));
    Ok(text)
}
