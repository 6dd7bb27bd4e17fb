//! A program that was written for a release must build and run with every later one.

#[rustfmt::skip]
#[path = "../fixtures/1/api.rs"]
mod release_1;

#[test]
fn a_program_for_the_first_release_builds_and_runs() {
    let folder = tempfile::tempdir().unwrap();
    release_1::run(gauntlet_testkit::cache_dir(), folder.path()).unwrap();
}
