//! Other people's clients, at pinned versions, from npm and PyPI. Each set is installed once.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{cache_dir, skip};

const NPM: &str = "viem@2.58.13 ethers@6.17.0 @modelcontextprotocol/sdk@1.32.3 zod@4.6.7 ajv@8.20.0 playwright-core@1.66.1 \
    @foundry-rs/cast@1.7.1";
const PYPI: &str = "web3==8.0.0 scipy==1.17.1 duckdb==1.5.6 duckdb-cli==1.5.6";

/// Fills a folder, unless it was filled with these packages before. Other tests wait meanwhile.
fn installed(name: &str, packages: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let folder = cache_dir().join(name);
    std::fs::create_dir_all(&folder).unwrap();
    let lock = std::fs::File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    if std::fs::read_to_string(folder.join("installed")).ok().as_deref() != Some(packages) {
        install(&folder);
        std::fs::write(folder.join("installed"), packages).unwrap();
    }
    folder
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

/// viem, ethers, the official MCP SDK, Playwright and cast.
pub fn node_modules() -> PathBuf {
    node_modules_of("node", NPM)
}

/// `packages` have white space between them.
pub fn node_modules_of(name: &str, packages: &str) -> PathBuf {
    let install = |folder: &Path| {
        let flags = ["install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefix"];
        run(Command::new("npm").args(flags).arg(folder).args(packages.split_whitespace()));
    };
    installed(name, packages, install).join("node_modules")
}

pub fn cast() -> PathBuf {
    foundry_tool(&node_modules(), "cast")
}

/// The binary itself, since its launcher hides its exit code.
pub fn foundry_tool(node_modules: &Path, name: &str) -> PathBuf {
    let packages = std::fs::read_dir(node_modules.join("@foundry-rs")).unwrap();
    packages
        .map(|package| package.unwrap().path().join("bin").join(name))
        .find(|path| path.is_file())
        .unwrap()
}

/// The `bin` folder of a Python environment with these packages. Without Python, the test is said to be skipped.
pub fn python_with(name: &str, packages: &str) -> Option<PathBuf> {
    if !Command::new("python3")
        .args(["-c", "import ensurepip"])
        .output()
        .is_ok_and(|ran| ran.status.success())
    {
        return skip("a test needs Python 3 with venv, and there is none");
    }
    let install = |folder: &Path| {
        run(Command::new("python3").args(["-m", "venv"]).arg(folder));
        run(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(packages.split(' ')));
    };
    Some(installed(name, packages, install).join("bin"))
}

/// With all that the tests and the linters of Gauntlet's own package need, but not that package.
pub fn python_for_package() -> Option<PathBuf> {
    let pinned = std::fs::read_to_string(crate::root().join("python/requirements-dev.txt")).unwrap();
    python_with("python-package", &Vec::from_iter(pinned.lines()).join(" "))
}

/// With web3.py, scipy, and DuckDB's own client and command line.
pub fn python() -> Option<PathBuf> {
    python_with("python", PYPI)
}
