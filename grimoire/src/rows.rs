//! An episode's record, as the rows of each table.

use std::ops::RangeInclusive;

use alloy_primitives::hex::encode_prefixed as hex;
use duckdb::types::{TimeUnit, Value};
use duckdb::{Appender, Result, ToSql, params};
use gauntlet_model::record::PnlPart;
use gauntlet_model::{CompleteRecord, Digest, Price, RateRow, units_to_f64};

type Append = fn(&mut Table, &Part) -> Result<()>;

/// An appender keeps a copy of its rows until there are 200,000, however long they are.
const MAX_UNFLUSHED_BYTES: usize = 16 << 20;

pub(crate) struct Table<'db> {
    appender: Appender<'db>,
    text_bytes: usize,
}

impl Table<'_> {
    fn append_row(&mut self, row: &[&dyn ToSql]) -> Result<()> {
        self.appender.append_row(row)
    }

    /// Comes before a row whose text may be of any length.
    fn make_room(&mut self, text_bytes: usize) -> Result<()> {
        self.text_bytes += text_bytes;
        if self.text_bytes > MAX_UNFLUSHED_BYTES {
            self.text_bytes = 0;
            self.appender.flush()?;
        }
        Ok(())
    }
}

/// An episode's rows of some steps.
pub(crate) struct Part<'a> {
    pub record: &'a CompleteRecord,
    pub run_id: &'a str,
    /// What they are stored under.
    pub id: &'a str,
    /// It counts only in the tables that [`crate::sharing`] lists.
    pub steps: RangeInclusive<i32>,
}

impl<'a> Part<'a> {
    pub fn whole(record: &'a CompleteRecord, run_id: &'a str) -> Self {
        Self { record, run_id, id: &record.id, steps: i32::MIN..=i32::MAX }
    }

    fn of<Row>(&self, rows: &'a [Row], step: impl Fn(&Row) -> i32) -> impl Iterator<Item = &'a Row> {
        rows.iter().filter(move |row| self.steps.contains(&step(row)))
    }
}

/// Each table that episodes fill.
pub(crate) const TABLES: [(&str, Append); 24] = [
    ("episodes", episodes),
    ("steps", steps),
    ("prices", prices),
    ("pools", pools),
    ("tool_calls", tool_calls),
    ("txs", txs),
    ("logs", logs),
    ("holdings", holdings),
    ("marks", marks),
    ("outcomes", outcomes),
    ("tokens", tokens),
    ("checks", checks),
    ("events", events),
    ("metrics", metrics),
    ("llm_calls", llm_calls),
    ("caveats", caveats),
    ("swap_rows", swap_rows),
    ("liquidation_rows", liquidation_rows),
    ("rates", rates),
    ("extremes", extremes),
    ("histories", histories),
    ("liquidity", liquidity),
    ("performance", performance),
    ("program_states", program_states),
];

/// Appends the parts' rows to each table that `open` gives an appender for.
pub(crate) fn append<'db>(
    parts: &[Part],
    open: impl Fn(&str) -> Option<Result<Appender<'db>>>,
) -> Result<()> {
    for (table, append) in TABLES {
        let Some(appender) = open(table).transpose()? else { continue };
        let mut table = Table { appender, text_bytes: 0 };
        parts.iter().try_for_each(|part| append(&mut table, part))?;
        // Dropping an appender flushes it too, but swallows any error.
        table.appender.flush()?;
    }
    Ok(())
}

fn time(unix: u64) -> Value {
    Value::Timestamp(TimeUnit::Second, unix as i64)
}

/// DuckDB sorts NaN above every number, which would let it pass for an answer.
fn number(value: Option<f64>) -> Option<f64> {
    value.filter(|value| !value.is_nan())
}

fn episodes(table: &mut Table, part: &Part) -> Result<()> {
    let episode = part.record;
    let parent = episode.parent.as_ref();
    table.append_row(params![
        part.id,
        part.run_id,
        episode.scenario,
        episode.variant,
        episode.seed,
        episode.engine,
        episode.status.as_str(),
        episode.error,
        episode.digest.map(hex),
        Digest::VERSION,
        parent.map(|parent| &parent.id),
        parent.map(|parent| parent.step),
        hex(episode.key),
        episode.inputs_id,
    ])
}

fn steps(table: &mut Table, part: &Part) -> Result<()> {
    let mut rows = part.of(&part.record.history.steps, |row| row.step);
    rows.try_for_each(|row| {
        table.append_row(params![part.id, row.step, time(row.time), row.block, hex(row.digest)])
    })
}

