//! Runs a scenario with the exchange in it: `cargo run --release --example run_with_pairs [SCENARIO]`.

use std::path::PathBuf;

use gauntlet::{Document, Error, Gauntlet, Options, RunOptions};

fn main() -> Result<(), Error> {
    let usual = concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios/provide-liquidity.toml");
    let scenario = std::env::args_os().nth(1).map_or(usual.into(), PathBuf::from);
    let mut gauntlet = Gauntlet::new(Options::default())?.with_protocol(pair_exchange::plugin())?;
    let batch = gauntlet.prepare(&[Document::load(&scenario)?])?;
    print!("{}", batch.judge(&RunOptions::default(), &mut ())?);
    Ok(())
}
