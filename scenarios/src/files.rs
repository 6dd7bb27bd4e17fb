//! The files that a scenario names. What is needed of each goes into its settings, so that those stand alone.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gauntlet_model::Problem;
use gauntlet_model::limits::{MAX_ATTACHMENT_BYTES, MAX_PRICE_FILE_BYTES, MAX_SCENARIO_BYTES};
use gauntlet_model::text::decode;
use serde_json::Value;

use crate::prices::{Layout, Series};
use crate::{Scenario, contracts, declaration, python};

/// Reads files for all the variants of a scenario.
pub struct Files {
    folder: PathBuf,
    /// Where price files are looked for first.
    stored_folder: Option<PathBuf>,
    series: BTreeMap<(String, Layout), Arc<Series>>,
}

impl Files {
    pub fn in_folder(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), stored_folder: None, series: BTreeMap::new() }
    }

    /// For settings that were stored, of a scenario that was in `folder`.
    pub(crate) fn for_stored(folder: &Path) -> Self {
        Self { stored_folder: Some(folder.to_owned()), ..Self::in_folder("".as_ref()) }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.folder.join(name).is_file()
    }

    pub(crate) fn text(&self, name: &str) -> Result<String, Problem> {
        let bytes = read(&self.folder.join(name), MAX_ATTACHMENT_BYTES)
            .map_err(|cause| Problem::new(format!("{name}: {cause}")))?;
        Ok(plain_lines(&decode(&bytes)))
    }

    pub(crate) fn series(&mut self, name: &str, layout: &Layout) -> Result<Arc<Series>, Problem> {
        let key = (name.to_owned(), layout.clone());
        if let Some(series) = self.series.get(&key) {
            return Ok(series.clone());
        }
        let as_stored =
            self.stored_folder.as_ref().map(|folder| folder.join(name)).filter(|path| path.exists());
        let bytes = read(&as_stored.unwrap_or_else(|| self.folder.join(name)), MAX_PRICE_FILE_BYTES)
            .map_err(|cause| Problem::new(format!("{name}: {cause}")))?;
        let series = Arc::new(Series::parse(name, bytes, layout)?);
        Ok(self.series.entry(key).or_insert(series).clone())
    }
}

impl Scenario {
    /// The text of a file that it names. A value of several lines is its own text.
    pub fn text<'a>(&'a self, written: &'a str) -> &'a str {
        self.files.get(written).map_or(written, String::as_str)
    }

    /// The ABI and any creation code of one of its contracts, as JSON.
    #[doc(hidden)]
    pub fn artifact(&self, contract: &str, file: &str) -> String {
        let file: Value = serde_json::from_str(self.text(file)).unwrap_or_default();
        file["contracts"][""].get(contract).unwrap_or(&file).to_string()
    }

    /// Reads each file that is not under `[files]` already, and drops those there that nothing names.
    pub(crate) fn attach(&mut self, files: &mut Files, settings: &mut Value) -> Result<(), Problem> {
        let inline = std::mem::take(&mut self.files);
        let text = |name: &str| inline.get(name).cloned().map_or_else(|| files.text(name), Ok);
        for (agent, spec) in &self.agents {
            if let Some(name) = spec.script.as_ref().filter(|script| !script.contains('\n')) {
                self.files.insert(
                    name.clone(),
                    text(name).map_err(|problem| problem.at("script").at(agent).at("agents"))?,
                );
            }
        }
        for (agent, spec) in &mut self.agents {
            let Some(written) = &spec.python else { continue };
            let found = python::with_imports(written, &inline, files);
            let found = found.map_err(|problem| problem.at("python").at(agent).at("agents"))?;
            spec.python_modules = found.keys().filter(|name| *name != written).cloned().collect();
            self.files.extend(found);
        }
        for (agent, spec) in &self.agents {
            let here = |problem: Problem| problem.at(agent).at("agents");
            if let Some(name) = spec.llm.as_ref().and_then(|llm| llm["prompt_file"].as_str()) {
                self.files.insert(
                    name.to_owned(),
                    text(name).map_err(|problem| here(problem.at("prompt_file").at("llm")))?,
                );
            }
            if let Some(name) = &spec.tools_file {
                self.files.insert(
                    name.clone(),
                    own_tools(name, &text).map_err(|problem| here(problem.at("tools_file")))?,
                );
            }
        }
        for (contract, spec) in &self.contracts {
            let here = |problem: Problem| problem.at(contract).at("contracts");
            let (key, name) = spec.file().map_err(here)?;
            let text = text(name).map_err(|problem| here(problem.at(key)))?;
            let sharing = || {
                self.contracts.iter().filter(|(_, other)| other.file().is_ok_and(|(_, file)| file == name))
            };
            let is_deployed = sharing().any(|(_, other)| other.artifact.is_some());
            let condensed =
                contracts::condense(&text, sharing().map(|(contract, _)| contract.as_str()), is_deployed);
            let unreadable = |cause| here(Problem::new(format!("{name}: {cause}")).at(key));
            self.files.insert(name.to_owned(), condensed.map_err(unreadable)?);
        }
        for (name, written) in &self.written_protocols {
            let whole = declaration::with_files(name, written, &text, &mut self.files);
            self.protocols.insert(name.clone(), whole.map_err(|problem| problem.at(name).at("protocols"))?);
        }
        if let Some(table) = settings.as_object_mut() {
            table.shift_remove("files");
            table.extend(
                (!self.files.is_empty()).then(|| ("files".to_owned(), Value::from_iter(self.files.clone()))),
            );
        }
        Ok(())
    }
}

/// A TOML or JSON file of tools as JSON, with the text of its script as `source`.
fn own_tools(name: &str, text: &dyn Fn(&str) -> Result<String, Problem>) -> Result<String, Problem> {
    let mut file = toml_or_json(name, &text(name)?)?;
    let script = file["script"].as_str().ok_or_else(|| {
        Problem::new(format!("{name} needs a `script`: the Rhai file with its tools' functions"))
    })?;
    if file["source"].is_null() {
        file["source"] = text(&Path::new(name).with_file_name(script).to_string_lossy())?.into();
    }
    Ok(file.to_string())
}

pub(crate) fn toml_or_json(name: &str, written: &str) -> Result<Value, Problem> {
    serde_json::from_str(written).or_else(|_| {
        crate::toml_value::parse(written).map(|(value, _)| value).map_err(|error| {
            let line = written[..error.span().unwrap_or_default().start].matches('\n').count() + 1;
            Problem::new(format!("{name}:{line}: {}", error.message()))
        })
    })
}

pub(crate) fn read(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
    if file.metadata().is_ok_and(|metadata| metadata.len() > limit) {
        return Err(over(limit));
    }
    read_all(file, limit)
}

pub(crate) fn read_all(stream: impl Read, limit: u64) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let size = stream.take(limit + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if size as u64 > limit { Err(over(limit)) } else { Ok(bytes) }
}

fn over(limit: u64) -> String {
    format!("it is over the limit of {} MiB", limit >> 20)
}

/// Without a byte order mark, and with Unix line ends.
pub(crate) fn plain_lines(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// A small text file, however it was saved. The error says what is wrong with it.
pub fn read_text(path: &Path) -> Result<String, String> {
    Ok(plain_lines(&decode(&read(path, MAX_SCENARIO_BYTES)?)))
}
