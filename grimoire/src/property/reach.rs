//! Whether a query can see past one episode. A verdict must not depend on which others were checked beside it.

use serde_json::Value;

use super::syntax::{Syntax, column_name, nodes_of};

/// Functions whose answers are not in any episode.
const CHANGEABLE: [&str; 13] = [
    "random",
    "uuid",
    "uuidv4",
    "uuidv7",
    "gen_random_uuid",
    "now",
    "today",
    "current_date",
    "current_timestamp",
    "current_localtimestamp",
    "localtimestamp",
    "get_current_timestamp",
    "transaction_timestamp",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reach {
    /// It is sure to keep episodes apart, so many can be checked at once.
    OwnEpisode,
    /// Each episode is checked alone.
    Unknown,
    /// So too, but it reads as if it were meant to compare episodes.
    AcrossEpisodes,
}

impl Syntax {
    pub fn reach(&self) -> Reach {
        let query = self.query();
        let nodes = nodes_of(self.query());
        let is_plain = query["type"] == "SELECT_NODE"
            && items(&query["cte_map"]["map"]).is_empty()
            && items(&query["group_sets"]).len() <= 1
            && items(&query["modifiers"]).iter().all(is_harmless_modifier)
            && nodes.iter().all(|node| node["class"] != "SUBQUERY" && node["class"] != "WINDOW")
            && !self.columns().iter().any(|name| name == "rowid");
        if is_plain
            && joins_by_episode(&query["from_table"])
            && gives_own_episode(items(&query["select_list"]))
        {
            Reach::OwnEpisode
        } else if has_untied_table(&nodes)
            || picks_an_episode(items(&query["select_list"]))
            || nodes.iter().any(|node| is_window_over_episodes(node))
        {
            Reach::AcrossEpisodes
        } else {
            Reach::Unknown
        }
    }

    /// Something in it that can give another answer for the same episode.
    pub fn changeable_part(&self) -> Option<String> {
        nodes_of(self.query()).into_iter().find_map(|node| {
            let bare_word =
                column_name(node).filter(|name| name.starts_with("current_") || name == "localtimestamp");
            let name = node["function_name"].as_str().map(str::to_lowercase).or(bare_word);
            let sample = node["sample"].is_object().then(|| "SAMPLE".to_owned());
            name.filter(|name| CHANGEABLE.contains(&name.as_str())).or(sample)
        })
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn is_episode_id(node: &Value) -> bool {
    column_name(node).as_deref() == Some("episode_id")
}

fn is_harmless_modifier(modifier: &Value) -> bool {
    modifier["type"] == "ORDER_MODIFIER"
        || (modifier["type"] == "DISTINCT_MODIFIER" && items(&modifier["distinct_on_targets"]).is_empty())
}

fn uses_episode_id(join: &Value) -> bool {
    items(&join["using_columns"])
        .iter()
        .filter_map(Value::as_str)
        .any(|name| name.eq_ignore_ascii_case("episode_id"))
}

fn joins_by_episode(from: &Value) -> bool {
    from["type"] == "BASE_TABLE"
        || (from["ref_type"] == "REGULAR"
            && uses_episode_id(from)
            && joins_by_episode(&from["left"])
            && joins_by_episode(&from["right"]))
}

/// With the bare column among its results, a query can only aggregate within an episode.
fn gives_own_episode(results: &[Value]) -> bool {
    let is_whole_row = |result: &Value| {
        result["class"] == "STAR"
            && result["expr"].is_null()
            && ["exclude_list", "replace_list", "rename_list"]
                .iter()
                .all(|key| items(&result[key]).is_empty())
    };
    results.iter().any(|result| (is_episode_id(result) && result["alias"] == "") || is_whole_row(result))
}

/// As in `arg_min(episode_id, pnl_usd) AS episode_id`.
fn picks_an_episode(results: &[Value]) -> bool {
    results.iter().any(|result| result["class"] == "FUNCTION" && result["alias"] == "episode_id")
}

fn is_about_time(node: &Value) -> bool {
    let mut columns = nodes_of(node).into_iter().filter_map(column_name).peekable();
    columns.peek().is_some() && columns.all(|name| name == "step" || name == "time")
}

/// Whether it reads more tables than it ties together by episode.
fn has_untied_table(nodes: &[&Value]) -> bool {
    let own_names: Vec<&Value> =
        nodes.iter().flat_map(|node| items(&node["cte_map"]["map"])).map(|named| &named["key"]).collect();
    let is_table = |node: &Value| {
        (node["type"] == "BASE_TABLE" && !own_names.contains(&&node["table_name"]))
            || ["query", "query_table"].iter().any(|reader| node["function_name"] == *reader)
    };
    let is_tie = |node: &Value| {
        uses_episode_id(node)
            || node["ref_type"] == "NATURAL"
            || node["type"] == "SET_OPERATION_NODE"
            || (node["type"] == "COMPARE_EQUAL" && is_episode_id(&node["left"]) && is_episode_id(&node["right"]))
            // Such as the last step, which is the same in every episode.
            || (node["class"] == "SUBQUERY" && (is_episode_id(&node["child"]) || is_about_time(&node["subquery"])))
    };
    nodes.iter().filter(|node| is_table(node)).count() > nodes.iter().filter(|node| is_tie(node)).count() + 1
}

fn is_window_over_episodes(node: &Value) -> bool {
    node["class"] == "WINDOW"
        && !items(&node["partitions"]).iter().any(is_episode_id)
        && !is_about_time(&node["orders"])
}
