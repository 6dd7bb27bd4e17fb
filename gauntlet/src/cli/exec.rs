//! `gauntlet exec`.

use clap::Args;
use gauntlet_gate::Declared;
use gauntlet_model::Problem;
use gauntlet_model::text::printable;
use gauntlet_node::{Client, END_TURN, Offered};
use serde_json::{Value, json};

use super::sessions::Whose;
use super::{Exit, flags, print, print_json};
use crate::live::mount;
use crate::{Error, extensions};

/// Call one tool as an agent of a live session, and print its result as JSON. Exits 1 if it is denied or reverts
#[derive(Args)]
#[command(override_usage = "gauntlet exec [OPTIONS] TOOL|FILE [invoke|run] [--FIELD VALUE]... | --json JSON")]
pub(super) struct Exec {
    #[command(flatten)]
    whose: Whose,
    /// A tool or a mounted file, and then its own flags, which `gauntlet exec TOOL --help` lists
    #[arg(value_name = "TOOL|FILE", required = true, trailing_var_arg = true)]
    words: Vec<String>,
}

impl Exec {
    pub fn run(self) -> Exit {
        let target = &self.words[0];
        let words = &self.words[1..];
        let (name, client) = if target.contains(['/', '.']) {
            let callable = mount::callable(target.as_ref())?;
            (callable.tool, Client::to(&callable.rpc_url).map_err(Error::from))
        } else {
            (target.clone(), self.whose.client())
        };
        // Gauntlet's own tools need no session to be described, and one that is not granted is for the gate to deny.
        let standard = extensions::standard()?.registry().select(|_| true).tools;
        let tool = match (standard.named(&name), &client) {
            (Ok(tool), _) => Offered::new(Declared::new(tool.name, &tool.schema), Some(tool)),
            _ if name == *END_TURN => Offered::end_turn(),
            (Err(unknown), Err(_)) => return Err(unknown.into()),
            (Err(_), Ok(client)) => {
                let offered: Vec<Offered> = client.get("gauntlet_tools", Value::Null)?;
                let found = offered.iter().find(|tool| tool.declared.name == name).cloned();
                found.ok_or_else(|| {
                    Problem::unknown("tool", &name, offered.iter().map(|tool| &tool.declared.name))
                })?
            }
        };
        let Some(args) = flags::read(&tool, words)? else {
            return print(&printable(&flags::help(&tool, target))).map(|()| 0);
        };
        let told: Value = client?.get("gauntlet_call", json!([name, args]))?;
        let [status, reason] = ["status", "reason"].map(|key| told[key].as_str().unwrap_or_default());
        print_json(if status == "ok" { &told["result"] } else { &told })?;
        match status {
            "ok" => Ok(0),
            "invalid" => Err(Error::BadInput(reason.to_owned())),
            _ => {
                eprintln!("{status}: {}", printable(reason));
                Ok(1)
            }
        }
    }
}
