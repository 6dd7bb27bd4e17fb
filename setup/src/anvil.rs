//! Foundry's anvil, from Foundry's own npm packages.

use std::env::consts::{ARCH, OS};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::{Package, SetupError, data_dir};

const PROGRAM: &str = "bin/anvil";

/// Installs the pinned anvil, unless it is there already, and returns its path.
pub fn install() -> Result<PathBuf, SetupError> {
    let program = package()?.install(&data_dir()?)?.join(PROGRAM);
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).map_err(SetupError::at(&program))?;
    Ok(program)
}

/// The copy that [`install`] made, if it has.
pub fn installed() -> Option<PathBuf> {
    Some(package().ok()?.folder(&data_dir().ok()?).join(PROGRAM)).filter(|program| program.is_file())
}

fn package() -> Result<Package, SetupError> {
    let (name, sha512) = match (OS, ARCH) {
        ("linux", "x86_64") => (
            "@foundry-rs/anvil-linux-amd64",
            "+XmShybEaxfCrr0OUUZwYEy2OnYZt5pHH9TzBtLv3+VrK0O/ANuNSVEahqNhKHlgX7GRJ59383ofNhxkRWIYTg==",
        ),
        ("linux", "aarch64") => (
            "@foundry-rs/anvil-linux-arm64",
            "ykHJmFOGdBR8+9smOKBm9ZZDCCCkLQctiHOAddLvmYx9mPeBDMfq6jP51hKYsO5MG8ClPLSlWe+JpiXPjoXgBQ==",
        ),
        ("macos", "x86_64") => (
            "@foundry-rs/anvil-darwin-amd64",
            "OgwzwY+FsGrsPyDv4mmbhOwARO8s37YHrm2qaNzgSH4VlKnXgJCrnoT7bpgOhLyBPtxXjBT8L2E3b79deesXRg==",
        ),
        ("macos", "aarch64") => (
            "@foundry-rs/anvil-darwin-arm64",
            "JNeu3+A3f/npXLn8SR8EahVcqE7BpO9VQZMcPvSIy27/RNc1GsoEBvSLR99aSvt8sGKWAgNg/EzrtjAPq6mxcA==",
        ),
        _ => {
            return Err(SetupError::Platform {
                what: "anvil",
                platform: format!("{OS} on {ARCH}"),
                remedy: "install Foundry and set GAUNTLET_ANVIL",
            });
        }
    };
    Ok(Package { name, version: "1.7.1", sha512, keep: &[PROGRAM] })
}
