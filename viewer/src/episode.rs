//! One episode: how it ended, its clock, what marks its time, and what a branch of it can change.

use std::collections::BTreeSet;

use gauntlet_episode::Inputs;
use gauntlet_grimoire::{BEFORE_CAVEATS, Reader, quote};
use gauntlet_model::json::{entries, items};
use gauntlet_model::{Span, from_value, redact_urls};
use gauntlet_reports::story::short_title;
use gauntlet_scenarios::MIND_KEYS;
use serde_json::{Value, json};

use crate::rows::{objects, of_episode};
use crate::{Answer, Result};

pub fn describe(reader: &Reader, name: &str) -> Answer {
    let id = reader.find_episode(name)?;
    let (own, inputs) = (of_episode(&id), inputs_of(reader, &id)?);
    let sql = format!(
        "SELECT episode_id, run_id, scenario, variant, seed::VARCHAR AS seed, status, error, parent_id, branch_step, command,
             digest IS NOT NULL AS has_ended, version <> {before} AS has_caveats_checked,
             run_id IN (SELECT run_id FROM searches) AS is_evidence,
             coalesce((SELECT list(epoch(time)::BIGINT ORDER BY step) FROM steps WHERE {own}), []) AS times,
             EXISTS (FROM holdings WHERE {own} AND kind = 'lp') AS has_liquidity
         FROM episodes JOIN runs USING (run_id) WHERE {own}",
        before = quote(BEFORE_CAVEATS)
    );
    let mut episode = objects(reader, &sql)?.pop().ok_or("the episode's run is not in the grimoire")?;
    let scenario = episode["scenario"].as_str().unwrap_or_default();
    episode["title"] = short_title(scenario, &episode["variant"].to_string()).into();
    for table in ["checks", "caveats", "outcomes"] {
        let sql = format!("SELECT * EXCLUDE (episode_id) FROM {table} WHERE {own} ORDER BY rowid");
        episode[table] = objects(reader, &sql)?.into();
    }
    // As `show` does, it dates steps by the first token that has a history.
    let dates = format!(
        "SELECT step, epoch(starts)::BIGINT AS starts, token, source, price, scale FROM histories WHERE {own}
         QUALIFY token = first(token) OVER (ORDER BY rowid) ORDER BY rowid"
    );
    episode["dates"] = objects(reader, &dates)?.into();
    episode["marks"] = marks(reader, &own)?;
    episode["description"] = inputs.scenario["description"].clone();
    episode["world"] = inputs.world.to_string().into();
    episode["step_seconds"] = from_value::<Span>(&inputs.scenario["step"])?.0.into();
    episode["stages"] =
        stages(&inputs).map(|(step, settings)| json!({ "step": step, "agents": agents(settings) })).collect();
    episode["programs"] = json!(programs(&inputs));
    Ok(episode)
}

/// The steps at which each kind of thing happened, by whom it was done or to whom.
fn marks(reader: &Reader, own: &str) -> Answer {
    let sql = format!(
        "SELECT kind, agent, list_sort(list(DISTINCT step)) AS steps FROM (
             SELECT CASE status WHEN 'ok' THEN 'call' WHEN 'denied' THEN 'denial' ELSE 'failure' END AS kind, agent, step
                 FROM tool_calls WHERE {own}
             UNION ALL SELECT if(agent IS NULL, 'event', 'words'), agent, step FROM events WHERE {own} AND kind <> 'extreme'
             UNION ALL SELECT 'words', agent, step FROM llm_calls WHERE {own}
             UNION ALL SELECT 'liquidation', NULL, step FROM liquidation_rows WHERE {own}
             UNION ALL SELECT 'caveat', NULL, greatest(step, 0) FROM caveats WHERE {own}
         ) WHERE step >= 0 GROUP BY ALL ORDER BY kind, agent"
    );
    Ok(objects(reader, &sql)?.into())
}

pub fn inputs_of(reader: &Reader, id: &str) -> Result<Inputs> {
    Ok(serde_json::from_str(&reader.inputs(id)?.0)?)
}

/// Its settings from the start, and from each point at which it or an ancestor branched.
pub fn stages(inputs: &Inputs) -> impl Iterator<Item = (u64, &Value)> {
    let later = inputs.branch_points.iter().map(|point| (point.step, &point.scenario));
    [(0, &inputs.scenario)].into_iter().chain(later)
}

fn agents(settings: &Value) -> Value {
    let agent = |(name, spec): (&String, &Value)| {
        let script =
            spec["script"].as_str().map(|script| settings["files"][script].as_str().unwrap_or(script));
        json!({
            "name": name,
            "mind": MIND_KEYS.iter().find(|key| !spec[**key].is_null()),
            "builtin": spec["builtin"],
            "script": script,
            "params": spec["params"].as_object().cloned().unwrap_or_default(),
            "grant": spec["grant"].as_object().cloned().unwrap_or_default(),
        })
    };
    entries(&settings["agents"]).map(agent).collect()
}

/// All that a branch may start or ask outside the simulation, in words. A grimoire may be a stranger's.
pub fn programs(inputs: &Inputs) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    let folder = inputs.folder.display();
    for (name, spec) in stages(inputs).flat_map(|(_, settings)| entries(&settings["agents"])) {
        let words = |command: &Value| items(command).filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
        if !spec["command"].is_null() {
            all.insert(format!("{name} runs `{}` in {folder}", words(&spec["command"])));
        }
        if let Some(file) = spec["python"].as_str() {
            let file = if file.contains('\n') { "written in the scenario" } else { file };
            all.insert(format!("{name} runs its stored Python ({file})"));
        }
        for (server, how) in entries(&spec["mcp"]) {
            all.insert(format!("{name} starts or calls the MCP server {server}: {how}"));
        }
        for model in [&spec["llm"], &spec["models"]].into_iter().filter(|model| !model.is_null()) {
            let told = ["model", "api", "base_url", "api_key_env"]
                .into_iter()
                .filter_map(|key| Some(format!(" {key}={}", redact_urls(model[key].as_str()?))));
            all.insert(format!(
                "{name} asks a language model, which may cost money:{}",
                told.collect::<String>()
            ));
        }
    }
    all
}
