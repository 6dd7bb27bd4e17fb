//! What a release computed, every later one must. `fixtures/1/digests.txt` was written by release 1's own binary.

use gauntlet_testkit::root;

use crate::project::Project;

const DIGESTS: &str =
    "SELECT concat_ws(' ', scenario, variant, seed, status, digest) FROM episodes ORDER BY ALL";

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
    // A branch of a stored episode finds the rest of its replica by this hash.
    assert_eq!(
        project.column("SELECT DISTINCT world_id FROM store.inputs ORDER BY 1"),
        [
            "0x4ffd1799792a6d563dfd5d53f28fdd5af437056f72fbae8c8a294204c5b74ca2",
            "0x7632ca6395b0bdb4f24fa983c5ed1ef625a603aa7ef1398698121e7864baf6cd"
        ]
    );
}
