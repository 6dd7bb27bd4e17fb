//! The package in `python`, whose tests are its own.

use std::process::Command;

use gauntlet_testkit::{cache_dir, clients, root};

use crate::project::Ran;

#[test]
fn the_package_passes_its_own_tests() {
    let Some(bin) = clients::python_for_package() else { return };
    let mut pytest = Command::new(bin.join("python"));
    pytest.args(["-m", "pytest", "--quiet", "-p", "no:cacheprovider"]).current_dir(root().join("python"));
    pytest.env("GAUNTLET_BINARY", crate::BINARY).env("GAUNTLET_CACHE_DIR", cache_dir());
    Ran::of(&mut pytest).exits(0);
}
