//! `gauntlet grant`.

use std::collections::BTreeSet;

use clap::Args;
use gauntlet_gate::Evidence;
use gauntlet_grimoire::{Reader, Scope};
use gauntlet_model::json::entries;
use gauntlet_model::text::{count, printable};
use gauntlet_model::{Percent, Problem};
use serde_json::{Value, json};

use super::stored::Stored;
use super::{Db, Exit, print, print_json};
use crate::analysis::LeastGrant;
use crate::{Error, Past};

/// Print the narrowest grant under which all of an agent's landed calls would have passed
#[derive(Args)]
#[command(mut_arg("name", |arg| arg.value_name("EPISODE|RUN").help(
    "The start of an episode's or a run's id, `last` for the last run, or `last-failed`"
)))]
pub(super) struct Grant {
    /// Whose calls. It is needed where there are several agents
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// How far above the most that was seen each cap is set
    #[arg(long, value_name = "SHARE", default_value = "10%")]
    margin: Percent,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    db: Db,
    #[command(flatten)]
    stored: Stored,
}

impl Grant {
    pub fn run(self) -> Exit {
        if self.margin < Percent::ZERO {
            return Err(Error::BadInput("--margin cannot be below 0%".to_owned()));
        }
        let reader = Reader::open(&self.db.path)?;
        let mut gauntlet = self.stored.gauntlet()?;
        let (mut evidence, mut episodes) = (Evidence::default(), 0u64);
        let mut agent = self.agent.clone();
        let mut agents = BTreeSet::new();
        for id in self.episodes(&reader)? {
            let (past, _) = Past::load(&reader, &id)?;
            let names: Vec<String> =
                entries(&past.inputs.scenario["agents"]).map(|(name, _)| name.clone()).collect();
            agents.extend(names.iter().cloned());
            if self.agent.is_none() && agents.len() > 1 {
                let agents = Vec::from_iter(agents).join(", ");
                return Err(Error::BadInput(format!(
                    "there are several agents; give --agent, with one of {agents}"
                )));
            }
            agent = agent.or(names.first().cloned());
            if let Some(agent) = agent.as_ref().filter(|agent| names.contains(agent) && past.step_count() > 0)
            {
                evidence = gauntlet.add_evidence(&past, agent, &evidence)?;
                episodes += 1;
            }
        }
        let agent = agent.unwrap_or_default();
        if !agents.contains(&agent) {
            return Err(Problem::unknown("agent", &agent, agents.iter()).into());
        }
        if episodes == 0 {
            return Err(Error::BadInput(format!("no episode of `{agent}` there completed a step")));
        }

        let LeastGrant { keys, left_out } = LeastGrant::of(&evidence, self.margin);
        if self.json {
            let margin = self.margin.to_string();
            let result = json!({ "agent": agent, "episodes": episodes, "calls": evidence.calls, "margin": margin, "grant": keys, "left_out": left_out });
            return print_json(&result).map(|()| 0);
        }
        let mut text = format!(
            "# From {} in {}, with a margin of {} on each cap.\n",
            count(evidence.calls, "landed call"),
            count(episodes, "episode"),
            self.margin
        );
        if !left_out.is_empty() {
            let keys = left_out.join(", ");
            text += &format!(
                "# Left out, since a call moved what has no price, no bound or no name in the scenario: {keys}.\n"
            );
        }
        text += &format!("[agents.{}.grant]\n", key(&agent));
        text.extend(keys.iter().map(|(key, value)| format!("{key} = {}\n", inline(value))));
        print(&printable(&text)).map(|()| 0)
    }

    /// A name that is both a run's and an episode's means the run.
    fn episodes(&self, reader: &Reader) -> Result<Vec<String>, Error> {
        let name = &self.stored.name;
        let runs = if name.trim() == "last-failed" {
            Vec::new()
        } else {
            reader.runs_named(name).unwrap_or_default()
        };
        if runs.is_empty() {
            return Ok(vec![reader.find_episode(name)?]);
        }
        let results = reader.results(&Scope::Run(reader.find_run(name)?))?;
        Ok(results.into_iter().map(|episode| episode.id).collect())
    }
}

/// A value as TOML, on one line.
fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(table) if table.is_empty() => "{}".to_owned(),
        Value::Object(table) => {
            let entries: Vec<_> =
                table.iter().map(|(name, value)| format!("{} = {}", key(name), inline(value))).collect();
            format!("{{ {} }}", entries.join(", "))
        }
        other => other.to_string(),
    }
}

fn key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.to_owned() } else { json!(name).to_string() }
}
