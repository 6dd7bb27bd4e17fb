//! `gauntlet replay`.

use clap::Args;
use gauntlet_model::text::{count, printable};
use gauntlet_reports::story::title;
use serde_json::json;

use super::run::EngineFlag;
use super::stored::Stored;
use super::{Db, Exit, print_json};
use crate::travel::{Replayed, stand_in_notice};

/// Run a stored or exported episode again, and check its digest at each step. Exits 1 if it differs
#[derive(Args)]
pub(super) struct Replay {
    #[command(flatten)]
    engine: EngineFlag,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Write the result to a file
    #[arg(long, value_name = "FILE", conflicts_with = "json")]
    out: Option<std::path::PathBuf>,
    #[command(flatten)]
    db: Db,
    #[command(flatten)]
    stored: Stored,
}

impl Replay {
    pub fn run(self) -> Exit {
        let past = self.stored.load_or_import(&self.db.path)?;
        let engine = self.engine.open(&[past.world()])?;
        let Replayed { mismatch, crashed_again, changed_builtins } =
            self.stored.gauntlet()?.replay_fully(&past, &engine)?;
        let exit = u8::from(mismatch.is_some());
        if self.json {
            let result = json!({ "episode_id": past.id, "matches": mismatch.is_none(), "digest": past.digest, "mismatch": mismatch, "crashed_again": crashed_again, "changed_builtins": changed_builtins });
            return print_json(&result).map(|()| exit);
        }
        let verdict = match mismatch {
            Some(mismatch) => {
                format!("✗ The replay on the {} engine does not match: {mismatch}", engine.name())
            }
            None => format!(
                "✓ The replay on the {} engine matches at each of {}{}",
                engine.name(),
                count(past.step_count(), "step"),
                match crashed_again {
                    None => "",
                    Some(true) => ", and then crashes again",
                    Some(false) =>
                        ". The crash was not checked: that agent's own code is not run, only its recorded calls",
                }
            ),
        };
        let why = past.error.clone().unwrap_or_else(|| past.failed.join(", "));
        let mut text = format!(
            "Episode {}: {}, seed {}\n",
            past.id,
            title(&past.scenario, &past.variant.to_string()),
            past.seed
        );
        text += &format!("  status   {}{}{why}\n", past.status, if why.is_empty() { "" } else { ": " });
        text.extend(past.digest.map(|digest| format!("  digest   {digest}\n")));
        text.extend(
            changed_builtins.iter().map(|builtin| format!("  note     {}\n", stand_in_notice(builtin))),
        );
        super::deliver(self.out.as_deref(), &printable(&format!("{text}{verdict}\n"))).map(|()| exit)
    }
}
