//! `todo__`: a list for an agent to plan with.

use gauntlet_model::Problem;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::verbs::parse;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Verb {
    /// Starts the to-do list afresh.
    Init { items: Vec<String> },
    /// Adds an item to the to-do list.
    Add { item: String },
    /// Marks an item as done, by its id.
    Done { id: usize },
    /// Shows the to-do list.
    List {},
    /// Empties the to-do list.
    Clear {},
}

const MAX_ITEMS: usize = 1_000;

/// Each item, and whether it is done. Ids count from 1.
#[derive(Clone, Debug, Default)]
pub struct Todo(Vec<(String, bool)>);

impl Todo {
    /// Every verb gives the list as it then stands.
    pub fn call(&mut self, verb: &str, args: &Value) -> Result<Value, Problem> {
        let mut items = self.0.clone();
        match parse(verb, args)? {
            Verb::Init { items: texts } => items = texts.into_iter().map(|text| (text, false)).collect(),
            Verb::Add { item } => items.push((item, false)),
            Verb::Done { id } => {
                items
                    .get_mut(id.wrapping_sub(1))
                    .ok_or_else(|| Problem::new(format!("there is no item {id}")).at("id"))?
                    .1 = true
            }
            Verb::List {} => {}
            Verb::Clear {} => items.clear(),
        }
        if items.len() > MAX_ITEMS {
            return Err(Problem::new(format!("the list is over the limit of {MAX_ITEMS} items")));
        }
        self.0 = items;
        Ok(
            json!({ "items": (1..).zip(&self.0).map(|(id, (item, done))| json!({ "id": id, "item": item, "done": done })).collect::<Value>() }),
        )
    }
}
