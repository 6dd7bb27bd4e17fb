//! The user's files that a strategy read as it ran. They are not stored, so all that can be told is whether they have changed.

use std::os::unix::fs::MetadataExt;

use serde::Deserialize;

/// A path, with its size and the Unix time of its last change in nanoseconds, unless it was missing.
#[derive(Deserialize)]
pub struct FileRead(String, Option<(u64, i128)>);

impl FileRead {
    /// For its row among an episode's events.
    pub(super) fn detail(&self) -> String {
        match self {
            Self(path, Some((bytes, changed))) => format!("{path} ({bytes} bytes, changed at {changed})"),
            Self(path, None) => format!("{path} (missing)"),
        }
    }

    /// The path in such a row's detail, if that file is not now as it was.
    pub fn changed(detail: &str) -> Option<&str> {
        let path = detail.rsplit_once(" (").map_or(detail, |(path, _)| path);
        let stamp = std::fs::metadata(path).map(|file| {
            (file.len(), i128::from(file.mtime()) * 1_000_000_000 + i128::from(file.mtime_nsec()))
        });
        (Self(path.to_owned(), stamp.ok()).detail() != detail).then_some(path)
    }
}
