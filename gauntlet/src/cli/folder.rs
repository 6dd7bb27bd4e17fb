//! The scenarios in a folder, which may hold other programs' TOML files too.

use std::path::{Path, PathBuf};

use gauntlet_model::text::printable;
use gauntlet_scenarios::{Document, ScenarioError};

use crate::Error;

/// Where a project keeps its scenarios.
pub(super) const FOLDER: &str = "scenarios";

/// Nobody takes these for scenarios, so passing over one is no news.
const WELL_KNOWN: [&str; 6] =
    ["Cargo.toml", "clippy.toml", "foundry.toml", "pyproject.toml", "ruff.toml", "rustfmt.toml"];

/// A scenario's file, and what came of reading it.
pub(super) type Loaded = (PathBuf, Result<Document, ScenarioError>);

/// By name. A file that cannot be read as TOML counts as a scenario, since it may be one.
pub(super) fn scenarios_in(folder: &Path) -> Result<Vec<Loaded>, Error> {
    let mut scenarios = Vec::new();
    for path in toml_files(folder).map_err(Error::file(folder))? {
        let loaded = Document::load(&path);
        if loaded.as_ref().map_or(true, Document::is_meant_as_scenario) {
            scenarios.push((path, loaded));
        } else if !WELL_KNOWN.iter().any(|name| path.ends_with(name)) {
            let path = printable(&path.to_string_lossy());
            eprintln!(
                "warning: skipping {path}, which is not a scenario: it has no `duration`, `step` or `agents`"
            );
        }
    }
    Ok(scenarios)
}

/// Those of the project in the current folder.
pub(super) fn own_scenarios() -> Result<Vec<Loaded>, Error> {
    let folder = Path::new(FOLDER);
    if folder.is_dir() { scenarios_in(folder) } else { Ok(Vec::new()) }
}

/// Hidden files are editors' and systems' own.
fn toml_files(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.ends_with(".toml") && !name.starts_with('.') && !entry.path().is_dir() {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}
