//! `gauntlet sql`.

use clap::Args;
use gauntlet_reports::Format;

use super::{Db, Exit, print};
use crate::Reader;

/// Query the grimoire, read-only
#[derive(Args)]
pub(super) struct Sql {
    /// DuckDB SQL, such as "SELECT agent, avg(pnl_usd) FROM outcomes GROUP BY ALL"
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// table, csv or json
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    db: Db,
}

impl Sql {
    pub fn run(self) -> Exit {
        print(&self.format.render(&Reader::open(&self.db.path)?.query(&self.query)?)).map(|()| 0)
    }
}
