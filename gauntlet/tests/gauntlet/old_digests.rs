//! What a release computed, every later one must. `fixtures/1/digests.txt` was written by release 1's own binary.

use gauntlet_testkit::root;

use crate::project::Project;

const DIGESTS: &str = "SELECT concat_ws(' ', scenario, variant, seed, status, digest) FROM episodes ORDER BY ALL";

#[test]
fn the_first_releases_scenarios_keep_their_digests() {
    let project = Project::new().with_copy_of("gauntlet/tests/fixtures/1/scenarios");
    // The naive examples fail, as they are meant to.
    project.run("run . --seeds 3..6").exits(1);
    let pinned = std::fs::read_to_string(root().join("gauntlet/tests/fixtures/1/digests.txt")).unwrap();
    let found = project.column(DIGESTS);
    let changed: Vec<_> = pinned.lines().filter(|line| !found.iter().any(|row| row == line)).collect();
    assert_eq!(changed, [""; 0]);
    assert_eq!(found.len(), pinned.lines().count());
}
