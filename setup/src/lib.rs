//! Third-party programs and bytecode, pinned by version and hash and fetched with the user's own `npm`.
//!
//! A [`Package`] is installed once, atomically, so any number of processes may ask for it at a time.
//! Libraries and programs go to [`data_dir`], which must last; the rest goes to [`cache_dir`].

pub mod anvil;
mod dirs;
pub mod duckdb;
mod package;
pub mod solc;

pub use dirs::{cache_dir, data_dir, write_atomically};
pub use package::{Package, SetupError};
