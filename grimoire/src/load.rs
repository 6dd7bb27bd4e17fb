//! A stored episode, back as a record.

use std::str::FromStr;

use alloy_primitives::{B256, Log};
use gauntlet_model::record::{
    CallStatus, Check, Fees, Happening, History, HoldingPoint, LogEntry, Mark, Metric, Name, Outcome, Parent,
    PnlPart, PoolPoint, PricePoint, Step, TokenRow, ToolCall, Tx,
};
use gauntlet_model::{EpisodeRecord, Excerpt, Price};

use crate::sharing::Layout;
use crate::{GrimoireError, Reader, quote};

type Result<T> = std::result::Result<T, GrimoireError>;

/// A row's values, taken in the order of its columns.
pub(crate) struct Row(std::vec::IntoIter<Option<String>>);

impl Row {
    pub(crate) fn optional<T: FromStr>(&mut self) -> Result<Option<T>> {
        let parse = |text: String| text.parse().map_err(|_| damaged(&text));
        self.0.next().flatten().map(parse).transpose()
    }

    pub(crate) fn get<T: FromStr>(&mut self) -> Result<T> {
        self.optional()?.ok_or_else(|| damaged("NULL"))
    }

    fn name(&mut self) -> Result<Name> {
        self.get::<String>().map(Name::from)
    }
}

fn damaged(value: &str) -> GrimoireError {
    GrimoireError::Query(format!("the stored episode has a value that Gauntlet did not write: {value}"))
}

const TIME: &str = "epoch(time)::BIGINT";

impl Reader {
    /// The id of the episode that `name` means: the start of an id, `last`, or `last-failed`.
    pub fn find_episode(&self, name: &str) -> Result<String> {
        let name = name.trim().to_lowercase();
        let (condition, none) = match name.as_str() {
            "last" => ("true".to_owned(), "the grimoire has no episodes".to_owned()),
            "last-failed" => {
                ("status <> 'passed'".to_owned(), "no episode in the grimoire has failed".to_owned())
            }
            _ => (
                format!("starts_with(episode_id, {}) AND {}", quote(&name), !name.is_empty()),
                format!(
                    "no episode's id starts with `{name}`; give the start of an id, `last` or `last-failed`"
                ),
            ),
        };
        // Of a run's episodes the lowest seed is taken, not the one that happened to end last.
        let order = "run_id DESC, scenario, variant::VARCHAR, seed";
        let sql = format!("SELECT episode_id FROM episodes WHERE {condition} ORDER BY {order} LIMIT 6");
        let ids: Vec<String> = self.select(&sql, |row| row.get())?;
        match ids.as_slice() {
            [] => Err(GrimoireError::Query(none)),
            [first, others @ ..] if others.is_empty() || name.starts_with("last") => Ok(first.clone()),
            _ => Err(GrimoireError::Query(format!(
                "`{name}` is ambiguous: it starts the ids {}",
                ids.join(", ")
            ))),
        }
    }

    pub fn episode(&self, id: &str) -> Result<EpisodeRecord> {
        let found = self.results_of(&format!("FROM episodes WHERE episode_id = {}", quote(id)))?.pop();
        let record =
            found.ok_or_else(|| GrimoireError::Query(format!("the grimoire has no episode {id}")))?;
        let (layout, which) = (self.layout()?, &format!("episode_id = {}", quote(id)));
        let tokens = self.rows(layout, which, "tokens", "address, symbol, decimals", |row| {
            Ok(TokenRow { address: row.get()?, symbol: row.name()?, decimals: row.get()? })
        })?;
        let mut history = self.history(layout, which)?;
        for caveat in record.history.caveats() {
            history.add_caveat(caveat.kind, caveat.step, caveat.detail.to_owned());
        }
        record.history.excerpts().for_each(|excerpt| history.add_excerpt(&excerpt));
        Ok(EpisodeRecord { history, tokens, ..record })
    }

