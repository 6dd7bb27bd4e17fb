//! From a property to a query whose rows are its counterexamples.

use gauntlet_model::Problem;
use gauntlet_model::record::{Property, Rule};

use super::Checker;
use super::reach::Reach;
use super::syntax::Syntax;
use crate::quote;
use crate::reader::describe;
use crate::rows::TABLES;

/// The columns that are NULL where a token has no price.
const MAY_BE_UNKNOWN: [(&str, &[&str]); 5] = [
    ("marks", &["net_worth_usd", "hold_usd"]),
    (
        "outcomes",
        &[
            "opening_usd",
            "closing_usd",
            "pnl_usd",
            "vs_hold_usd",
            "max_drawdown",
            "gas_usd",
            "bad_debt_usd",
            "pnl_market_usd",
            "pnl_swaps_usd",
            "pnl_lp_fees_usd",
            "pnl_impermanent_usd",
            "pnl_interest_usd",
            "pnl_liquidation_usd",
            "pnl_l2_gas_usd",
            "pnl_l1_fee_usd",
            "pnl_other_usd",
        ],
    ),
    ("holdings", &["usd"]),
    ("prices", &["reference", "oracle"]),
    ("txs", &["fee_usd"]),
];

/// A property that is known to make sense.
#[derive(Clone, Debug, PartialEq)]
pub struct Compiled {
    pub name: String,
    pub(super) min_pass_rate: Option<f64>,
    /// Gives `episode_id`, `answered`, `step` and `detail`: at most one row an episode, and none if it held.
    pub(super) query: String,
    /// The tables that must be filled for it.
    pub(super) tables: Vec<&'static str>,
    pub(super) reach: Reach,
}

impl Checker {
    /// Checks a property against the schema and the scenario's agents.
    pub fn compile(&self, property: &Property, agents: &[&str]) -> Result<Compiled, Problem> {
        let agent = property.agent.as_deref();
        let compiled = match &property.rule {
            Rule::Always(condition) => self.of_condition(condition, "marks", agent, agents),
            Rule::Finally(condition) => self.of_condition(condition, "outcomes", agent, agents),
            Rule::Sql(query) => self.of_query(query, agent, agents),
        };
        let (rows, Inspected { syntax, tables, .. }) =
            compiled.map_err(|problem| problem.at(property.rule.key()))?;
        // A lack of an answer comes first, then the earliest step. The text settles ties the same way every time.
        let query = format!(
            "SELECT episode_id::VARCHAR, answered, step::INTEGER, detail FROM ({rows}) \
             QUALIFY row_number() OVER (PARTITION BY episode_id ORDER BY answered, step, detail) = 1"
        );
        describe(&self.db, &query).map_err(|error| self.explain(&error, &tables).at(property.rule.key()))?;
        Ok(Compiled {
            name: property.name.clone(),
            min_pass_rate: property.min_pass_rate,
            query,
            tables,
            reach: syntax.reach(),
        })
    }

    fn of_condition(
        &self,
        condition: &str,
        table: &str,
        agent: Option<&str>,
        agents: &[&str],
    ) -> Result<Rows, Problem> {
        if agents.is_empty() {
            return Err(Problem::new("there are no agents for this to be true of"));
        }
        // On its own first, so that it cannot close the brackets that it is put in.
        Syntax::parse(&self.db, &format!("SELECT {condition}")).map_err(Problem::new)?;
        let only_agent = agent.map(|agent| format!("WHERE agent = {}", quote(agent))).unwrap_or_default();
        let checked = self
            .inspect(&format!("SELECT *, (\n{condition}\n) AS verdict FROM {table} {only_agent}"), agents)?;
        if let Some((_, other)) = checked.columns.last().filter(|(_, sql_type)| sql_type != "BOOLEAN") {
            return Err(Problem::new(format!("a condition is true or false, but this is a {other}")));
        }
        let own = self.columns_of(&[table]);
        let named = checked.syntax.columns().into_iter().filter(|name| own.contains(name) && name != "agent");
        let values: Vec<_> =
            named.map(|name| format!("'{name} = ' || coalesce({name}::VARCHAR, 'NULL')")).collect();
        let shown = if values.is_empty() {
            "''".to_owned()
        } else {
            format!("': ' || concat_ws(', ', {})", values.join(", "))
        };
        let rows = format!(
            "SELECT episode_id, verdict IS NOT NULL AS answered, {} AS step, \
             if(verdict IS NULL, 'the condition is NULL for ', '') || agent || {shown} AS detail \
             FROM query({}) WHERE verdict IS NOT TRUE",
            if table == "marks" { "step" } else { "NULL" },
            quote(&checked.sql),
        );
        Ok((rows, checked))
    }

