//! `gauntlet setup`.

use clap::Args;
use gauntlet_protocols::replica;

use super::{Exit, print};

/// Fetch anvil and build the replica, so that later runs need no npm
#[derive(Args)]
pub(super) struct Setup {}

impl Setup {
    pub fn run(self) -> Exit {
        let cache_dir = gauntlet_setup::cache_dir()?;
        for extent in [replica::Extent::Core, replica::Extent::Full] {
            extent.load(&cache_dir)?;
        }
        print(&format!("The replica is in {}\n", cache_dir.display()))?;
        print(&format!("anvil is at {}\n", gauntlet_setup::anvil::install()?.display()))?;
        Ok(0)
    }
}
