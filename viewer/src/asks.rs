//! All that the page can ask. `page/src/answers.ts` has the shape of each answer.

use gauntlet_grimoire::GrimoireError;
use serde::Deserialize;
use serde_json::json;

use crate::actions::{Branch, Shrink};
use crate::episodes::Listing;
use crate::{Answer, Viewer, comparison, episode, episodes, moments, runs, series, sql};

#[derive(Deserialize)]
#[serde(tag = "ask", rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Ask {
    Pulse,
    Runs { page: u32 },
    Run { run: String },
    Figures { run: String },
    Episodes(Listing),
    Distribution { run: String, variant: String, agent: String },
    Episode { episode: String },
    Tree { episode: String },
    Comparison { episode: String, over: Option<String> },
    Series { episode: String, agents: Vec<String>, others: Vec<String> },
    Moments { episode: String, from: i32, to: i32 },
    Unstored { episode: String },
    Traces { episode: String, step: i32 },
    Builtins,
    Schema,
    Sql { query: String },
    Csv { query: String },
    Branch(Branch),
    Shrink(Shrink),
    Export { episode: String },
}

impl Viewer {
    pub(crate) fn answer(&self, ask: Ask) -> Answer {
        let reader = || self.grimoire.reader();
        match ask {
            Ask::Pulse => Ok(json!({ "db": self.db.to_string_lossy(), "pulse": self.grimoire.pulse() })),
            Ask::Runs { page } => match reader() {
                Err(GrimoireError::Missing(_)) => Ok(json!({ "runs": [], "has_more": false })),
                reader => runs::page(&reader?, page),
            },
            Ask::Run { run } => runs::one(&reader()?, &run),
            Ask::Figures { run } => self.simulator.figures(&reader()?, &run),
            Ask::Episodes(listing) => episodes::list(&reader()?, &listing),
            Ask::Distribution { run, variant, agent } => {
                episodes::distribution(&reader()?, &run, &variant, &agent)
            }
            Ask::Episode { episode } => episode::describe(&reader()?, &episode),
            Ask::Tree { episode } => comparison::tree(&reader()?, &episode),
            Ask::Comparison { episode, over } => comparison::beside(&reader()?, &episode, over.as_deref()),
            Ask::Series { episode, agents, others } => series::lines(&reader()?, &episode, &agents, &others),
            Ask::Moments { episode, from, to } => moments::between(&reader()?, &episode, from, to),
            Ask::Unstored { episode } => self.simulator.unstored(reader()?, &episode),
            Ask::Traces { episode, step } => self.simulator.traces(reader()?, &episode, step),
            Ask::Builtins => self.simulator.builtins(),
            Ask::Schema => sql::help(&reader()?),
            Ask::Sql { query } => sql::table(&reader()?, &query),
            Ask::Csv { query } => sql::csv(&reader()?, &query),
            Ask::Branch(branch) => self.branch(&branch),
            Ask::Shrink(shrink) => self.shrink(&shrink),
            Ask::Export { episode } => self.export(&episode),
        }
    }
}
