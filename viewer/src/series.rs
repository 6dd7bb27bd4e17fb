//! The lines of an episode's charts.

use gauntlet_grimoire::Reader;

use crate::Answer;
use crate::rows::{listed, objects, of_episode};

const METRICS_DRAWN: usize = 6;

/// Each has a value for each of its `steps`, or from step 0 on if those are null. The `others` have the main lines alone.
pub fn lines(reader: &Reader, episode: &str, agents: &[String], others: &[String]) -> Answer {
    let own = of_episode(episode);
    let any = format!("episode_id IN {}", listed(others.iter().map(String::as_str).chain([episode])));
    let agents = format!("agent IN {}", listed(agents));
    // A token that only follows another, and that nobody holds, would repeat a chart.
    let moves = "token IN (FROM moving)";
    // Release 1 did not note which pools its positions were in.
    let provided = format!(
        "name IN (SELECT pool FROM liquidity WHERE {any})
         OR (NOT EXISTS (FROM liquidity WHERE {any}) AND EXISTS (FROM holdings WHERE {own} AND kind = 'lp'))"
    );
    let recorded = format!(
        "name IN (SELECT DISTINCT name FROM metrics WHERE {own} AND {agents} ORDER BY name LIMIT {METRICS_DRAWN})"
    );
    let kinds = [
        ("price", "token", "''", "reference", format!("prices WHERE {any} AND {moves}")),
        ("oracle", "token", "''", "oracle", format!("prices WHERE {own} AND {moves}")),
        ("low", "token", "''", "low", format!("extremes WHERE {own} AND {moves}")),
        ("high", "token", "''", "high", format!("extremes WHERE {own} AND {moves}")),
        ("pool", "name", "''", "price", format!("pools WHERE {any} AND ({provided})")),
        ("worth", "''", "agent", "net_worth_usd", format!("marks WHERE {any} AND {agents}")),
        ("hold", "''", "agent", "hold_usd", format!("marks WHERE {own} AND {agents}")),
        ("health", "''", "agent", "min_health_factor", format!("marks WHERE {any} AND {agents}")),
        ("metric", "name", "agent", "value", format!("metrics WHERE {any} AND {agents} AND {recorded}")),
    ];
    let points = kinds.map(|(kind, name, agent, value, rows)| {
        format!("SELECT episode_id, '{kind}' AS kind, {name} AS name, {agent} AS agent, step, {value} AS value FROM {rows}")
    });
    let sql = format!(
        "WITH moving AS (SELECT token FROM prices WHERE {any} AND (token = 'WETH' OR token IN (
                 SELECT token FROM holdings WHERE {any} UNION SELECT token FROM extremes WHERE {own})) GROUP BY ALL
             HAVING least(min(reference), min(oracle)) <> greatest(max(reference), max(oracle)))
         SELECT episode_id, kind, name, agent, list(if(isfinite(value), value, NULL) ORDER BY step) AS \"values\",
             if(count(*) = max(step) + 1 AND count(DISTINCT step) = count(*), NULL, list(step ORDER BY step)) AS steps
         FROM ({}) WHERE step >= 0 GROUP BY episode_id, kind, name, agent HAVING bool_or(isfinite(value)) ORDER BY name",
        points.join(" UNION ALL ")
    );
    Ok(objects(reader, &sql)?.into())
}
