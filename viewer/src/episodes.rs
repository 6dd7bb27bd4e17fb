//! The episodes of a run: a page of them, and how their results are spread.

use gauntlet_grimoire::{Reader, quote};
use gauntlet_reports::story::short_title;
use serde::Deserialize;
use serde_json::json;

use crate::Answer;
use crate::rows::{UNCHECKED, objects};
use crate::runs::episodes_of;

const EPISODES_A_PAGE: u64 = 25;
const SORTS: [&str; 9] = [
    "status",
    "seed",
    "scenario",
    "pnl_usd",
    "vs_hold_usd",
    "max_drawdown",
    "min_health_factor",
    "liquidations",
    "denied",
];
/// Of a large run, a chart has this many at even ranks, and as many again that did not pass.
const POINTS: u64 = 500;
/// It also has this many from each end.
const TAIL_POINTS: u64 = 50;

/// An empty filter lets all through.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Listing {
    run: String,
    /// Its `inputs_id`.
    variant: String,
    /// A status, `not-passed` or `caveat`.
    status: String,
    /// Whose figures are shown. With none, each figure is the worst of any agent's.
    agent: String,
    /// A seed, the start of an id, or part of a name or a reason.
    text: String,
    sort: String,
    descending: bool,
    page: u32,
}

pub fn list(reader: &Reader, listing: &Listing) -> Answer {
    let Listing { run, variant, status, agent, text, sort, descending, page } = listing;
    let equal = |column: &str, to: &str| {
        if to.is_empty() { "true".to_owned() } else { format!("{column} = {}", quote(to)) }
    };
    let has_status = match status.as_str() {
        "not-passed" => "status <> 'passed'".to_owned(),
        "caveat" => "caveats IS NOT NULL".to_owned(),
        status => equal("status", status),
    };
    let has_text = match text.trim() {
        "" => "true".to_owned(),
        seed if seed.parse::<u32>().is_ok() => format!("seed = {seed}"),
        text => format!(
            "(starts_with(episode_id, {0}) OR contains(lower(concat_ws(' ', scenario, variant, reason, caveats)), {0}))",
            quote(&text.to_lowercase())
        ),
    };
    let sort = match SORTS.iter().find(|known| *known == sort) {
        None | Some(&"status") => "status = 'passed'",
        Some(column) => column,
    };
    let worst =
        [("min", "pnl_usd"), ("min", "vs_hold_usd"), ("max", "max_drawdown"), ("min", "min_health_factor")]
            .map(|(pick, column)| {
                format!("if(count({column}) = count(*), {pick}({column}), NULL) AS {column}")
            });
    let sql = format!(
        "WITH own AS (FROM ({members}) WHERE {has_variant})
         SELECT * REPLACE (seed::VARCHAR AS seed), count(*) OVER () AS total FROM (
             SELECT episode_id, scenario, variant::VARCHAR AS variant, seed, status, left(coalesce(error, failures), 300) AS reason,
                 {UNCHECKED} AS is_unchecked, caveats, figures.* EXCLUDE (episode_id)
             FROM own
             LEFT JOIN (SELECT episode_id, {worst}, sum(liquidations) AS liquidations, sum(denied) AS denied
                 FROM outcomes SEMI JOIN own USING (episode_id) WHERE {has_agent} GROUP BY ALL) figures USING (episode_id)
             LEFT JOIN (SELECT episode_id, string_agg(concat(property, ' at step ' || first_step), ', ' ORDER BY property) AS failures
                 FROM checks WHERE NOT passed GROUP BY ALL) USING (episode_id)
             LEFT JOIN (SELECT episode_id, list_sort(list(DISTINCT kind)) AS caveats FROM caveats GROUP BY ALL) USING (episode_id)
         ) listed WHERE {has_status} AND {has_text}
         ORDER BY {sort} {direction}, scenario, variant, listed.seed, episode_id LIMIT {EPISODES_A_PAGE} OFFSET {offset}",
        members = episodes_of(reader, run)?,
        has_variant = equal("inputs_id", variant),
        has_agent = equal("agent", agent),
        worst = worst.join(", "),
        sort = if sort == "seed" { "listed.seed" } else { sort },
        direction = if *descending { "DESC" } else { "ASC" },
        offset = u64::from(*page) * EPISODES_A_PAGE,
    );
    let mut episodes = objects(reader, &sql)?;
    for episode in &mut episodes {
        let [scenario, variant] =
            ["scenario", "variant"].map(|key| episode[key].as_str().unwrap_or_default());
        episode["title"] = short_title(scenario, variant).into();
    }
    let total = episodes.first().map_or(json!(0), |first| first["total"].clone());
    Ok(json!({ "episodes": episodes, "total": total, "page_size": EPISODES_A_PAGE }))
}

/// For each figure, episodes in its order, each with the share of all that come no later.
pub fn distribution(reader: &Reader, run: &str, variant: &str, agent: &str) -> Answer {
    let sql = format!(
        "SELECT figure, episode_id, seed::VARCHAR AS seed, status, value, place / total AS share, total FROM (
             SELECT *, row_number() OVER (PARTITION BY figure ORDER BY value, seed) AS place,
                 count(*) OVER (PARTITION BY figure) AS total,
                 row_number() OVER (PARTITION BY figure, status ORDER BY seed) AS of_status
             FROM (SELECT episode_id, seed, status, pnl_usd, vs_hold_usd, max_drawdown, min_health_factor
                 FROM outcomes JOIN ({members}) USING (episode_id) WHERE inputs_id = {variant} AND agent = {agent})
             UNPIVOT (value FOR figure IN (pnl_usd, vs_hold_usd, max_drawdown, min_health_factor))
         ) WHERE isfinite(value) AND (place % (total // {POINTS} + 1) = 0 OR least(place, total + 1 - place) <= {TAIL_POINTS}
             OR (status <> 'passed' AND of_status <= {POINTS}))
         ORDER BY figure, place",
        members = episodes_of(reader, run)?,
        variant = quote(variant),
        agent = quote(agent),
    );
    Ok(objects(reader, &sql)?.into())
}
