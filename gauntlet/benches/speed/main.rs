//! Speeds, each as a ratio to a yardstick from the same run. A name on the command line runs that one alone.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod bare;
mod futures;
mod jobs;
mod peers;
mod prefetch;
mod report;
mod scale;
mod swaps;
mod view;
mod workshop;

use std::time::Instant;

use gauntlet::{Gauntlet, Options};
use workshop::Workshop;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BENCHMARKS: &[(&str, fn())] = &[
    ("steps", jobs::steps),
    ("python", jobs::python),
    ("swaps", swaps::run),
    ("gas", swaps::gas),
    ("cores", scale::cores),
    ("start", scale::start),
    ("growth", scale::growth),
    ("size", scale::size),
    ("long", jobs::long),
    ("bytes", jobs::bytes),
    ("report", report::run),
    ("prefetch", prefetch::run),
    ("futures", futures::run),
    ("view", view::run),
];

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

/// The median of each figure over some rounds. Rivals take turns within a round, so that they meet the same machine.
fn medians<const N: usize>(rounds: usize, round: impl FnMut(usize) -> [f64; N]) -> [f64; N] {
    let mut figures: Vec<_> = (0..rounds).map(round).collect();
    std::array::from_fn(|which| {
        figures.sort_by(|one, other| one[which].total_cmp(&other[which]));
        figures[rounds / 2][which]
    })
}

fn gauntlet(cache_dir: std::path::PathBuf) -> Gauntlet {
    Gauntlet::new(Options { cache_dir: Some(cache_dir), ..Options::default() }).unwrap()
}
