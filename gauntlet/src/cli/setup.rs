//! `gauntlet setup`.

use clap::Args;
use gauntlet_protocols::replica::{self, Recipe};

use super::{Exit, print};

/// Fetch anvil and build the replica, so that later runs need no npm
#[derive(Args)]
pub(super) struct Setup {}

impl Setup {
    pub fn run(self) -> Exit {
        let cache_dir = gauntlet_setup::cache_dir()?;
        // With every part at hand, any other choice of them takes a second and no npm.
        for version in replica::VERSIONS {
            Recipe::new(version, |_| true).load(&cache_dir, |line| eprintln!("{line}"))?;
        }
        print(&format!("The replica is in {}\n", cache_dir.display()))?;
        print(&format!("anvil is at {}\n", gauntlet_setup::anvil::install()?.display()))?;
        Ok(0)
    }
}