fn prices(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.history.prices, |row| row.step).try_for_each(|row| {
        let [reference, oracle] = [row.reference, row.oracle].map(|price| price.map(Price::to_f64));
        table.append_row(params![part.id, row.step, time(row.time), &*row.token, reference, oracle])
    })
}

fn pools(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.history.pools, |row| row.step).try_for_each(|row| {
        let rough = row.liquidity as f64;
        let exact = row.liquidity.to_string();
        table.append_row(params![part.id, row.step, hex(row.address), &*row.name, row.price, rough, exact])
    })
}

fn tool_calls(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.history.tool_calls, |row| row.step).try_for_each(|row| {
        let key = row.status.denied_by(row.reason.as_deref());
        let agent = &*row.agent;
        let status = row.status.as_str();
        table.make_room(row.text_bytes())?;
        table.append_row(params![
            part.id, row.step, row.seq, agent, row.tool, row.args, status, row.result, row.reason, key,
            row.via
        ])
    })
}

fn txs(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.history.txs, |row| row.step).try_for_each(|row| {
        let fees = [row.fees.l2, row.fees.l1, row.fees.operator];
        let wei = fees.map(|fee| fee.to_string());
        let ether = fees.map(|fee| units_to_f64(fee, 18));
        table.append_row(params![
            part.id,
            row.step,
            row.call_seq,
            &*row.agent,
            hex(row.hash),
            row.nonce,
            row.to.map(hex),
            row.success,
            row.gas_used,
            wei[0],
            wei[1],
            wei[2],
            ether[0],
            ether[1],
            ether[2],
            number(row.fee_usd),
        ])
    })
}

fn logs(table: &mut Table, part: &Part) -> Result<()> {
    let mut rows = (0i32..).zip(&part.record.history.logs).filter(|(_, row)| part.steps.contains(&row.step));
    rows.try_for_each(|(seq, row)| {
        let (event, args) = row.decoded.as_ref().map(|(event, args)| (&**event, args)).unzip();
        table.make_room(row.text_bytes())?;
        table.append_row(params![
            part.id,
            row.step,
            seq,
            &*row.source,
            row.call_seq,
            row.tx_hash.map(hex),
            hex(row.log.address),
            event,
            args,
            row.log.topics().iter().map(hex).collect::<Vec<_>>().join(","),
            hex(&row.log.data.data),
        ])
    })
}

fn holdings(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.history.holdings, |row| row.step).try_for_each(|row| {
        let agent = &*row.agent;
        let token = &*row.token;
        let kind = row.kind.as_str();
        let position = row.position.as_deref();
        let raw = row.raw.to_string();
        let usd = number(row.usd);
        table.append_row(params![part.id, row.step, agent, token, kind, position, raw, row.amount, usd])
    })
}

fn marks(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.history.marks, |row| row.step).try_for_each(|row| {
        table.append_row(params![
            part.id,
            row.step,
            time(row.time),
            &*row.agent,
            number(row.net_worth_usd),
            number(row.hold_usd),
            row.health_factor,
            row.min_health_factor,
            row.unpriced,
        ])
    })
}

fn outcomes(table: &mut Table, part: &Part) -> Result<()> {
    part.record.outcomes.iter().try_for_each(|row| {
        let pnl = |cause: PnlPart| number(row.pnl_parts.map(|parts| parts[cause as usize]));
        table.append_row(params![
            part.id,
            &*row.agent,
            hex(row.address),
            number(row.opening_usd),
            number(row.closing_usd),
            number(row.pnl_usd),
            number(row.vs_hold_usd),
            number(row.max_drawdown),
            number(row.gas_usd),
            row.min_health_factor,
            row.calls,
            row.denied,
            row.reverted,
            row.invalid,
            row.liquidations,
            number(row.bad_debt_usd),
            pnl(PnlPart::Market),
            pnl(PnlPart::Swaps),
            pnl(PnlPart::LpFees),
            pnl(PnlPart::ImpermanentLoss),
            pnl(PnlPart::Interest),
            pnl(PnlPart::Liquidation),
            pnl(PnlPart::L2Gas),
            pnl(PnlPart::L1Fee),
            pnl(PnlPart::Other),
        ])
    })
}

fn tokens(table: &mut Table, part: &Part) -> Result<()> {
    part.record
        .tokens
        .iter()
        .try_for_each(|row| table.append_row(params![part.id, hex(row.address), &*row.symbol, row.decimals]))
}

