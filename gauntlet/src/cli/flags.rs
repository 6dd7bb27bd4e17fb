//! A tool's JSON Schema as flags and help.

use gauntlet_agents::llm::calls::exact_json;
use gauntlet_model::Problem;
use gauntlet_model::json::entries;
use gauntlet_node::Offered;
use serde_json::{Map, Value, json};

fn flag_of(field: &str) -> String {
    format!("--{}", field.replace('_', "-"))
}

fn fields(tool: &Offered) -> impl Iterator<Item = (&String, &Value)> {
    entries(&tool.declared.schema["properties"])
}

fn is_required(tool: &Offered, field: &str) -> bool {
    tool.declared.schema["required"].as_array().is_some_and(|required| required.contains(&json!(field)))
}

fn choices(schema: &Value) -> Option<Vec<String>> {
    let word = |choice: &Value| choice.as_str().map_or_else(|| choice.to_string(), str::to_owned);
    Some(schema["enum"].as_array()?.iter().map(word).collect())
}

/// The tool's arguments, or `None` if help was asked for.
pub(super) fn read(tool: &Offered, words: &[String]) -> Result<Option<Value>, Problem> {
    let verb = words.first().filter(|word| !word.starts_with('-'));
    if let Some(verb) = verb.filter(|verb| *verb != tool.verb()) {
        return Err(Problem::new(format!(
            "the verb of `{}` is `{}`, not `{verb}`",
            tool.declared.name,
            tool.verb()
        )));
    }
    let field = |name: &str| fields(tool).find(|(field, _)| flag_of(field) == flag_of(name));
    let help_is_a_field = verb.is_some() && field("help").is_some();
    if words.iter().any(|word| word == "-h" || (word == "--help" && !help_is_a_field)) {
        return Ok(None);
    }
    let mut words = words[usize::from(verb.is_some())..].iter().peekable();
    let mut args = Map::new();
    let mut whole = None;
    while let Some(word) = words.next() {
        let flag = word.strip_prefix("--").ok_or_else(|| {
            Problem::new(format!("`{word}` is not a flag; each value follows one, as in --amount 5"))
        })?;
        let (name, attached) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
        let mut text = || {
            attached
                .or_else(|| words.next_if(|next| !next.starts_with("--")).map(String::as_str))
                .ok_or_else(|| Problem::new(format!("--{name} needs a value")))
        };
        let negated = name
            .strip_prefix("no-")
            .and_then(field)
            .filter(|(_, schema)| schema["type"] == "boolean" && attached.is_none());
        let (key, value) = match (field(name), negated) {
            _ if name == "json" && whole.is_none() => {
                whole = Some(whole_input(tool, text()?)?);
                continue;
            }
            (Some((key, schema)), _) if schema["type"] == "boolean" => {
                (key, value(name, schema, attached.unwrap_or("true"))?)
            }
            (Some((key, schema)), _) => (key, value(name, schema, text()?)?),
            (None, Some((key, _))) => (key, false.into()),
            (None, None) if ["agent", "session"].contains(&name) => {
                return Err(Problem::new(format!("--{name} goes before the tool's name")));
            }
            (None, None) => {
                return Err(Problem::unknown(
                    "flag",
                    &format!("--{name}"),
                    fields(tool).map(|(field, _)| flag_of(field)),
                ));
            }
        };
        if args.insert(key.clone(), value).is_some() {
            return Err(Problem::new(format!("{} is given twice", flag_of(key))));
        }
    }
    match (whole, fields(tool).find(|(field, _)| is_required(tool, field) && !args.contains_key(*field))) {
        (Some(_), _) if !args.is_empty() => {
            Err(Problem::new("--json is the whole input, and cannot be mixed with other flags"))
        }
        (Some(whole), _) => Ok(Some(whole)),
        (None, Some((lacking, _))) => Err(Problem::new(format!(
            "{} is missing, and `{}` requires it",
            flag_of(lacking),
            tool.declared.name
        ))),
        (None, None) => Ok(Some(args.into())),
    }
}

/// `-` is stdin.
fn whole_input(tool: &Offered, text: &str) -> Result<Value, Problem> {
    let text = if text == "-" {
        super::read_stdin().map_err(|error| Problem::new(format!("stdin: {error}")))?
    } else {
        text.to_owned()
    };
    let input =
        exact_json(&text).map_err(|error| Problem::new(format!("--json is not valid JSON: {error}")))?;
    let is_bare = !input.is_object() && fields(tool).map(|(field, _)| field).eq(["value"]);
    Ok(if is_bare { json!({ "value": input }) } else { input })
}

fn value(flag: &str, schema: &Value, text: &str) -> Result<Value, Problem> {
    if let Some(choices) = choices(schema).filter(|choices| !choices.iter().any(|choice| choice == text)) {
        return Err(Problem::new(format!("--{flag} is one of {}, not `{text}`", choices.join(", "))));
    }
    let parsed = exact_json(text).ok();
    let (fits, wanted): (fn(&Value) -> bool, _) = match schema["type"].as_str() {
        Some("string") => return Ok(text.into()),
        Some("boolean") => (Value::is_boolean, "true or false"),
        Some("integer") => (Value::is_i64, "a whole number"),
        // Digits that a float would round stay text.
        Some("number") => (|value| value.is_number() || value.is_string(), "a number"),
        Some("array") => (Value::is_array, "a JSON array"),
        Some("object") => (Value::is_object, "a JSON object"),
        _ => return Ok(parsed.unwrap_or(text.into())),
    };
    parsed.filter(fits).ok_or_else(|| Problem::new(format!("--{flag} takes {wanted}, not `{text}`")))
}

pub(super) fn help(tool: &Offered, target: &str) -> String {
    let usage = |(field, schema): (&String, &Value)| {
        let flag = flag_of(field);
        let shown = match (choices(schema), schema["type"].as_str()) {
            (Some(choices), _) => format!("{flag} <{}>", choices.join("|")),
            (_, Some("boolean")) => format!("{flag}, --no-{}", &flag[2..]),
            (_, Some(kind @ ("array" | "object"))) => format!("{flag} <JSON {kind}>"),
            (_, kind) => format!("{flag} <{}>", kind.unwrap_or("value")),
        };
        let required = if is_required(tool, field) { " (required)" } else { "" };
        format!("  {shown}{required}\n      {}", schema["description"].as_str().unwrap_or_default())
            .trim_end()
            .to_owned()
            + "\n"
    };
    format!(
        "{}\n\nUsage: gauntlet exec {target} [{}] [FLAGS]\n\nFlags:\n{}  --json <JSON>\n      The whole input, in place of flags; - reads it from stdin.\n\nResult: a JSON object{}.\n",
        tool.declared.description,
        tool.verb(),
        fields(tool).map(usage).collect::<String>(),
        tool.returns.as_ref().map(|keys| format!(" with {keys}")).unwrap_or_default(),
    )
}