    /// The episodes that a query gives, with their outcomes, checks, caveats and excerpts but no other history. Each
    /// variant's lie together, by seed.
    pub(crate) fn results_of(&self, episodes: &str) -> Result<Vec<EpisodeRecord>> {
        let columns = "episode_id, input_key, scenario, variant::VARCHAR, inputs_id, seed, engine, status, error, digest, parent_id, branch_step";
        let only_these = format!("WHERE episode_id IN (SELECT episode_id FROM ({episodes}))");
        let order = "min(rowid) OVER (PARTITION BY scenario), min(rowid) OVER (PARTITION BY inputs_id), seed";
        let mut records =
            self.select(&format!("SELECT {columns} FROM episodes {only_these} ORDER BY {order}"), |row| {
                Ok(EpisodeRecord {
                    id: row.get()?,
                    key: row.get()?,
                    scenario: row.get()?,
                    variant: row.get()?,
                    inputs_id: row.get()?,
                    seed: row.get()?,
                    engine: row.get()?,
                    status: row.get()?,
                    error: row.optional()?,
                    digest: row.optional()?,
                    parent: row.optional()?.zip(row.optional()?).map(|(id, step)| Parent { id, step }),
                    ..EpisodeRecord::default()
                })
            })?;
        let mut by_id: std::collections::BTreeMap<_, _> =
            records.iter_mut().map(|record| (record.id.clone(), record)).collect();
        for (id, outcome) in self.select(&format!("FROM outcomes {only_these} ORDER BY rowid"), |row| {
            Ok((row.get::<String>()?, outcome(row)?))
        })? {
            by_id.entry(id).and_modify(|record| record.outcomes.push(outcome));
        }
        for (id, check) in self.select(&format!("FROM checks {only_these} ORDER BY rowid"), |row| {
            Ok((row.get::<String>()?, check(row)?))
        })? {
            by_id.entry(id).and_modify(|record| record.checks.push(check));
        }
        let caveats = self.select(&format!("FROM caveats {only_these} ORDER BY rowid"), |row| {
            Ok((row.get::<String>()?, row.get::<String>()?, row.get()?, row.get()?))
        })?;
        for (id, kind, step, detail) in caveats {
            by_id.entry(id).and_modify(|record| record.history.add_caveat(&kind, step, detail));
        }
        let columns = "* REPLACE (epoch(starts)::BIGINT AS starts, epoch(ends)::BIGINT AS ends)";
        for (id, excerpt) in self
            .select(&format!("SELECT {columns} FROM histories {only_these} ORDER BY rowid"), |row| {
                Ok((row.get::<String>()?, excerpt(row)?))
            })?
        {
            by_id.entry(id).and_modify(|record| record.history.add_excerpt(&excerpt));
        }
        Ok(records)
    }

    pub fn program_states(&self, id: &str) -> Result<Vec<gauntlet_model::ProgramState>> {
        let sql = format!(
            "SELECT step, agent, block, files FROM program_states WHERE episode_id = {} ORDER BY step, agent",
            quote(id)
        );
        self.select(&sql, |row| {
            let (step, agent, block) = (row.get()?, row.name()?, row.get()?);
            let files = row
                .optional::<String>()?
                .map(|files| serde_json::from_str(&files).map_err(|_| damaged(&files)));
            Ok(gauntlet_model::ProgramState { step, agent, block, files: files.transpose()? })
        })
    }

    /// What an episode ran on: its inputs as JSON, and the version of its digest.
    pub fn inputs(&self, id: &str) -> Result<(String, u32)> {
        let sql = format!(
            "SELECT inputs::VARCHAR, digest_version FROM episodes JOIN store.inputs USING (inputs_id) WHERE episode_id = {}",
            quote(id)
        );
        self.select(&sql, |row| Ok((row.get()?, row.get()?)))?
            .pop()
            .ok_or_else(|| GrimoireError::Query(format!("the grimoire lacks the inputs of episode {id}")))
    }

    /// All that stored episodes have read of a world.
    pub fn world_state(&self, world_id: &str) -> Result<Vec<(String, String)>> {
        self.select(
            &format!("SELECT key, value FROM store.world_state WHERE world_id = {}", quote(world_id)),
            |row| Ok((row.get()?, row.get()?)),
        )
    }

