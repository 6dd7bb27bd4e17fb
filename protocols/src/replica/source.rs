//! Compiling a protocol whose makers publish only its source.

use std::path::Path;

use gauntlet_setup::Package;
use gauntlet_setup::solc::Compiler;
use serde_json::{Map, Value, json};

use super::ReplicaError;

pub(crate) struct Source {
    pub compiler: Compiler,
    /// Each with the start that imports give its paths. The first is the protocol's own, and has none.
    pub packages: &'static [(&'static str, Package)],
    /// Gauntlet's own files, with their text.
    pub own: &'static [(&'static str, &'static str)],
    /// The files whose contracts are wanted.
    pub files: &'static [&'static str],
    /// solc's `settings`, but for what it is to give.
    pub settings: fn() -> Value,
}

impl Source {
    /// solc's `contracts`. `announce` is called if that is not in the cache, and so takes a while.
    pub(super) fn compile(&self, cache_dir: &Path, announce: impl FnOnce()) -> Result<Value, ReplicaError> {
        let wanted = json!({ "*": ["evm.bytecode.object", "evm.bytecode.linkReferences"] });
        let mut settings = (self.settings)();
        settings["metadata"] = json!({ "bytecodeHash": "none" });
        settings["outputSelection"] = self.files.iter().map(|file| (*file, wanted.clone())).collect();
        let input =
            json!({ "language": "Solidity", "sources": self.sources(cache_dir)?, "settings": settings })
                .to_string();
        if !self.compiler.has_compiled(cache_dir, &input) {
            announce();
        }
        let output = self.compiler.compile(cache_dir, &input)?;
        let mut output: Value =
            serde_json::from_str(&output).map_err(|error| ReplicaError::Build(error.to_string()))?;
        match output["contracts"].take() {
            Value::Null => Err(ReplicaError::Build(format!("it did not compile: {}", output["errors"]))),
            contracts => Ok(contracts),
        }
    }

    /// The files, and all that they import.
    fn sources(&self, cache_dir: &Path) -> Result<Map<String, Value>, ReplicaError> {
        let mut sources = Map::new();
        let mut unread: Vec<String> = self.files.iter().map(|file| (*file).to_owned()).collect();
        while let Some(file) = unread.pop() {
            if !sources.contains_key(&file) {
                let content = self.read(cache_dir, &file)?;
                unread.extend(imports(&content).map(|import| resolve(&file, import)));
                sources.insert(file, json!({ "content": content }));
            }
        }
        sources.sort_keys();
        Ok(sources)
    }

    fn read(&self, cache_dir: &Path, file: &str) -> Result<String, ReplicaError> {
        if let Some((_, text)) = self.own.iter().find(|(name, _)| *name == file) {
            return Ok((*text).to_owned());
        }
        let mut packages = self.packages.iter().rev();
        let path = packages
            .find_map(|(start, package)| Some(package.folder(cache_dir).join(file.strip_prefix(start)?)));
        super::builder::read_installed(&path.unwrap_or_default())
    }
}

fn imports(source: &str) -> impl Iterator<Item = &str> {
    source.split("\nimport ").skip(1).filter_map(|statement| statement.split(['"', '\'']).nth(1))
}

/// An import's path from the root, where it may be relative to the file that has it.
fn resolve(file: &str, import: &str) -> String {
    if !import.starts_with('.') {
        return import.to_owned();
    }
    let mut parts: Vec<&str> = file.split('/').collect();
    parts.pop();
    for part in import.split('/') {
        match part {
            ".." => drop(parts.pop()),
            "." | "" => {}
            name => parts.push(name),
        }
    }
    parts.join("/")
}
