//! `gauntlet threshold`.

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::search::SearchFlags;
use crate::search::{self, Range};

/// Find the value of a key at which a scenario's properties stop holding
#[derive(Args)]
pub(super) struct Threshold {
    /// A file, or a name from the library
    scenario: PathBuf,
    /// A number, amount, percentage or duration in it, as in events.0.shock.change
    key: String,
    /// One end of the range, written as the key's values are
    #[arg(long, value_name = "A", allow_hyphen_values = true)]
    from: String,
    /// The other end
    #[arg(long, value_name = "B", allow_hyphen_values = true)]
    to: String,
    /// Judge this property alone [default: all of them]
    #[arg(long, value_name = "NAME")]
    property: Option<String>,
    /// How near the two sides of a flip must be [default: a 500th of the range, or of the value]
    #[arg(long, value_name = "SIZE")]
    tolerance: Option<String>,
    /// How many values to try across the range, to find every flip [default: 41, or 17 with over 10 seeds]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=10_000))]
    scan: Option<u16>,
    #[command(flatten)]
    flags: SearchFlags,
}

impl Threshold {
    pub fn run(self) -> Exit {
        let Self { scenario, key, from, to, property, tolerance, scan, flags } = self;
        let search = search::Threshold {
            range: Range { key, from, to },
            property,
            scan: scan.map(usize::from),
            tolerance,
        };
        flags.print(&flags.run(&scenario, |gauntlet, batch, runner| search.run(gauntlet, batch, runner))?)
    }
}