    /// An episode's rows of one step.
    #[doc(hidden)]
    pub fn history_at(&self, id: &str, step: i32) -> Result<History> {
        self.history(self.layout()?, &format!("episode_id = {} AND step = {step}", quote(id)))
    }

    /// Makes queries for some columns of the rows of a table that meet a condition, in the order in which they were made.
    #[doc(hidden)]
    pub fn in_order(&self) -> Result<impl Fn(&str, &str, &str) -> String> {
        let layout = self.layout()?;
        Ok(move |table: &str, columns: &str, which: &str| layout.rows_in_order("", table, columns, which))
    }

    fn history(&self, layout: Layout, which: &str) -> Result<History> {
        Ok(History {
            steps: self.rows(layout, which, "steps", &format!("step, {TIME}, block, digest"), |row| {
                Ok(Step { step: row.get()?, time: row.get()?, block: row.get()?, digest: row.get()? })
            })?,
            prices: self.rows(
                layout,
                which,
                "prices",
                &format!("step, {TIME}, token, reference, oracle"),
                |row| {
                    let (step, time, token) = (row.get()?, row.get()?, row.name()?);
                    let [reference, oracle] =
                        [row.optional()?, row.optional()?].map(|usd| usd.map(Price::from_f64));
                    Ok(PricePoint { step, time, token, reference, oracle })
                },
            )?,
            pools: self.rows(layout, which, "pools", "step, address, name, price, liquidity_raw", |row| {
                Ok(PoolPoint {
                    step: row.get()?,
                    address: row.get()?,
                    name: row.name()?,
                    price: row.get()?,
                    liquidity: row.get()?,
                })
            })?,
            tool_calls: self.rows(
                layout,
                which,
                "tool_calls",
                "step, seq, agent, tool, args, status, grant_key, result, reason, via",
                tool_call,
            )?,
            txs: self.rows(layout, which, "txs", TX_COLUMNS, tx)?,
            logs: self.rows(
                layout,
                which,
                "logs",
                "step, source, call_seq, tx_hash, address, topics, data, event, args",
                log,
            )?,
            holdings: self.rows(
                layout,
                which,
                "holdings",
                "step, agent, token, kind, position, amount_raw, amount, usd",
                holding,
            )?,
            events: self.rows(layout, which, "events", "step, agent, kind, detail", |row| {
                Ok(Happening {
                    step: row.get()?,
                    agent: row.optional::<String>()?.map(Name::from),
                    kind: row.get()?,
                    detail: row.get()?,
                })
            })?,
            metrics: self.rows(layout, which, "metrics", "step, agent, name, value", |row| {
                Ok(Metric { step: row.get()?, agent: row.name()?, name: row.get()?, value: row.get()? })
            })?,
            llm_calls: self.rows(layout, which, "llm_calls", "* EXCLUDE (episode_id)", |row| {
                Ok(gauntlet_model::record::LlmCall {
                    step: row.get()?,
                    agent: row.name()?,
                    model: row.get()?,
                    cached: row.get()?,
                    input_tokens: row.optional()?,
                    output_tokens: row.optional()?,
                    request: row.get()?,
                    reply: row.get()?,
                })
            })?,
            marks: self.rows(
                layout,
                which,
                "marks",
                &format!("step, {TIME}, * EXCLUDE (episode_id, step, time)"),
                mark,
            )?,
        })
    }