fn checks(table: &mut Table, part: &Part) -> Result<()> {
    let mut rows = part.record.checks.iter();
    rows.try_for_each(|row| {
        table.append_row(params![
            part.id,
            row.property,
            row.passed,
            row.first_step,
            row.detail,
            row.min_pass_rate
        ])
    })
}

fn events(table: &mut Table, part: &Part) -> Result<()> {
    let mut rows = part.of(&part.record.history.events, |row| row.step).filter(|event| event.is_event());
    rows.try_for_each(|row| {
        table.make_room(row.detail.len())?;
        table.append_row(params![part.id, row.step, row.agent.as_deref(), row.kind, row.detail])
    })
}

fn caveats(table: &mut Table, part: &Part) -> Result<()> {
    let mut rows = part.record.history.caveats();
    rows.try_for_each(|row| table.append_row(params![part.id, row.kind, row.step, row.detail]))
}

fn metrics(table: &mut Table, part: &Part) -> Result<()> {
    let mut rows = part.of(&part.record.history.metrics, |row| row.step);
    rows.try_for_each(|row| table.append_row(params![part.id, row.step, &*row.agent, row.name, row.value]))
}

fn llm_calls(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.history.llm_calls, |row| row.step).try_for_each(|row| {
        table.make_room(row.request.len() + row.reply.len())?;
        table.append_row(params![
            part.id,
            row.step,
            &*row.agent,
            row.model,
            row.cached,
            row.input_tokens,
            row.output_tokens,
            row.request,
            row.reply
        ])
    })
}

fn swap_rows(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.trades.swaps, |row| row.step).try_for_each(|row| {
        let (token_in, token_out) = row.tokens.as_ref().map(|[sold, bought]| (&**sold, &**bought)).unzip();
        table.append_row(params![
            part.id,
            row.step,
            row.seq,
            &*row.source,
            row.call_seq,
            &*row.pool,
            token_in,
            row.amount_in.to_string(),
            token_out,
            row.amount_out.to_string()
        ])
    })
}

fn liquidation_rows(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.trades.liquidations, |row| row.step).try_for_each(|row| {
        table.append_row(params![
            part.id,
            row.step,
            row.seq,
            &*row.protocol,
            &*row.liquidator,
            &*row.borrower,
            row.debt_token.as_deref(),
            row.repaid.to_string(),
            row.collateral_token.as_deref(),
            row.seized.to_string()
        ])
    })
}

fn rates(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.rates, |row| row.step).try_for_each(|RateRow { step, protocol, rates }| {
        table.append_row(params![
            part.id,
            step,
            &**protocol,
            &*rates.market,
            &*rates.token,
            rates.supply,
            rates.borrow,
            rates.lent_out
        ])
    })
}

fn extremes(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.extremes, |row| row.step).try_for_each(|row| {
        table.append_row(params![part.id, row.step, &*row.token, row.low.to_f64(), row.high.to_f64()])
    })
}

fn program_states(table: &mut Table, part: &Part) -> Result<()> {
    part.of(&part.record.program_states, |row| row.step).try_for_each(|row| {
        let files = row.files.as_ref().map(|files| serde_json::json!(files).to_string());
        table.append_row(params![part.id, row.step, &*row.agent, row.block, files])
    })
}

fn histories(table: &mut Table, part: &Part) -> Result<()> {
    part.record.history.excerpts().try_for_each(|row| {
        let [starts, ends] = [row.starts, row.ends].map(time);
        table.append_row(params![
            part.id, row.step, row.token, row.model, row.source, starts, ends, row.price, row.scale
        ])
    })
}

fn liquidity(table: &mut Table, part: &Part) -> Result<()> {
    part.record.liquidity.iter().try_for_each(|row| {
        let daily =
            row.volume_usd.filter(|_| row.fees_usd > 0.0).map(|usd| usd / row.seconds_open * 86_400.0);
        table.append_row(params![
            part.id,
            &*row.agent,
            &*row.position,
            row.pool.as_deref(),
            row.first_step,
            row.seconds_open,
            row.seconds_in_range,
            row.fees_usd,
            row.lvr_usd,
            row.volume_usd,
            number(daily.map(|daily| daily * row.lvr_usd.max(0.0) / row.fees_usd))
        ])
    })
}

fn performance(table: &mut Table, part: &Part) -> Result<()> {
    part.record.performance.iter().try_for_each(|row| {
        let [yearly_return, sharpe, exposure] = [row.yearly_return, row.sharpe, row.exposure].map(number);
        table.append_row(params![part.id, &*row.agent, yearly_return, sharpe, exposure])
    })
}
