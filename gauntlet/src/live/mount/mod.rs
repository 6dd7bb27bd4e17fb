//! A live session as files, and the way from such a file back to its agent.

#[cfg(all(feature = "fuse", target_os = "linux"))]
mod filesystem;
#[cfg(all(feature = "fuse", target_os = "linux"))]
mod tree;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[cfg(all(feature = "fuse", target_os = "linux"))]
pub(crate) use self::filesystem::mount;
use super::registry::{self, Endpoint, Listed};
use crate::Error;

#[cfg(not(all(feature = "fuse", target_os = "linux")))]
pub(crate) fn mount(_: &Mounted) -> Result<(), Error> {
    Err(Error::BadInput(
        "this Gauntlet was built without FUSE, which needs Linux and the feature `fuse`".to_owned(),
    ))
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Mounted {
    /// Absolute, with no links in it.
    pub mountpoint: PathBuf,
    pub agents: Vec<Endpoint>,
}

impl Listed for Mounted {
    const FOLDER: &str = "mounts";

    /// A mount whose process was killed stays, and fails every access, until it is unmounted.
    fn tidy(&self) -> bool {
        let is_broken = || {
            std::fs::read_dir(&self.mountpoint)
                .is_err_and(|error| error.kind() == std::io::ErrorKind::NotConnected)
        };
        for [program, flags] in [["fusermount3", "-uz"], ["umount", "-l"]].into_iter().filter(|_| is_broken())
        {
            let _ = Command::new(program).arg(flags).arg(&self.mountpoint).stderr(Stdio::null()).status();
        }
        true
    }
}

/// A mounted callable.
pub(crate) struct Callable {
    pub rpc_url: String,
    pub tool: String,
}

pub(crate) fn callable(file: &Path) -> Result<Callable, Error> {
    let mounts = registry::alive::<Mounted>()?;
    let wrong = |why: &str| Error::BadInput(format!("{}: {why}", file.display()));
    // What does not exist is still inside a mount or outside, which says more.
    let path = file.canonicalize().or_else(|_| std::path::absolute(file)).map_err(Error::file(file))?;
    let within = mounts
        .iter()
        .filter_map(|mount| Some((&mount.about, path.strip_prefix(&mount.about.mountpoint).ok()?)));
    let (mount, inner) = within
        .max_by_key(|(mount, _)| mount.mountpoint.components().count())
        .ok_or_else(|| wrong("it is not inside a live mount; `gauntlet mount DIR` makes one"))?;
    if inner.components().count() > 3 {
        return Err(wrong("it is nested too deep: callables lie right in an agent's folder"));
    }
    let tool = inner.file_stem().filter(|_| {
        inner.extension().is_some_and(|ending| ending == "handler" || ending == "tool")
            && inner.components().count() == 3
    });
    let tool = tool.ok_or_else(|| wrong("it is not a callable, which ends in .handler or .tool"))?;
    path.metadata().map_err(|_| wrong("the agent has no such callable"))?;
    let meta = path.with_file_name("meta.json");
    let meta: Value =
        serde_json::from_slice(&std::fs::read(&meta).map_err(Error::file(&meta))?).unwrap_or_default();
    let named = mount.agents.iter().find(|agent| meta["address"] == agent.address);
    let agent = named.ok_or_else(|| wrong("its meta.json names no agent of this mount"))?;
    Ok(Callable { rpc_url: agent.rpc_url.clone(), tool: tool.to_string_lossy().into_owned() })
}
