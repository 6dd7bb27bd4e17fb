//! Tells binaries where DuckDB's library is, so that they run from anywhere with no environment.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if let Ok(folder) = std::env::var("DEP_GAUNTLET_DUCKDB_FOLDER") {
        // A copy beside the binary comes first, which is where an archive has it.
        let is_mac = std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos");
        println!("cargo::rustc-link-arg=-Wl,-rpath,{}", if is_mac { "@loader_path" } else { "$ORIGIN" });
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
}
