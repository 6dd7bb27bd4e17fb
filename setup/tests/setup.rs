//! Packages are what their pins say.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

use gauntlet_setup::{Package, SetupError};

#[test]
fn a_package_that_is_not_the_pinned_one_is_never_unpacked() {
    let folder = tempfile::tempdir().unwrap();
    let forged = Package { name: "@uniswap/v2-core", version: "1.0.1", sha512: "AAAA", keep: &[""] };
    let error = forged.install(folder.path()).unwrap_err();
    assert!(matches!(error, SetupError::Hash { .. }), "{error}");
    assert_eq!(std::fs::read_dir(folder.path().join("packages")).unwrap().count(), 0);
}
