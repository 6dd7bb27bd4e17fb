//! A file inside a `.gz` or a `.zip`.

use std::io::{self, Cursor, Read};

use flate2::read::MultiGzDecoder;
use gauntlet_model::Problem;
use gauntlet_model::limits::MAX_PRICE_FILE_BYTES;
use zip::ZipArchive;

/// A `.csv.gz` in a `.zip` is two.
const MAX_LAYERS: usize = 3;
/// Notes that are packed beside the data.
const NOT_DATA: [&str; 6] = ["desktop.ini", "readme", "license", "licence", "checksum", "thumbs.db"];

pub(super) fn unpack(mut bytes: Vec<u8>) -> Result<Vec<u8>, Problem> {
    for _ in 0..=MAX_LAYERS {
        bytes = match &bytes[..] {
            [0x1f, 0x8b, ..] => {
                let size = size_within_limit(MultiGzDecoder::new(&bytes[..]))?;
                read(MultiGzDecoder::new(&bytes[..]), size)?
            }
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => only_file(&bytes)?,
            [0xd0, 0xcf, 0x11, 0xe0, ..] => return Err(spreadsheet()),
            [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [0xfd, b'7', b'z', ..]
            | [b'7', b'z', 0xbc, ..]
            | [b'B', b'Z', b'h', _, b'1', b'A', ..] => return Err(unknown_archive()),
            other if other.get(257..262) == Some(b"ustar") => return Err(unknown_archive()),
            _ => return Ok(bytes),
        };
    }
    Err(unknown_archive())
}

fn spreadsheet() -> Problem {
    Problem::new("this is a spreadsheet").help("save it as CSV")
}

fn unknown_archive() -> Problem {
    Problem::new("this kind of archive cannot be read").help("unpack it, or pack the file as .gz or .zip")
}

fn damaged(error: impl std::fmt::Display) -> Problem {
    Problem::new(format!("the archive cannot be unpacked: {error}")).help("download or pack it again")
}

/// An archive may lie about its size, so it is unpacked once into nothing.
fn size_within_limit(packed: impl Read) -> Result<usize, Problem> {
    let size = io::copy(&mut packed.take(MAX_PRICE_FILE_BYTES + 1), &mut io::sink()).map_err(damaged)?;
    if size > MAX_PRICE_FILE_BYTES {
        return Err(Problem::new(format!(
            "it unpacks to over the limit of {} MiB",
            MAX_PRICE_FILE_BYTES >> 20
        )));
    }
    Ok(size as usize)
}

fn read(mut packed: impl Read, size: usize) -> Result<Vec<u8>, Problem> {
    let mut bytes = vec![0; size];
    packed.read_exact(&mut bytes).map_err(damaged).map(|()| bytes)
}

fn only_file(bytes: &[u8]) -> Result<Vec<u8>, Problem> {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?;
    if archive.file_names().any(|name| ["[Content_Types].xml", "mimetype"].contains(&name)) {
        return Err(spreadsheet());
    }
    let is_data = |path: &&str| {
        let name = path.rsplit('/').next().unwrap_or_default().to_lowercase();
        let is_hidden = name.is_empty() || name.starts_with('.') || path.starts_with("__MACOSX/");
        !is_hidden && !NOT_DATA.iter().any(|word| name.contains(word))
    };
    let names: Vec<String> = archive.file_names().filter(is_data).map(str::to_owned).collect();
    match &names[..] {
        [name] => {
            let size = size_within_limit(archive.by_name(name).map_err(damaged)?)?;
            read(archive.by_name(name).map_err(damaged)?, size)
        }
        [] => Err(Problem::new("the archive holds no file")),
        [one, other, ..] => {
            let message = format!("the archive holds {} files, such as `{one}` and `{other}`", names.len());
            Err(Problem::new(message).help("unpack the one that has the prices"))
        }
    }
}
