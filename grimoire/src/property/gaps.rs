//! The parts of a condition, and how far each is from being false.

use gauntlet_model::json::items;
use serde_json::Value;

use super::Checker;
use super::syntax::Syntax;

impl Checker {
    /// What a condition joins with `AND`, each as SQL.
    pub fn conjuncts(&self, condition: &str) -> Vec<String> {
        self.each_conjunct(condition, |syntax, part| syntax.text_of(&self.db, part))
    }

    /// For each of those that has one, SQL for its gap: above zero where it holds with room to spare.
    pub(super) fn gaps(&self, condition: &str) -> Vec<String> {
        self.each_conjunct(condition, |syntax, part| gap(part, &|side| syntax.text_of(&self.db, side)))
    }

    fn each_conjunct(&self, condition: &str, sql: impl Fn(&Syntax, &Value) -> Option<String>) -> Vec<String> {
        let Ok(syntax) = Syntax::parse(&self.db, &format!("SELECT {condition}")) else { return Vec::new() };
        let whole = &syntax.query()["select_list"][0];
        let parts = if whole["type"] == "CONJUNCTION_AND" {
            items(&whole["children"]).collect()
        } else {
            vec![whole]
        };
        parts.into_iter().filter_map(|part| sql(&syntax, part)).collect()
    }
}

/// An equality has none, since it gives no sign of being about to fail.
fn gap(node: &Value, text: &dyn Fn(&Value) -> Option<String>) -> Option<String> {
    let over = |more: &str, less: &str| {
        Some(format!(
            "(TRY_CAST({} AS DOUBLE) - TRY_CAST({} AS DOUBLE))",
            text(&node[more])?,
            text(&node[less])?
        ))
    };
    let children = || items(&node["children"]).map(|child| gap(child, text));
    let joined = |function: &str, gaps: Vec<String>| {
        (!gaps.is_empty()).then(|| format!("{function}({})", gaps.join(", ")))
    };
    match node["type"].as_str()? {
        "COMPARE_GREATERTHAN" | "COMPARE_GREATERTHANOREQUALTO" => over("left", "right"),
        "COMPARE_LESSTHAN" | "COMPARE_LESSTHANOREQUALTO" => over("right", "left"),
        "COMPARE_BETWEEN" => joined("least", vec![over("input", "lower")?, over("upper", "input")?]),
        "CONJUNCTION_AND" => joined("least", children().flatten().collect()),
        "CONJUNCTION_OR" => {
            // As in `step = 0 OR ...`, a part with no gap leaves no way to fail while it is true.
            let or_safe = |(child, gap): (&Value, Option<String>)| {
                gap.or_else(|| Some(format!("if({}, 'inf'::DOUBLE, NULL)", text(child)?)))
            };
            children().flatten().next()?;
            joined("greatest", items(&node["children"]).zip(children()).filter_map(or_safe).collect())
        }
        "OPERATOR_NOT" => Some(format!("(-{})", children().next()??)),
        _ => None,
    }
}