    /// A table's rows that meet a condition, in the order in which they were written.
    fn rows<T>(
        &self,
        layout: Layout,
        which: &str,
        table: &str,
        columns: &str,
        read: impl Fn(&mut Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.select(&layout.rows_in_order("", table, columns, which), read)
    }

    pub(crate) fn select<T>(&self, sql: &str, read: impl Fn(&mut Row) -> Result<T>) -> Result<Vec<T>> {
        self.query(sql)?.rows.into_iter().map(|row| read(&mut Row(row.into_iter()))).collect()
    }
}

fn outcome(row: &mut Row) -> Result<Outcome> {
    Ok(Outcome {
        agent: row.name()?,
        address: row.get()?,
        opening_usd: row.optional()?,
        closing_usd: row.optional()?,
        pnl_usd: row.optional()?,
        vs_hold_usd: row.optional()?,
        max_drawdown: row.optional()?,
        gas_usd: row.optional()?,
        min_health_factor: row.get()?,
        calls: row.get()?,
        denied: row.get()?,
        reverted: row.get()?,
        invalid: row.get()?,
        liquidations: row.get()?,
        bad_debt_usd: row.optional()?,
        pnl_parts: PnlPart::ALL
            .iter()
            .map(|_| row.optional())
            .collect::<Result<Option<Vec<f64>>>>()?
            .and_then(|parts| parts.try_into().ok()),
    })
}

fn excerpt(row: &mut Row) -> Result<Excerpt> {
    Ok(Excerpt {
        step: row.get()?,
        token: row.get()?,
        model: row.get()?,
        source: row.get()?,
        starts: row.get()?,
        ends: row.get()?,
        price: row.get()?,
        scale: row.get()?,
    })
}

fn check(row: &mut Row) -> Result<Check> {
    Ok(Check {
        property: row.get()?,
        passed: row.optional()?,
        first_step: row.optional()?,
        detail: row.optional()?,
        min_pass_rate: row.optional()?,
    })
}

fn tool_call(row: &mut Row) -> Result<ToolCall> {
    let (step, seq, agent, tool, args) = (row.get()?, row.get()?, row.name()?, row.get()?, row.get()?);
    let status = match (row.get::<String>()?.as_str(), row.optional::<String>()?) {
        (_, Some(key)) if key.parse::<gauntlet_model::PolicyKey>().is_ok() => {
            gauntlet_model::PolicyKey::STATUS
        }
        (_, Some(key)) => CallStatus::Denied(key.parse().map_err(|()| damaged(&key))?),
        ("ok", _) => CallStatus::Ok,
        ("reverted", _) => CallStatus::Reverted,
        ("invalid", _) => CallStatus::Invalid,
        ("looped", _) => CallStatus::Looped,
        (other, _) => return Err(damaged(other)),
    };
    Ok(ToolCall {
        step,
        seq,
        agent,
        tool,
        args,
        status,
        result: row.optional()?,
        reason: row.optional()?,
        via: row.optional()?,
    })
}

const TX_COLUMNS: &str = "step, call_seq, agent, hash, nonce, to_address, success, gas_used, l2_fee_wei, l1_fee_wei, operator_fee_wei, fee_usd";

fn tx(row: &mut Row) -> Result<Tx> {
    Ok(Tx {
        step: row.get()?,
        call_seq: row.get()?,
        agent: row.name()?,
        hash: row.get()?,
        nonce: row.get()?,
        to: row.optional()?,
        success: row.get()?,
        gas_used: row.get()?,
        fees: Fees { l2: row.get()?, l1: row.get()?, operator: row.get()? },
        fee_usd: row.optional()?,
    })
}

fn log(row: &mut Row) -> Result<LogEntry> {
    let (step, source, call_seq, tx_hash) = (row.get()?, row.name()?, row.optional()?, row.optional()?);
    let address = row.get()?;
    let topics = row.get::<String>()?;
    let topics = topics.split_terminator(',').map(|topic| topic.parse::<B256>().map_err(|_| damaged(topic)));
    let log = Log::new_unchecked(address, topics.collect::<Result<_>>()?, row.get()?);
    let decoded = row.optional::<String>()?.map(Name::from).zip(row.optional()?);
    Ok(LogEntry { step, source, call_seq, tx_hash, log, decoded })
}

fn holding(row: &mut Row) -> Result<HoldingPoint> {
    Ok(HoldingPoint {
        step: row.get()?,
        agent: row.name()?,
        token: row.name()?,
        kind: row.get()?,
        position: row.optional::<String>()?.map(Name::from),
        raw: row.get()?,
        amount: row.get()?,
        usd: row.optional()?,
    })
}

fn mark(row: &mut Row) -> Result<Mark> {
    Ok(Mark {
        step: row.get()?,
        time: row.get()?,
        agent: row.name()?,
        net_worth_usd: row.optional()?,
        hold_usd: row.optional()?,
        health_factor: row.get()?,
        min_health_factor: row.get()?,
        unpriced: row.optional()?,
    })
}
