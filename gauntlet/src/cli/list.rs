//! `gauntlet list`.

use clap::Args;
use gauntlet_model::text::printable;
use gauntlet_reports::grid::grid;
use gauntlet_scenarios::{Document, library};
use serde_json::{Value, json};

use super::folder::own_scenarios;
use super::{Exit, print, print_json};
use crate::Error;

/// List the library's scenarios and those in ./scenarios, or print one to copy
#[derive(Args)]
pub(super) struct List {
    /// A scenario of the library, whose file is printed
    name: Option<String>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

impl List {
    pub fn run(self) -> Exit {
        if let Some(name) = &self.name {
            let known = library::SCENARIOS.iter().map(|(name, _)| name);
            print(
                library::text(name)
                    .ok_or_else(|| gauntlet_model::Problem::unknown("scenario", name, known))?,
            )?;
            return Ok(0);
        }
        // The library can be listed whatever is wrong with the folder.
        let own =
            own_scenarios().inspect_err(|error| eprintln!("warning: {}", printable(&error.to_string())));
        let own = own.unwrap_or_default().into_iter().map(|(path, loaded)| match loaded {
            Ok(document) => entry(&document, "file"),
            Err(error) => {
                json!({ "name": path, "source": "file", "description": Error::from(error).to_string() })
            }
        });
        let entries: Vec<_> =
            own.chain(library::documents()?.iter().map(|document| entry(document, "library"))).collect();
        if self.json {
            return print_json(&entries).map(|()| 0);
        }
        let text = |entry: &Value, key: &str| entry[key].as_str().unwrap_or_default().to_owned();
        let rows = entries.iter().map(|entry| vec![text(entry, "name"), text(entry, "description")]);
        print(&grid(&["scenario", "what it tests"], rows, |_| false)).map(|()| 0)
    }
}

fn entry(document: &Document, source: &str) -> Value {
    json!({ "name": document.file, "source": source, "description": document.get("description") })
}