    fn of_query(&self, query: &str, agent: Option<&str>, agents: &[&str]) -> Result<Rows, Problem> {
        let checked = self.inspect(query, agents)?;
        let has = |column: &str| checked.columns.iter().any(|(name, _)| name.eq_ignore_ascii_case(column));
        if !has("episode_id") {
            return Err(Problem::new("the query must return an `episode_id` column")
                .help("its rows are the counterexamples"));
        }
        if agent.is_some() && !has("agent") {
            return Err(Problem::new(
                "the property names an `agent`, so the query must return an `agent` column",
            ));
        }
        let only_agent = agent.map_or("true".to_owned(), |agent| format!("agent = {}", quote(agent)));
        let mut rows = format!(
            "SELECT episode_id, true AS answered, {} AS step, \
             'the query returned ' || json_merge_patch(to_json(found), '{{\"episode_id\": null}}')::VARCHAR AS detail \
             FROM query({}) found WHERE {only_agent}",
            if has("step") { "step" } else { "NULL" },
            quote(&checked.sql),
        );
        // `WHERE` drops a row whose condition is NULL, so a query over unknown values would find nothing wrong.
        let named = if checked.syntax.handles_null() { Vec::new() } else { checked.syntax.columns() };
        for (table, columns) in MAY_BE_UNKNOWN.iter().filter(|(table, _)| checked.tables.contains(table)) {
            for column in columns.iter().filter(|column| named.iter().any(|name| name == *column)) {
                let only_agent = if *table == "prices" { "true" } else { &only_agent };
                rows += &format!(
                    " UNION ALL SELECT episode_id, false, NULL, '{table}.{column} is NULL for lack of a price, and the \
                     query does not say what to do with NULL' FROM {table} WHERE {column} IS NULL AND {only_agent}"
                );
            }
        }
        Ok((rows, checked))
    }

    pub(super) fn inspect(&self, sql: &str, agents: &[&str]) -> Result<Inspected, Problem> {
        let syntax = Syntax::parse(&self.db, sql).map_err(Problem::new)?;
        if let Some(part) = syntax.changeable_part() {
            return Err(Problem::new(format!(
                "a verdict may depend only on its episode, so a property cannot use `{part}`"
            )));
        }
        let mut read = syntax.tables();
        for (_, tables) in
            crate::schema::VIEWS.iter().filter(|(view, _)| syntax.tables().iter().any(|name| name == view))
        {
            read.extend(tables.iter().map(|table| (*table).to_owned()));
        }
        if let Some(table) = read.iter().find(|table| {
            ["runs", "plans", "searches", "checks", "inputs", "world_state", "adopted"]
                .contains(&table.as_str())
        }) {
            return Err(Problem::new(format!(
                "a property cannot read `{table}`, which is empty while it is checked"
            )));
        }
        let needed = |table: &&str| syntax.has_table_function() || read.iter().any(|name| name == table);
        let tables: Vec<_> = TABLES.iter().map(|(table, _)| *table).filter(needed).collect();
        let columns = describe(&self.db, sql).map_err(|error| self.explain(&error, &tables))?;
        if let Some(stranger) = syntax.compared_with("agent").into_iter().find(|name| !agents.contains(name))
        {
            return Err(Problem::unknown("agent", stranger, agents));
        }
        // Printing a syntax tree back is not sure to work for every query, and then it runs as written.
        let guarded =
            syntax.guarded(&self.db, &self.columns_of(&tables)).filter(|sql| describe(&self.db, sql).is_ok());
        Ok(Inspected { sql: guarded.unwrap_or_else(|| sql.to_owned()), syntax, columns, tables })
    }

    fn columns_of(&self, tables: &[&str]) -> Vec<String> {
        let columns =
            tables.iter().flat_map(|table| describe(&self.db, &format!("FROM {table}")).unwrap_or_default());
        columns.map(|(name, _)| name).collect()
    }

    fn explain(&self, error: &duckdb::Error, tables: &[&str]) -> Problem {
        let message = error.to_string();
        let first_line = message.lines().next().unwrap_or_default();
        let quoted = |position| first_line.split('"').nth(position);
        if let Some(column) = quoted(1).filter(|_| first_line.contains("Referenced column")) {
            return Problem::unknown("column", column, self.columns_of(tables));
        }
        match first_line.split_once("Table with name ").and_then(|(_, rest)| rest.split(' ').next()) {
            Some(table) => Problem::unknown("table", table, TABLES.map(|(table, _)| table)),
            None => Problem::new(first_line),
        }
    }
}

/// A query for counterexamples, and the user's part of it.
type Rows = (String, Inspected);

pub(super) struct Inspected {
    /// Guarded against NaN.
    pub sql: String,
    pub syntax: Syntax,
    pub columns: Vec<(String, String)>,
    pub tables: Vec<&'static str>,
}
