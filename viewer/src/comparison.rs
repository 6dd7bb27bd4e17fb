//! An episode among its relatives: the tree of branches, and where one first differs from another.

use gauntlet_grimoire::{REPEATS, Reader, quote};
use gauntlet_reports::facts::readable_facts;
use serde_json::{Value, json};

use crate::Answer;
use crate::rows::{UNCHECKED, listed, objects, of_episode};

const FUTURES_DRAWN: u64 = 100;
/// Of all futures together, so fewer of a long episode's are drawn.
const STEPS_DRAWN: u64 = 300_000;
const BRANCHES_LISTED: usize = 500;
const FACTS_TOLD: usize = 12;

/// The episode's oldest stored ancestor, and then each run that grew from that or from a later one.
pub fn tree(reader: &Reader, episode: &str) -> Answer {
    let sql = format!(
        "WITH RECURSIVE ancestors AS (
             SELECT episode_id, parent_id FROM episodes WHERE {own}
             UNION SELECT e.episode_id, e.parent_id FROM episodes e JOIN ancestors a ON e.episode_id = a.parent_id
         ), family AS (
             SELECT episode_id, NULL::VARCHAR AS parent_run, NULL::VARCHAR AS parent_seed, NULL::JSON AS parent_variant, run_id, seed, variant
                 FROM episodes SEMI JOIN (FROM ancestors a ANTI JOIN ancestors b ON a.parent_id = b.episode_id) USING (episode_id)
             UNION SELECT e.episode_id, f.run_id, f.seed::VARCHAR, f.variant, e.run_id, e.seed, e.variant
                 FROM episodes e JOIN family f ON e.parent_id = f.episode_id
         )
         SELECT f.run_id, parent_run, parent_id, parent_seed, parent_variant, branch_step, any_value(f.variant) AS variant,
             min(episode_id) AS episode_id, min(status) AS status, count(*) AS episodes,
             count(*) FILTER (status = 'passed') AS passed, bool_and({UNCHECKED}) AS is_unchecked, {REPEATS} AS repeats,
             bool_or({own}) AS is_current,
             count(*) FILTER (episode_id IN (SELECT episode_id FROM caveats)) AS with_caveats
         FROM family f JOIN episodes USING (episode_id)
         GROUP BY f.run_id, parent_run, parent_id, parent_seed, parent_variant, branch_step
         ORDER BY parent_run IS NOT NULL, f.run_id LIMIT {BRANCHES_LISTED}",
        own = of_episode(episode)
    );
    Ok(objects(reader, &sql)?.into())
}

/// The episodes to draw with this one: those of the run `over` that grew from it, or else its parent. Those that did not
/// pass come first. The facts are of the earliest difference.
pub fn beside(reader: &Reader, episode: &str, over: Option<&str>) -> Answer {
    let own = of_episode(episode);
    let which = match over {
        Some(run) => format!("run_id = {} AND parent_id = {}", quote(run), quote(episode)),
        None => format!("episode_id = (SELECT any_value(parent_id) FROM episodes WHERE {own})"),
    };
    let sql = format!(
        "SELECT episode_id, seed::VARCHAR AS seed, status FROM episodes WHERE {which}
         QUALIFY row_number() OVER (ORDER BY status = 'passed', episodes.seed)
             <= least({FUTURES_DRAWN}, 1 + {STEPS_DRAWN} // (SELECT count(*) + 1 FROM steps WHERE {own}))
         ORDER BY status = 'passed', episodes.seed"
    );
    let others = objects(reader, &sql)?;
    if let Some(run) = over.filter(|_| others.is_empty()) {
        return Err(format!("run {run} has no branch of episode {episode} to draw over it").into());
    }
    let ids = listed(others.iter().filter_map(|other| other["episode_id"].as_str()));
    // A step that only one of the two has is a difference too.
    let sql = format!(
        "SELECT episode_id, step FROM (
             SELECT episode_id, step, digest FROM steps WHERE episode_id IN {ids}
             UNION ALL SELECT other, step, digest FROM steps, (SELECT episode_id AS other FROM episodes WHERE episode_id IN {ids}) WHERE {own}
         ) GROUP BY episode_id, step, digest HAVING count(*) = 1
         ORDER BY step, episode_id IN (SELECT episode_id FROM episodes WHERE {which} AND status = 'passed'), episode_id LIMIT 1"
    );
    let mut difference = objects(reader, &sql)?.pop().unwrap_or_default();
    if let (Some(other), Some(step)) = (difference["episode_id"].as_str(), difference["step"].as_i64()) {
        let step = step as i32;
        let (ours, theirs) = (
            readable_facts(&reader.history_at(episode, step)?, step),
            readable_facts(&reader.history_at(other, step)?, step),
        );
        let only = |these: &[String], those: &[String]| -> Value {
            let mut own = these.iter().filter(|fact| !those.contains(fact)).cloned();
            let told: Vec<_> = own.by_ref().take(FACTS_TOLD).collect();
            let rest = own.count();
            told.into_iter().chain((rest > 0).then(|| format!("… and {rest} more"))).collect()
        };
        (difference["ours"], difference["theirs"]) = (only(&ours, &theirs), only(&theirs, &ours));
    }
    let outcomes = objects(
        reader,
        &format!("FROM outcomes WHERE episode_id IN {ids} AND {} ORDER BY rowid", over.is_none()),
    )?;
    Ok(json!({ "others": others, "difference": difference, "parent_outcomes": outcomes }))
}
