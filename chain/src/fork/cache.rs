//! The on-disk cache of upstream answers: one file a block, only ever appended to, under a file lock.
//!
//! Each line is `CRC KEY VALUE`, so a kill or a bad sector costs the lines that it hit and no others.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{ChainError, Head, State};

/// The key of the first line, whose value is the [`Head`] as JSON.
const HEAD: &str = "head";
/// The ending of the folder, beside a block's file, that has what came after it.
const LATER: &str = "later";

pub(super) struct CacheFile {
    file: File,
    path: PathBuf,
}

/// A block in the cache.
#[derive(Clone, Debug)]
pub struct CachedBlock {
    pub path: PathBuf,
    pub bytes: u64,
    /// `None` if the file's first line is damaged.
    pub head: Option<Head>,
}

impl CachedBlock {
    /// Its file, and the folder with what came after it.
    pub fn paths(self) -> [PathBuf; 2] {
        [self.path.with_extension(LATER), self.path]
    }
}

/// A file of what came after a block, with a value on each line.
pub(super) struct LaterFile(CacheFile);

impl LaterFile {
    pub fn open(folder: &Path, name: &str) -> Result<Self, ChainError> {
        CacheFile::at(folder, name).map(Self)
    }

    pub fn forget_all(folder: &Path) -> Result<(), ChainError> {
        fs::remove_dir_all(folder).map_err(|error| failure(folder, &error))
    }

    /// A damaged line is passed over, and so fetched again.
    pub fn read<T: DeserializeOwned>(&self, mut each: impl FnMut(T)) -> Result<(), ChainError> {
        self.0.locked(|file| {
            for line in BufReader::new(file).split(b'\n') {
                if let Some(value) = parse_line(&line?).and_then(|(_, json)| serde_json::from_str(json).ok())
                {
                    each(value);
                }
            }
            Ok(())
        })
    }

    pub fn append(&self, value: &impl Serialize) -> Result<(), ChainError> {
        // It starts a line of its own, even after one that was cut short.
        self.0.locked(|mut file| {
            file.write_all(format!("\n{}", line(LATER, &serde_json::to_string(value)?)).as_bytes())
        })
    }
}

/// The blocks cached under `cache_dir`, in order of chain and number.
pub fn cached_blocks(cache_dir: &Path) -> Vec<CachedBlock> {
    let files = fs::read_dir(cache_dir.join("forks")).into_iter().flatten().flatten();
    let mut blocks: Vec<_> = files
        .filter(|file| file.path().extension().is_some_and(|extension| extension == "state"))
        .map(|file| {
            let first_line =
                File::open(file.path()).ok().and_then(|file| BufReader::new(file).lines().next()?.ok());
            let head = first_line.and_then(|line| parse_head(line.as_bytes()));
            CachedBlock {
                path: file.path(),
                bytes: file.metadata().map_or(0, |metadata| metadata.len()),
                head,
            }
        })
        .collect();
    blocks.sort_by_key(|block| {
        (block.head.as_ref().map(|head| (head.chain_id, head.block.number)), block.path.clone())
    });
    blocks
}

impl CacheFile {
    /// Opens the block's file and reads it. The text says what was wrong, if the file had to be rebuilt.
    pub fn open(cache_dir: &Path, head: &Head) -> Result<(Self, State, Option<String>), ChainError> {
        let name = format!("{}-{}-{:x}.state", head.chain_id, head.block.number, head.hash);
        let cache = Self::at(&cache_dir.join("forks"), &name)?;
        let (state, damaged) = cache.locked(|file| load(file, head))?;
        let path = cache.path.display();
        let notice = damaged
            .then(|| format!("the cache file {path} was damaged, and was rebuilt from its sound lines"));
        Ok((cache, state, notice))
    }

    fn at(folder: &Path, name: &str) -> Result<Self, ChainError> {
        let path = folder.join(name);
        let file = fs::create_dir_all(folder)
            .and_then(|()| File::options().read(true).append(true).create(true).open(&path))
            .map_err(|error| failure(&path, &error))?;
        Ok(Self { file, path })
    }

    pub fn later_folder(&self) -> PathBuf {
        self.path.with_extension(LATER)
    }

    pub fn append(&self, state: &State) -> Result<(), ChainError> {
        self.locked(|mut file| file.write_all(lines(state).as_bytes()))
    }

    fn locked<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> Result<T, ChainError> {
        let result = self.file.lock().and_then(|()| work(&self.file));
        self.file.unlock().and(result).map_err(|error| failure(&self.path, &error))
    }
}

fn load(mut file: &File, head: &Head) -> io::Result<(State, bool)> {
    let mut contents = Vec::new();
    file.read_to_end(&mut contents)?;
    let mut stored = contents.split_inclusive(|byte| *byte == b'\n');
    let mut state = State::default();
    // Without its first line, nothing shows that the file is of this block.
    let mut sound = stored.next().and_then(parse_head).is_some_and(|stored| stored.hash == head.hash);
    if sound {
        for line in stored {
            sound &= parse_line(line).and_then(|(key, value)| state.insert_entry(key, value)).is_some();
        }
    }
    sound &= contents.ends_with(b"\n");
    if !sound {
        // In place, since other processes may have the file open to append to.
        file.set_len(0)?;
        file.write_all((line(HEAD, &serde_json::to_string(head)?) + &lines(&state)).as_bytes())?;
    }
    Ok((state, !sound && !contents.is_empty()))
}

fn lines(state: &State) -> String {
    state.to_entries().iter().map(|(key, value)| line(key, value)).collect()
}

fn line(key: &str, value: &str) -> String {
    let body = format!("{key} {value}");
    format!("{:08x} {body}\n", crc32fast::hash(body.as_bytes()))
}

fn parse_line(line: &[u8]) -> Option<(&str, &str)> {
    let (crc, body) = str::from_utf8(line).ok()?.trim_end_matches('\n').split_once(' ')?;
    (u32::from_str_radix(crc, 16).ok()? == crc32fast::hash(body.as_bytes())).then(|| body.split_once(' '))?
}

fn parse_head(line: &[u8]) -> Option<Head> {
    parse_line(line).filter(|(key, _)| *key == HEAD).and_then(|(_, json)| serde_json::from_str(json).ok())
}

fn failure(path: &Path, error: &io::Error) -> ChainError {
    ChainError::Engine(format!("the fork cache {}: {error}", path.display()))
}
