//! What a release computed, every later one must. Each `digests.txt` was written by its release's own binary.

use gauntlet_testkit::root;

use crate::project::Project;

const DIGESTS: &str =
    "SELECT concat_ws(' ', scenario, variant, seed, status, digest) FROM episodes ORDER BY ALL";

/// A branch of a stored episode finds the rest of its replica by the hash of its world.
fn assert_unchanged(release: u32, seeds: &str, worlds: &[&str]) {
    let folder = format!("gauntlet/tests/fixtures/{release}");
    let project = Project::new().with_copy_of(&format!("{folder}/scenarios"));
    // The naive examples fail, as they are meant to.
    project.run(&format!("run . --seeds {seeds}")).exits(1);
    let pinned = std::fs::read_to_string(root().join(folder).join("digests.txt")).unwrap();
    let found = project.column(DIGESTS);
    let changed: Vec<_> = pinned.lines().filter(|line| !found.iter().any(|row| row == line)).collect();
    assert_eq!(changed, [""; 0]);
    assert_eq!(found.len(), pinned.lines().count());
    assert_eq!(project.column("SELECT DISTINCT world_id FROM store.inputs ORDER BY 1"), worlds);
}

#[test]
fn the_first_releases_scenarios_keep_their_digests() {
    let worlds = [
        "0x4ffd1799792a6d563dfd5d53f28fdd5af437056f72fbae8c8a294204c5b74ca2",
        "0x7632ca6395b0bdb4f24fa983c5ed1ef625a603aa7ef1398698121e7864baf6cd",
    ];
    assert_unchanged(1, "3..6", &worlds);
}

#[test]
fn the_second_releases_scenarios_keep_their_digests() {
    let worlds = [
        "0x3ba08a5d149b87f2de02348c29c9f5ae8c89907f3ce421280edd99e3b0bcb728",
        "0xae59800db635185a1f14779b100b608c3306512f94a5e748e9629d030bf4d61b",
        "0xb2ac279578fc988b3bc8e3a50c2b232455b46cfb60a4432c0ffddcb231f50e42",
        "0xb5b7f23d7be4d3ab14b38dafd45b70d25a77d91d02c01b36444ea4e3d024aad8",
        "0xbb820ce25ac6995ad99638c4aad73f7c7d324ce12da6acbfb5cf60d3a4ae5cc4",
        "0xced79a69a079a3b19fa610334d89a9a11a8ce159d424a195b20fe3e0caaf269c",
        "0xecb341da79347e58c64c74d64806e5465b7f1aa77a6b6e7a389d5a1334452583",
    ];
    assert_unchanged(2, "3..5", &worlds);
}
