//! Speeds, each as a ratio to a yardstick from the same run. A name on the command line runs that one alone.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod futures;
mod prefetch;
mod swaps;

use std::time::Instant;

use gauntlet::{Gauntlet, Options};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BENCHMARKS: &[(&str, fn())] =
    &[("swaps", swaps::run), ("prefetch", prefetch::run), ("futures", futures::run)];

fn main() {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    for (name, run) in
        BENCHMARKS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|one| one == name))
    {
        println!("{name}");
        run();
    }
}

fn seconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64()
}

fn gauntlet(cache_dir: std::path::PathBuf) -> Gauntlet {
    Gauntlet::new(Options { cache_dir: Some(cache_dir), ..Options::default() }).unwrap()
}
