//! The scenarios in a folder, which may hold other programs' TOML files too.

use std::path::{Path, PathBuf};

use gauntlet_model::text::printable;
use gauntlet_scenarios::{Document, ScenarioError, library};

use crate::Error;

/// Where a project keeps its scenarios.
pub(super) const FOLDER: &str = "scenarios";

/// Nobody takes these for scenarios, so passing over one is no news.
const WELL_KNOWN: [&str; 6] =
    ["Cargo.toml", "clippy.toml", "foundry.toml", "pyproject.toml", "ruff.toml", "rustfmt.toml"];

/// Scenarios that would be passed over are looked for this many folders down.
const DEEPEST: usize = 3;

/// A scenario's file, and what came of reading it.
pub(super) type Loaded = (PathBuf, Result<Document, ScenarioError>);

/// By name. A file that cannot be read as TOML counts as a scenario, since it may be one.
pub(super) fn scenarios_in(folder: &Path) -> Result<Vec<Loaded>, Error> {
    let mut scenarios = Vec::new();
    for path in entries(folder).map_err(Error::file(folder))?.into_iter().filter(|path| is_toml(path)) {
        let loaded = Document::load(&path);
        if loaded.as_ref().map_or(true, Document::is_meant_as_scenario) {
            scenarios.push((path, loaded));
        } else if !WELL_KNOWN.iter().any(|name| path.ends_with(name)) {
            warn(&format!(
                "skipping {}, which is not a scenario: it has no `duration`, `step` or `agents`",
                path.display()
            ));
        }
    }
    if let Some(stray) = stray_scenario(folder, 0) {
        let (folder, stray) = (folder.display(), stray.display());
        let advice = format!(
            "{stray} looks like a scenario, but only the .toml files right in {folder} are taken; name it or its folder"
        );
        if scenarios.is_empty() {
            return Err(Error::BadInput(advice));
        }
        warn(&advice);
    }
    Ok(scenarios)
}

/// Those of the project in the current folder.
pub(super) fn own_scenarios() -> Result<Vec<Loaded>, Error> {
    let folder = Path::new(FOLDER);
    if folder.is_dir() { scenarios_in(folder) } else { Ok(Vec::new()) }
}

fn warn(warning: &str) {
    eprintln!("warning: {}", printable(warning));
}

/// The first scenario that is in a folder beneath, or that was saved under a name such as `crash.toml.txt`.
fn stray_scenario(folder: &Path, depth: usize) -> Option<PathBuf> {
    entries(folder).unwrap_or_default().into_iter().find_map(|path| {
        if path.is_dir() {
            let is_searched =
                depth < DEEPEST && !["node_modules", "target"].iter().any(|name| path.ends_with(name));
            return is_searched.then(|| stray_scenario(&path, depth + 1)).flatten();
        }
        let is_misnamed =
            [".toml.txt", ".tml", ".toml "].iter().any(|ending| lower_case_name(&path).ends_with(ending));
        let is_stray = (is_misnamed || (depth > 0 && is_toml(&path))) && !is_of_the_library(&path);
        (is_stray && Document::load(&path).is_ok_and(|document| document.is_meant_as_scenario()))
            .then_some(path)
    })
}

/// As in Gauntlet's own checkout.
fn is_of_the_library(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.ends_with("library"))
        && path.file_stem().is_some_and(|name| library::text(&name.to_string_lossy()).is_some())
}

fn lower_case_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_toml(path: &Path) -> bool {
    lower_case_name(path).ends_with(".toml") && !path.is_dir()
}

/// By name, less the hidden ones, which are editors' and systems' own.
fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths =
        std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| !lower_case_name(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}
