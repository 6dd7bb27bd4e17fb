//! The user's own tools, each backed by a Rhai function.

use std::collections::BTreeMap;

use gauntlet_gate::{Declared, Reply, Toolset};
use gauntlet_model::json::entries;
use gauntlet_model::{Problem, from_value};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Interpreter, Script, Stop, Turn};

const MAX_DEPTH: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    script: String,
    source: String,
    tools: BTreeMap<String, Written>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    description: String,
    schema: Option<Value>,
    /// Arguments that the function gets, and that the agent can neither see nor set.
    #[serde(default)]
    bound: Map<String, Value>,
    /// By default, the tool's name.
    function: Option<String>,
}

pub(crate) struct OwnTools {
    script: Script,
    tools: Vec<(Declared, Written)>,
}

impl OwnTools {
    pub fn new(json: &str, on_chain: &Toolset, interpreter: &Interpreter) -> Result<Self, Problem> {
        let file: File =
            from_value(&serde_json::from_str(json).map_err(|error| Problem::new(error.to_string()))?)?;
        let script = interpreter.compile(&file.script, &file.source, &Value::Null)?;
        let mut tools = Vec::new();
        for (name, written) in file.tools {
            let is_plain = name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_plain
                || name.contains("__")
                || name.starts_with("mcp_")
                || [crate::VISITOR, "end_turn"].contains(&name.as_str())
                || on_chain.get(&name).is_some()
            {
                return Err(Problem::new(format!("`{name}` is taken, or is not a plain name")));
            }
            script.require_function(written.function.as_ref().unwrap_or(&name))?;
            let mut declared = Declared {
                description: written.description.clone(),
                ..Declared::new(&name, written.schema.as_ref().unwrap_or(&json!({ "type": "object" })))
            };
            let schema = &mut declared.schema;
            // Models and MCP take only objects.
            if schema["type"] != "object" {
                *schema = json!({ "type": "object", "properties": { "value": schema.take() }, "required": ["value"] });
            }
            schema["additionalProperties"] = false.into();
            if let Some(fields) = schema["properties"].as_object_mut() {
                fields.retain(|key, _| !written.bound.contains_key(key));
            }
            if let Some(required) = schema.get_mut("required").and_then(Value::as_array_mut) {
                required.retain(|key| written.bound.keys().all(|bound| key != bound));
            }
            tools.push((declared, written));
        }
        Ok(Self { script, tools })
    }

    pub fn tools(&self) -> impl Iterator<Item = Declared> {
        self.tools.iter().map(|(declared, _)| declared.clone())
    }

    pub fn call(&self, turn: &mut Turn, tool: &str, args: &Value) -> Option<Result<Reply, Stop>> {
        let (declared, written) = self.tools.iter().find(|(declared, _)| declared.name == tool)?;
        if let Err(problem) = declared.check(args) {
            return Some(Ok(Reply::of(Err(problem))));
        }
        if turn.account.via.len() >= MAX_DEPTH {
            return Some(Err(Stop::Crashed(format!(
                "its own tools call each other more than {MAX_DEPTH} deep"
            ))));
        }
        let given = entries(args).chain(&written.bound);
        let args = given.map(|(key, value)| (key.clone(), value.clone())).collect();
        turn.account.via.push(tool.to_owned());
        let reply = self.script.call_function(turn, written.function.as_deref().unwrap_or(tool), &args);
        turn.account.via.pop();
        Some(reply)
    }
}
