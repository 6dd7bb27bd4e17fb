//! What a program had when one of its turns ended.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::Bytes;
use serde::{Deserialize, Serialize};

use crate::record::Name;

/// Files that have changed, by their paths. `None` is one that has gone.
pub type Files = BTreeMap<String, Option<FileContents>>;

/// Text is kept as text, so that it can be queried.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FileContents {
    Text(Arc<str>),
    Binary { hex: Bytes },
}

impl FileContents {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Text(text) => text.as_bytes(),
            Self::Binary { hex } => hex,
        }
    }
}

impl From<Vec<u8>> for FileContents {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(
            |error| Self::Binary { hex: error.into_bytes().into() },
            |text| Self::Text(text.into()),
        )
    }
}

/// A row of the table `program_states`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProgramState {
    pub step: i32,
    pub agent: Name,
    /// The newest that its node had.
    pub block: u64,
    /// Since its last turn. `None` if the folder was too large to save, after which they start from nothing.
    pub files: Option<Files>,
}
