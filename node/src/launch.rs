//! The command that starts a program, with its environment.

use std::path::{Path, PathBuf};
use std::process::Command;

use gauntlet_agents::{Turn, secrets};
use gauntlet_episode::ProgramSpec;
use gauntlet_model::Problem;

/// The user's own, and then Gauntlet's folder, for `gauntlet exec`.
fn search_path() -> Vec<PathBuf> {
    let own = std::env::current_exe().ok().and_then(|binary| binary.parent().map(Path::to_owned));
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).chain(own).collect()
}

pub(crate) fn find_program(spec: &ProgramSpec) -> Result<PathBuf, Problem> {
    let name = &spec.command[0];
    let folders = if name.contains('/') { vec![PathBuf::new()] } else { search_path() };
    let found =
        folders.into_iter().map(|folder| spec.folder.join(folder).join(name)).find(|path| path.is_file());
    let help = "give a name on PATH, or a path from the scenario's folder such as ./bot, \
                and each argument as an entry of its own";
    found.ok_or_else(|| Problem::new(format!("there is no program `{name}`")).help(help))
}

/// `url` is its endpoint's.
pub(crate) fn command(
    spec: &ProgramSpec,
    turn: &Turn,
    url: &str,
    state_folder: &Path,
) -> Result<Command, Problem> {
    let mut command = Command::new(find_program(spec)?);
    command.args(&spec.command[1..]).current_dir(&spec.folder);
    secrets::withhold_from(&mut command);
    command.envs(spec.signer.private_key().map(|key| ("PRIVATE_KEY", key.to_string())));
    command.envs(["RPC_URL", "ETH_RPC_URL", "GAUNTLET_URL", "BUNDLER_URL"].map(|name| (name, url)));
    command.env("WS_URL", url.replacen("http", "ws", 1)).env("GAUNTLET_MCP_URL", format!("{url}/mcp"));
    command.env("AGENT_ADDRESS", turn.address().to_string()).env("AGENT_NAME", turn.name());
    command.env("GAUNTLET_STEP", turn.step().to_string()).env("GAUNTLET_PARAMS", spec.params.to_string());
    command.env("GAUNTLET_STATE_DIR", state_folder).env("PYTHONUNBUFFERED", "1");
    command.envs(std::env::join_paths(search_path()).map(|path| ("PATH", path)));
    if let Some(relay) = &spec.models {
        for name in &spec.key_variables {
            command.env_remove(name);
        }
        command.envs(relay.environment(&format!("{url}{}", crate::models::PATH)));
    }
    Ok(command)
}
