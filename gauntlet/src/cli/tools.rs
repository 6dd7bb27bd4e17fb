//! `gauntlet tools`. `docs/reference.md` is its Markdown.

use clap::Args;
use gauntlet_agents::signature;
use gauntlet_model::Problem;
use gauntlet_reports::grid::indented;
use serde_json::{Value, json};

use super::{Exit, print, print_json};
use crate::extensions;

/// Describe the tools that agents can call, and the builtin strategies
#[derive(Args)]
pub(super) struct Tools {
    /// Only this tool or builtin
    name: Option<String>,
    /// Print the tools as JSON, each with the JSON Schema of its arguments
    #[arg(long)]
    json: bool,
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

struct Entry<'a> {
    name: &'a str,
    kind: &'a str,
    schema: &'a Value,
    /// The keys of a tool's result, where they are known.
    returns: Option<&'a str>,
    /// The tools that a builtin calls.
    calls: &'a [&'a str],
}

impl Tools {
    pub fn run(self) -> Exit {
        let extensions = extensions::standard()?;
        let toolset = extensions.registry().select(|_| true).tools;
        let tools = toolset.all().iter().map(|tool| Entry {
            name: tool.name,
            kind: if tool.writes() { "write" } else { "read" },
            schema: &tool.schema,
            returns: Some(tool.returns),
            calls: &[],
        });
        let builtins = extensions.builtins().iter().map(|builtin| Entry {
            name: builtin.name,
            kind: "builtin",
            schema: &builtin.schema,
            returns: None,
            calls: builtin.tools,
        });
        let mut family_tools = gauntlet_agents::families::all();
        for (_, tool) in &mut family_tools {
            tool.schema["description"] = tool.description.as_str().into();
        }
        let families = family_tools.iter().map(|(family, tool)| Entry {
            name: &tool.name,
            kind: family,
            schema: &tool.schema,
            returns: None,
            calls: &[],
        });
        let mut entries: Vec<Entry> = tools.chain(builtins).chain(families).collect();
        match &self.name {
            Some(name) if entries.iter().all(|entry| entry.name != name) => {
                return Err(Problem::unknown(
                    "tool or builtin",
                    name,
                    entries.iter().map(|entry| entry.name),
                )
                .into());
            }
            Some(name) => entries.retain(|entry| entry.name == name),
            None => entries.retain(|entry| !self.json || ["read", "write"].contains(&entry.kind)),
        }
        match (self.json, self.markdown) {
            (true, _) => print_json(&entries.iter().map(Entry::json).collect::<Value>())?,
            (_, true) => {
                print(&format!("{HEADING}{}", entries.iter().map(Entry::markdown).collect::<String>()))?
            }
            _ => print(&entries.iter().map(Entry::text).collect::<Vec<_>>().join("\n"))?,
        }
        Ok(0)
    }
}

const HEADING: &str = "# Reference: tools and builtins\n\nThis page is for looking up what a tool or a \
    builtin strategy takes. `gauntlet tools --markdown` writes it from the declarations in the code.\n[Tools and grants](tools-and-grants.md) explains how calls are judged.\n";

fn description(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

impl Entry<'_> {
    /// Each argument's name, whether it is required, and what it means.
    fn arguments(&self) -> impl Iterator<Item = (&str, bool, String)> {
        self.schema["properties"].as_object().into_iter().flatten().map(|(name, field)| {
            let required =
                self.schema["required"].as_array().is_some_and(|required| required.contains(&json!(name)));
            let default = field["default"].as_str().map(|default| format!(" The default is {default}."));
            (name.as_str(), required, description(field) + default.unwrap_or_default().as_str())
        })
    }

    fn json(&self) -> Value {
        json!({ "name": self.name, "kind": self.kind, "description": description(self.schema), "schema": self.schema,
            "positional": signature::positional(self.schema), "returns": self.returns })
    }

    fn footnote(&self) -> Option<String> {
        let calls = || (!self.calls.is_empty()).then(|| format!("Calls {}.", self.calls.join(", ")));
        self.returns.map(|keys| format!("Returns {keys}.")).or_else(calls)
    }

    fn text(&self) -> String {
        let mut body = description(self.schema) + "\n";
        for (name, required, about) in self.arguments() {
            body +=
                &format!("  {:<16} {about}\n", if required { name.to_owned() } else { format!("[{name}]") });
        }
        format!(
            "{} ({})\n{}",
            self.name,
            self.kind,
            indented(&(body + self.footnote().as_deref().unwrap_or_default()))
        )
    }

    fn markdown(&self) -> String {
        let rows = self.arguments().map(|(name, required, about)| {
            format!("| `{name}` | {} | {about} |\n", if required { "yes" } else { "" })
        });
        let rows: String = rows.collect();
        let table = if rows.is_empty() {
            rows
        } else {
            format!("\n| Key | Required | Meaning |\n|---|---|---|\n{rows}")
        };
        let footnote = self.footnote().map(|note| format!(" {note}")).unwrap_or_default();
        format!("\n## `{}` ({})\n\n{}{footnote}\n{table}", self.name, self.kind, description(self.schema))
    }
}
