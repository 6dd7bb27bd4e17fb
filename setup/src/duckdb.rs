//! DuckDB's own prebuilt library, which its npm packages carry.

use std::path::PathBuf;

use crate::{Package, SetupError, data_dir};

/// Installs the library for a Cargo target and returns its path. Binaries find it there at run time.
pub fn install(os: &str, arch: &str) -> Result<PathBuf, SetupError> {
    let (name, sha512) = match (os, arch) {
        ("linux", "x86_64") => (
            "@duckdb/node-bindings-linux-x64",
            "IXcrZJE6kEqM0Z4wwdVnGBHX/frOS33VPNAwDXQ/Q+Fs84b058Qe94chrCCIcNJlG8Y3UHIUU4eBeCQxW5mN1Q==",
        ),
        ("linux", "aarch64") => (
            "@duckdb/node-bindings-linux-arm64",
            "3jnUaDil1BrF/6vAZwVaInJ1xoBaWGHB4PDiUnzJWKCo8a8TLx9j7/gPyPl/UGRBftrYIuTihRZSfF4mWMgtWA==",
        ),
        ("macos", "x86_64") => (
            "@duckdb/node-bindings-darwin-x64",
            "tVwUZNvdQoaPJhrh3q2e6jxm1MhahNHJQK/pvCyco46NX0mEuGzlw9i0n2MArgsyzccdCwScOK9ctbyr+3oMbQ==",
        ),
        ("macos", "aarch64") => (
            "@duckdb/node-bindings-darwin-arm64",
            "KFT/J/pyouuAD1jftAIfcWVRdorg+c/yVR/BJL8LJKrST+mYC4d7QSuQ+iXSYbFpHENUAeZUagXrMPtZT8Xzsg==",
        ),
        _ => {
            return Err(SetupError::Platform {
                what: "DuckDB library",
                platform: format!("{os} on {arch}"),
                remedy: "set DUCKDB_LIB_DIR, or build with `--features bundled`",
            });
        }
    };
    let package = Package { name, version: "1.5.6-r.1", sha512, keep: &["libduckdb.", "LICENSE"] };
    let file = if os == "macos" { "libduckdb.dylib" } else { "libduckdb.so" };
    Ok(package.install(&data_dir()?)?.join(file))
}
