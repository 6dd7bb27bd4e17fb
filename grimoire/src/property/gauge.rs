//! Numbers about an episode that a search goes by: how near it came to failing, or how well it did.

use std::collections::BTreeMap;

use gauntlet_model::record::{Property, Rule};
use gauntlet_model::table::ColumnKind;
use gauntlet_model::{CompleteRecord, Problem};

use super::compile::Inspected;
use super::reach::Reach;
use super::{Checker, fill};
use crate::reader::kind_of;
use crate::{GrimoireError, quote};

const MARKS: &str = "marks";
const RESULTS: &str = "outcomes LEFT JOIN performance USING (episode_id, agent)";

pub struct Gauge {
    /// Gives `episode_id`, the number of a reading, and its value.
    query: String,
    tables: Vec<&'static str>,
    reach: Reach,
    /// How many readings an episode has.
    width: usize,
}

/// Of one episode: each reading, if it has a value. Or why there are none.
pub type Readings = Result<Vec<Option<f64>>, String>;

type Row = (Option<String>, usize, Option<f64>);

impl Checker {
    /// A property's `margin`, or else a reading for each comparison and agent of its condition. `None` if it has neither.
    pub fn margin(
        &self,
        property: &Property,
        margin: Option<&str>,
        agents: &[&str],
    ) -> Result<Option<Gauge>, Problem> {
        let agent = property.agent.as_deref();
        let (condition, tables) = match &property.rule {
            Rule::Always(condition) => (Some(condition), [MARKS, RESULTS]),
            Rule::Finally(condition) => (Some(condition), [RESULTS, MARKS]),
            Rule::Sql(_) => (None, [MARKS, RESULTS]),
        };
        if let Some(margin) = margin {
            return self
                .least(margin, &tables, agent, agents)
                .map(Some)
                .map_err(|problem| problem.at("margin"));
        }
        let gaps = condition.map(|condition| self.gaps(condition)).unwrap_or_default();
        if gaps.is_empty() {
            return Ok(None);
        }
        let table = if tables[0] == MARKS { MARKS } else { "outcomes" };
        let checked = self.inspect(
            &format!("SELECT episode_id, agent, [{}] AS gaps FROM {table}", gaps.join(", ")),
            agents,
        )?;
        let judged = agent.map_or(agents.to_vec(), |agent| vec![agent]);
        let listed = judged.iter().map(|agent| quote(agent)).collect::<Vec<_>>().join(", ");
        let query = format!(
            "SELECT episode_id, (list_position([{listed}], agent) - 1) * {0} + part, min(gaps[part + 1]) \
             FROM query({1}), range({0}) parts(part) WHERE agent IN ({listed}) GROUP BY ALL",
            gaps.len(),
            quote(&checked.sql),
        );
        Ok(Some(Gauge {
            query,
            reach: checked.syntax.reach(),
            tables: checked.tables,
            width: judged.len() * gaps.len(),
        }))
    }

    /// One reading: an expression over an agent's `outcomes` and `performance`, or a query.
    pub fn metric(&self, sql: &str, agent: Option<&str>, agents: &[&str]) -> Result<Gauge, Problem> {
        self.least(sql, &[RESULTS], agent, agents)
    }

    /// The least value that a query gives, or an expression over the first of the `tables` that has its columns.
    fn least(
        &self,
        sql: &str,
        tables: &[&str],
        agent: Option<&str>,
        agents: &[&str],
    ) -> Result<Gauge, Problem> {
        let first_word = sql.split_whitespace().next().unwrap_or_default().to_lowercase();
        let Inspected { sql, syntax, columns, tables } = if ["select", "with", "from"].contains(&&*first_word)
        {
            self.inspect(sql, agents)?
        } else {
            let over = |table: &&str| {
                let select = format!("SELECT episode_id, agent, (\n{sql}\n) AS margin FROM {table}");
                // It may be an aggregate, such as `min(health_factor)`.
                self.inspect(&select, agents).or_else(|problem| {
                    self.inspect(&format!("{select} GROUP BY episode_id, agent"), agents).map_err(|_| problem)
                })
            };
            let mut tries = tables.iter().map(over);
            let first = tries.next().unwrap_or_else(|| Err(Problem::new("there is no table to read")));
            first.or_else(|problem| tries.find_map(Result::ok).ok_or(problem))?
        };
        let has = |column: &str| columns.iter().any(|(name, _)| name.eq_ignore_ascii_case(column));
        let mut numbers: Vec<_> = columns
            .iter()
            .filter(|(name, sql_type)| kind_of(sql_type) == ColumnKind::Number && name != "step")
            .collect();
        numbers.retain(|(name, _)| !has("margin") || name.eq_ignore_ascii_case("margin"));
        let [(value, _)] = numbers[..] else {
            return Err(Problem::new("this must give one number").help(
                "write an expression such as `min_health_factor - 1`, or a query with one column of numbers",
            ));
        };
        let only_agent =
            agent.filter(|_| has("agent")).map_or("true".to_owned(), |it| format!("agent = {}", quote(it)));
        let query = format!(
            "SELECT {}, 0, min(\"{}\")::DOUBLE FROM query({}) WHERE {only_agent} GROUP BY 1",
            if has("episode_id") { "episode_id::VARCHAR" } else { "NULL::VARCHAR" },
            value.replace('"', "\"\""),
            quote(&sql),
        );
        let reach = if has("episode_id") { syntax.reach() } else { Reach::Unknown };
        Ok(Gauge { query, tables, reach, width: 1 })
    }

    /// The episodes must have different ids.
    pub fn read(
        &mut self,
        gauge: &Gauge,
        episodes: &[&mut CompleteRecord],
    ) -> Result<Vec<Readings>, GrimoireError> {
        let one_by_one = |checker: &mut Self| {
            let each = episodes.chunks(1).map(|alone| checker.read(gauge, alone));
            Ok(each.collect::<Result<Vec<_>, GrimoireError>>()?.concat())
        };
        if episodes.len() > 1 && gauge.reach != Reach::OwnEpisode {
            return one_by_one(self);
        }
        let never_committed = self.db.unchecked_transaction()?;
        fill(&never_committed, episodes, |table| gauge.tables.contains(&table))?;
        let row = |row: &duckdb::Row| Ok((row.get(0)?, row.get(1)?, row.get(2)?));
        let rows: Result<Vec<Row>, _> =
            self.within_limit(|| self.db.prepare(&gauge.query)?.query_map([], row)?.collect());
        drop(never_committed);
        let rows = match rows {
            Ok(rows) => rows,
            Err(_) if episodes.len() > 1 => return one_by_one(self),
            Err(message) => return Ok(vec![Err(message); episodes.len()]),
        };
        let places: BTreeMap<&str, usize> =
            episodes.iter().map(|episode| episode.id.as_str()).zip(0..).collect();
        let mut readings = vec![vec![None; gauge.width]; episodes.len()];
        for (id, number, value) in rows {
            let place = id.map_or(Some(0), |id| places.get(id.as_str()).copied());
            if let Some(own) = place.and_then(|place| readings.get_mut(place)) {
                own[number] = value.filter(|value| !value.is_nan());
            }
        }
        Ok(readings.into_iter().map(Ok).collect())
    }
}
