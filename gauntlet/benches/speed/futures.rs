//! A hundred futures from 90% through a long episode, beside a hundred whole runs.

use gauntlet::{Document, Engine, Past, Reader, RunOptions, Seeds};
use gauntlet_testkit::cache_dir;

use crate::{gauntlet, seconds};

pub fn run() {
    let folder = tempfile::tempdir().unwrap();
    let options = RunOptions { db: folder.path().join("grimoire.duckdb"), ..RunOptions::default() };
    let mut document =
        Document::parse("leveraged-crash", gauntlet_scenarios::library::text("leveraged-crash").unwrap())
            .unwrap();
    for setting in ["duration=250h", "events.0.at=226h..240h", "properties={}"] {
        document.set(setting.parse().unwrap()).unwrap();
    }
    let whole = seconds(|| {
        let batch = gauntlet(cache_dir()).prepare(&[document]).unwrap();
        assert_eq!(batch.run(&options, &mut ()).unwrap().counts.passed, 100);
    });
    let futures = seconds(|| {
        let (past, _) = Past::load(&Reader::open(&options.db).unwrap(), "last").unwrap();
        let batch =
            gauntlet(cache_dir()).branch(&past, 900, &[], Some(Seeds(0..100)), &Engine::Embedded).unwrap();
        assert_eq!(batch.run(&options, &mut ()).unwrap().counts.passed, 100);
    });
    println!(
        "  whole runs         {whole:>7.2} s\n  futures            {futures:>7.2} s\n  ratio              {:>7.2}",
        futures / whole
    );
}
