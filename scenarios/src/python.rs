//! A strategy in Python, with the modules beside it that it imports. They are part of it, so they are stored with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gauntlet_model::Problem;
use indexmap::IndexMap;

use crate::files::Files;
use crate::{AgentSpec, Scenario};

/// What a source that is in the scenario itself is called.
const UNNAMED: &str = "its source";
const MAX_MODULES: usize = 1_000;

impl Scenario {
    /// The name and text of an agent's Python strategy, and then of each module that is stored with it.
    pub fn python_files<'a>(&'a self, agent: &'a AgentSpec) -> impl Iterator<Item = (&'a str, &'a str)> {
        let names = agent.python.iter().chain(&agent.python_modules);
        names.map(|name| (if name.contains('\n') { UNNAMED } else { name.as_str() }, self.text(name)))
    }

    /// All the text of an agent's strategy, if that is in Rhai or Python.
    pub fn code<'a>(&'a self, agent: &'a AgentSpec) -> impl Iterator<Item = &'a str> {
        agent.script.iter().chain(&agent.python).chain(&agent.python_modules).map(|name| self.text(name))
    }
}

/// Its files by name. `inline` are those under `[files]`: a strategy that is there has all its modules there too.
pub(crate) fn with_imports(
    written: &str,
    inline: &IndexMap<String, String>,
    files: &Files,
) -> Result<BTreeMap<String, String>, Problem> {
    let (is_source, is_inline) = (written.contains('\n'), inline.contains_key(written));
    let text = |name: &str| match inline.get(name) {
        Some(text) if is_inline || is_source => Ok(Some(text.clone())),
        _ if name == written || (!is_inline && files.has(name)) => files.text(name).map(Some),
        _ => Ok(None),
    };
    let root = Path::new(if is_source { "" } else { written }).with_file_name("");
    let mut found = BTreeMap::new();
    let mut unread = if is_source { imported(written, &root, &root) } else { vec![PathBuf::from(written)] };
    while let Some(path) = unread.pop() {
        let name = path.to_string_lossy().into_owned();
        if !found.contains_key(&name)
            && let Some(source) = text(&name)?
        {
            unread.extend(imported(&source, &root, &path.with_file_name("")));
            found.insert(name, source);
        }
        if found.len() > MAX_MODULES {
            return Err(Problem::new(format!(
                "it imports more than the limit of {MAX_MODULES} files beside it"
            ))
            .help("install them as a package"));
        }
    }
    Ok(found)
}

/// Each file that a source's imports may mean. It errs towards more: an import may be in a docstring. `root` is the
/// strategy's folder, and `here` the source's own.
fn imported(source: &str, root: &Path, here: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for module in modules(source) {
        let dots = module.len() - module.trim_start_matches('.').len();
        let from = if dots == 0 { Some(root) } else { here.ancestors().nth(dots - 1) };
        let Some(mut path) = from.filter(|from| from.starts_with(root)).map(Path::to_owned) else { continue };
        for part in module.split('.').filter(|part| !part.is_empty()) {
            path.push(part);
            files.extend([path.with_extension("py"), path.join("__init__.py")]);
        }
    }
    files
}

/// Dotted names. `from a import b` gives `a.b`, whether or not `b` is a module.
fn modules(source: &str) -> Vec<String> {
    let joined = source.replace("\\\n", " ");
    let lines: Vec<&str> = joined.lines().map(|line| line.split('#').next().unwrap_or_default()).collect();
    let mut modules = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        for statement in line.split([';', ':']).map(str::trim_start) {
            let package = statement.strip_prefix("from ").and_then(|rest| rest.split_once(" import"));
            let Some((package, names)) =
                package.or(statement.strip_prefix("import ").map(|names| ("", names)))
            else {
                continue;
            };
            let mut names = vec![names];
            if names[0].contains('(') {
                let unclosed = lines[index..].iter().take_while(|line| !line.contains(')')).count();
                names.extend(lines[index + 1..].iter().take(unclosed));
            }
            let package = package.trim();
            let dot = if package.is_empty() || package.ends_with('.') { "" } else { "." };
            let names = names.iter().flat_map(|names| names.split([',', '(', ')']));
            let names = names.filter_map(|name| name.split_whitespace().next());
            modules.extend(names.map(|name| format!("{package}{dot}{}", name.trim_matches('*'))));
        }
    }
    modules.retain(|module| module.chars().all(|letter| letter.is_alphanumeric() || "._".contains(letter)));
    modules
}
