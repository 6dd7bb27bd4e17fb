//! A property's query as DuckDB's parser sees it, to find the ways in which it could pass for lack of an answer.

use duckdb::Connection;
use gauntlet_model::json::items;
use serde_json::Value;

/// DuckDB takes NaN to be greater than everything, so `0 / 0 > 1` is true. This makes it an error.
pub(super) const REFUSE_NAN: &str = "CREATE MACRO answered(x) AS \
    CASE WHEN CAST(x AS VARCHAR) IN ('nan', '-nan') THEN error('a comparison met NaN') ELSE x END";

pub(super) struct Syntax(Value);

impl Syntax {
    /// Fails, in the parser's words, for anything but one `SELECT`.
    pub fn parse(db: &Connection, sql: &str) -> Result<Self, String> {
        let json: String = db
            .query_row("SELECT json_serialize_sql(?::VARCHAR)::VARCHAR", [sql], |row| row.get(0))
            .map_err(|error| error.to_string())?;
        let tree: Value = serde_json::from_str(&json).map_err(|error| error.to_string())?;
        match (tree["error_message"].as_str(), tree["statements"].as_array().map(Vec::len)) {
            (None, Some(1)) => Ok(Self(tree)),
            (Some(message), _) if !message.contains("Only SELECT") => Err(message.to_owned()),
            _ => Err("a property is one SELECT, and cannot change anything".to_owned()),
        }
    }

    /// The tables that it reads, in lower case.
    pub fn tables(&self) -> Vec<String> {
        let tables = self.nodes().into_iter().filter(|node| node["type"] == "BASE_TABLE");
        tables.filter_map(|node| node["table_name"].as_str()).map(str::to_lowercase).collect()
    }

    pub fn has_table_function(&self) -> bool {
        self.nodes().iter().any(|node| node["type"] == "TABLE_FUNCTION")
    }

    /// The columns that it names, in lower case and in order, each once.
    pub fn columns(&self) -> Vec<String> {
        let mut columns = Vec::new();
        for name in self.nodes().into_iter().filter_map(column_name) {
            if !columns.contains(&name) {
                columns.push(name);
            }
        }
        columns
    }

    /// Whether it says what to do with NULL.
    pub fn handles_null(&self) -> bool {
        let kinds = ["OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL", "OPERATOR_COALESCE"];
        self.nodes().iter().any(|node| kinds.iter().any(|kind| node["type"] == *kind))
    }

    /// The texts that it compares a column with, by `=`, `<>` or `IN`.
    pub fn compared_with(&self, column: &str) -> Vec<&str> {
        let mut texts = Vec::new();
        for node in self.nodes() {
            let operands: Vec<&Value> = match node["type"].as_str() {
                Some("COMPARE_EQUAL" | "COMPARE_NOTEQUAL") => vec![&node["left"], &node["right"]],
                Some("COMPARE_IN" | "COMPARE_NOT_IN") => items(&node["children"]).collect(),
                _ => continue,
            };
            if operands.iter().any(|operand| column_name(operand).as_deref() == Some(column)) {
                texts.extend(operands.iter().filter_map(|operand| operand["value"]["value"].as_str()));
            }
        }
        texts
    }

    /// The query with each side of each comparison guarded against NaN. `stored` are columns that never hold it.
    pub fn guarded(&self, db: &Connection, stored: &[String]) -> Option<String> {
        let guard =
            Self::parse(db, "SELECT answered(0)").ok()?.0["statements"][0]["node"]["select_list"][0].take();
        let mut tree = self.0.clone();
        guard_comparisons(&mut tree, &guard, stored);
        (tree != self.0).then(|| printed(db, &tree))?
    }

    /// One of the expressions in a `SELECT` of nothing else, as SQL.
    pub fn text_of(&self, db: &Connection, expression: &Value) -> Option<String> {
        let mut tree = self.0.clone();
        tree["statements"][0]["node"]["select_list"] = vec![expression.clone()].into();
        Some(printed(db, &tree)?.strip_prefix("SELECT ")?.to_owned())
    }

    pub fn query(&self) -> &Value {
        &self.0["statements"][0]["node"]
    }

    fn nodes(&self) -> Vec<&Value> {
        nodes_of(&self.0)
    }
}

fn printed(db: &Connection, tree: &Value) -> Option<String> {
    db.query_row("SELECT json_deserialize_sql(?::JSON)", [tree.to_string()], |row| row.get(0)).ok()
}

/// A node and all beneath it, in order.
pub(crate) fn nodes_of(top: &Value) -> Vec<&Value> {
    let mut nodes = Vec::new();
    let mut unvisited = vec![top];
    while let Some(value) = unvisited.pop() {
        match value {
            Value::Object(node) => {
                nodes.push(value);
                unvisited.extend(node.values().rev());
            }
            Value::Array(items) => unvisited.extend(items.iter().rev()),
            _ => {}
        }
    }
    nodes
}

pub(super) fn column_name(node: &Value) -> Option<String> {
    (node["class"] == "COLUMN_REF")
        .then(|| Some(node["column_names"].as_array()?.last()?.as_str()?.to_lowercase()))?
}

fn guard_comparisons(value: &mut Value, guard: &Value, stored: &[String]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| guard_comparisons(item, guard, stored)),
        Value::Object(node) => {
            node.values_mut().for_each(|child| guard_comparisons(child, guard, stored));
            let sides: &[&str] = match node.get("class").and_then(Value::as_str) {
                Some("COMPARISON") => &["left", "right"],
                Some("BETWEEN") => &["input", "lower", "upper"],
                _ => &[],
            };
            for (_, side) in node.iter_mut().filter(|(key, _)| sides.contains(&key.as_str())) {
                if side["class"] != "CONSTANT"
                    && !column_name(side).is_some_and(|name| stored.contains(&name))
                {
                    let operand = std::mem::replace(side, guard.clone());
                    side["children"][0] = operand;
                }
            }
        }
        _ => {}
    }
}
