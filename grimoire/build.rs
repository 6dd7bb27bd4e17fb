//! Finds DuckDB's library: in `DUCKDB_LIB_DIR`, or else the pinned prebuilt one, installed where it will last.

use std::env;
use std::error::Error;
use std::path::{Path, PathBuf};

fn main() {
    println!("cargo::rerun-if-env-changed=DUCKDB_LIB_DIR");
    println!("cargo::rerun-if-env-changed=GAUNTLET_DATA_DIR");
    if env::var_os("CARGO_FEATURE_BUNDLED").is_some() {
        return;
    }
    match library_folder() {
        Ok(folder) => {
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
            // A link argument does not reach dependents, whose own build scripts read this instead.
            println!("cargo::metadata=folder={}", folder.display());
        }
        Err(error) => {
            println!("cargo::error=could not set up DuckDB: {}", error.to_string().replace('\n', " "))
        }
    }
}

fn library_folder() -> Result<PathBuf, Box<dyn Error>> {
    if let Some(folder) = env::var_os("DUCKDB_LIB_DIR") {
        return Ok(std::path::absolute(folder)?);
    }
    let library = gauntlet_setup::duckdb::install(
        &env::var("CARGO_CFG_TARGET_OS")?,
        &env::var("CARGO_CFG_TARGET_ARCH")?,
    )?;
    // Installs it again if it is ever deleted.
    println!("cargo::rerun-if-changed={}", library.display());

    // Cargo puts search folders under `target` on the library path of whatever it runs. Linking through one
    // lets a program that uses Gauntlet as a library start under `cargo run`, with no build script of its own.
    let out_dir = PathBuf::from(env::var("OUT_DIR")?);
    let link = out_dir.join(library.file_name().unwrap_or_default());
    if link.symlink_metadata().is_ok() {
        std::fs::remove_file(&link)?;
    }
    std::os::unix::fs::symlink(&library, &link)?;
    println!("cargo::rustc-link-search=native={}", out_dir.display());
    Ok(library.parent().unwrap_or(Path::new("/")).to_owned())
}
