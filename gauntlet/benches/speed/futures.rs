//! A hundred futures from 90% through a long episode, beside a hundred whole runs.

use gauntlet::{Document, Engine, Past, Reader, RunOptions, Seeds};
use gauntlet_testkit::cache_dir;

use crate::{gauntlet, seconds};

pub fn run() {
    for (name, workers) in [("one worker", Some(1)), ("every core", None)] {
        let (whole, futures) = measure(workers);
        println!("  {name}: whole runs {whole:.1} s, futures {futures:.1} s, ratio {:.2}", futures / whole);
    }
}

fn measure(workers: Option<usize>) -> (f64, f64) {
    let folder = tempfile::tempdir().unwrap();
    let options = RunOptions { db: folder.path().join("grimoire.duckdb"), workers, ..RunOptions::default() };
    let mut document =
        Document::parse("leveraged-crash", gauntlet_scenarios::library::text("leveraged-crash").unwrap())
            .unwrap();
    for setting in ["duration=250h", "events=[]"] {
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
    (whole, futures)
}
