//! `gauntlet cache`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use gauntlet_chain::fork::{CachedBlock, Hints, cached_blocks};
use gauntlet_chain::{Fork, World, state_file};
use gauntlet_model::format_time;
use gauntlet_model::text::count;
use gauntlet_protocols::replica::Recipe;
use gauntlet_reports::grid::grid;
use gauntlet_scenarios::BlockNumber;
use indicatif::HumanBytes;

use super::{Exit, print, write_out};
use crate::Error;

/// The folders that Gauntlet makes in its cache. The cache may be in a folder that holds other things too.
const PARTS: [&str; 4] = ["forks", "hints", "replica", "packages"];

/// List, size or clear the cache, or write a cached world out for anvil
#[derive(Args)]
pub(super) struct Cache {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Each cached block, with its size (the default)
    List,
    /// The size of each part of the cache
    Size,
    /// Delete what was fetched from forks
    Clear {
        /// Only this block
        #[arg(long, value_name = "N")]
        block: Option<BlockNumber>,
        /// The replica and its packages too
        #[arg(long, conflicts_with = "block")]
        all: bool,
    },
    /// Write a world as a state file, which `anvil --load-state` and --state both read
    Export {
        /// All that is cached of this block [default: the replica]
        #[arg(long, value_name = "N")]
        block: Option<BlockNumber>,
        /// Which replica, with all its parts
        #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "block", value_parser = clap::value_parser!(u32).range(1..=2))]
        replica: u32,
        #[arg(long, value_name = "FILE")]
        out: PathBuf,
    },
}

impl Cache {
    pub fn run(self) -> Exit {
        let folder = gauntlet_setup::cache_dir()?;
        let text = match self.action.unwrap_or(Action::List) {
            Action::List => list(&folder),
            Action::Size => sizes(&folder),
            Action::Clear { block: Some(block), .. } => {
                remove(of_block(&folder, block)?.into_iter().flat_map(CachedBlock::paths))?
            }
            Action::Clear { all: true, .. } => remove(PARTS.iter().map(|part| folder.join(part)))?,
            Action::Clear { .. } => remove(
                cached_blocks(&folder)
                    .into_iter()
                    .flat_map(CachedBlock::paths)
                    .chain([Hints::folder(&folder)]),
            )?,
            Action::Export { block, replica, out } => export(&folder, block, replica, &out)?,
        };
        print(&text).map(|()| 0)
    }
}

fn list(folder: &Path) -> String {
    let row = |CachedBlock { head, bytes, path }: CachedBlock| {
        let [chain, block, time, source] = match head {
            Some(head) => [
                head.chain_id.to_string(),
                head.block.number.to_string(),
                format_time(head.block.time),
                head.origin,
            ],
            None => [String::new(), String::new(), "damaged".to_owned(), path.display().to_string()],
        };
        vec![chain, block, time, source, HumanBytes(bytes).to_string()]
    };
    let blocks = match cached_blocks(folder) {
        blocks if blocks.is_empty() => "No fork is cached.\n".to_owned(),
        blocks => {
            grid(&["chain", "block", "time (UTC)", "from", "size"], blocks.into_iter().map(row), |column| {
                column == 4
            })
        }
    };
    format!("{blocks}\n{}", sizes(folder))
}

fn sizes(folder: &Path) -> String {
    let sizes = PARTS.map(|part| (part, size(&folder.join(part))));
    let total = ("total", sizes.iter().map(|(_, bytes)| bytes).sum());
    let rows = sizes
        .into_iter()
        .chain([total])
        .map(|(part, bytes)| vec![part.to_owned(), HumanBytes(bytes).to_string()]);
    format!("{}In {}\n", grid(&["part", "size"], rows, |column| column == 1), folder.display())
}

fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            std::fs::read_dir(path).into_iter().flatten().flatten().map(|entry| size(&entry.path())).sum()
        }
        found => found.map_or(0, |file| file.len()),
    }
}

fn of_block(folder: &Path, BlockNumber(number): BlockNumber) -> Result<Vec<CachedBlock>, Error> {
    let mut blocks = cached_blocks(folder);
    blocks.retain(|block| block.head.as_ref().is_some_and(|head| head.block.number == number));
    if blocks.is_empty() {
        return Err(Error::BadInput(format!(
            "block {number} is not in the cache; `gauntlet cache` lists those that are"
        )));
    }
    Ok(blocks)
}

fn remove(paths: impl Iterator<Item = PathBuf>) -> Result<String, Error> {
    let mut freed = 0;
    for path in paths.filter(|path| path.exists()) {
        freed += size(&path);
        if path.is_dir() { std::fs::remove_dir_all(&path) } else { std::fs::remove_file(&path) }
            .map_err(Error::file(&path))?;
    }
    Ok(format!("Freed {}\n", HumanBytes(freed)))
}

fn export(folder: &Path, block: Option<BlockNumber>, replica: u32, out: &Path) -> Result<String, Error> {
    let (head, state) = match block {
        Some(block) => {
            of_block(folder, block)?;
            let fork = Fork::offline(gauntlet_chain::fork::Pin::Number(block.0), None, folder)?;
            eprintln!(
                "warning: this holds only what has been fetched, and a state file takes all else to be empty"
            );
            (fork.head().clone(), fork.cached_state())
        }
        None => {
            let world = Recipe::new(replica, |_| true).load(folder, |line| eprintln!("{line}"))?;
            (world.head().clone(), world.state().clone())
        }
    };
    write_out(out, state_file::dump(&head.block, &state).to_string().as_bytes())?;
    Ok(format!(
        "Wrote {} to {}. To serve it:\n  anvil --network optimism --chain-id {} --number {} --timestamp {} --load-state {1}\n",
        count(state.accounts.len(), "account"),
        out.display(),
        head.chain_id,
        head.block.number,
        head.block.time
    ))
}
