//! Tells binaries where DuckDB's library is, so that they run from anywhere with no environment.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(folder) = std::env::var("DEP_GAUNTLET_DUCKDB_FOLDER") {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
