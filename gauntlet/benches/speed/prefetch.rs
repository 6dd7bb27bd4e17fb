//! A cold run on a fork with 50 ms of latency: lazy, and then prefetched at another block.

use std::time::Duration;

use gauntlet::{Document, RunOptions};
use gauntlet_chain::{World, state_file};
use gauntlet_protocols::replica;
use gauntlet_testkit::{Fault, Node, Proxy, cache_dir};
use serde_json::json;

pub fn run() {
    let (folder, world) = (tempfile::tempdir().unwrap(), replica::load(&cache_dir()).unwrap());
    let (state, block) = (folder.path().join("replica.json"), world.head().block);
    std::fs::write(&state, state_file::dump(&block, world.state()).to_string()).unwrap();
    let node = Node::start(
        &format!("--chain-id 8453 --number {} --timestamp {}", block.number, block.time),
        Some(&state),
    );
    let proxy = Proxy::new(&node.url, |_, _| Fault::Delay(Duration::from_millis(50)));
    let text =
        gauntlet_scenarios::library::text("leveraged-crash").unwrap().replace("seeds = 100", "seeds = 4");
    let document =
        Document::parse("leveraged-crash", &format!("{text}\n[world]\nfork_url = '{}'", proxy.url)).unwrap();

    let [lazy, prefetched] = [("lazy", 2), ("prefetched", 4)].map(|(name, later)| {
        // A new block, of which the cache has nothing.
        node.rpc("evm_mine", json!([block.time + later]));
        let (before, options) =
            (proxy.requests(), RunOptions { db: folder.path().join(name), ..RunOptions::default() });
        let seconds = crate::seconds(|| {
            let batch = crate::gauntlet(folder.path().join("cache"))
                .prepare(std::slice::from_ref(&document))
                .unwrap();
            assert_eq!(batch.run(&options, &mut ()).unwrap().counts.passed, 4);
        });
        println!("  {name:<18} {seconds:>7.2} s, {} requests", proxy.requests() - before);
        seconds
    });
    println!("  ratio              {:>7.1}", lazy / prefetched);
}
