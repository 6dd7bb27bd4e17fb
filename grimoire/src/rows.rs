//! An episode's record, as the rows of each table.

use alloy_primitives::hex::encode_prefixed as hex;
use duckdb::types::{TimeUnit, Value};
use duckdb::{Appender, Connection, Result, params};
use gauntlet_model::record::PnlPart;
use gauntlet_model::{CompleteRecord, Digest, Price, RateRow, units_to_f64};

type Append = fn(&mut Appender, &str, &CompleteRecord) -> Result<()>;

/// Each table that episodes fill. The function is given the run's id.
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

/// Appends the episodes' rows to those tables that are `wanted`.
pub(crate) fn append<'a>(
    db: &Connection,
    run_id: &str,
    episodes: impl Iterator<Item = &'a CompleteRecord> + Clone,
    wanted: impl Fn(&str) -> bool,
) -> Result<()> {
    for (table, append) in TABLES.into_iter().filter(|(table, _)| wanted(table)) {
        let mut appender = db.appender(table)?;
        episodes.clone().try_for_each(|episode| append(&mut appender, run_id, episode))?;
        // Dropping an appender flushes it too, but swallows any error.
        appender.flush()?;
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

fn episodes(table: &mut Appender, run_id: &str, episode: &CompleteRecord) -> Result<()> {
    let parent = episode.parent.as_ref();
    table.append_row(params![
        episode.id,
        run_id,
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

fn steps(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    let mut rows = episode.history.steps.iter();
    rows.try_for_each(|row| {
        table.append_row(params![episode.id, row.step, time(row.time), row.block, hex(row.digest)])
    })
}

fn prices(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.history.prices.iter().try_for_each(|row| {
        let [reference, oracle] = [row.reference, row.oracle].map(|price| price.map(Price::to_f64));
        table.append_row(params![episode.id, row.step, time(row.time), &*row.token, reference, oracle])
    })
}

fn pools(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.history.pools.iter().try_for_each(|row| {
        let rough = row.liquidity as f64;
        let exact = row.liquidity.to_string();
        table.append_row(params![episode.id, row.step, hex(row.address), &*row.name, row.price, rough, exact])
    })
}

fn tool_calls(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.history.tool_calls.iter().try_for_each(|row| {
        let key = row.status.denied_by(row.reason.as_deref());
        let agent = &*row.agent;
        let status = row.status.as_str();
        table.append_row(params![
            episode.id, row.step, row.seq, agent, row.tool, row.args, status, row.result, row.reason, key,
            row.via
        ])
    })
}

fn txs(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.history.txs.iter().try_for_each(|row| {
        let fees = [row.fees.l2, row.fees.l1, row.fees.operator];
        let wei = fees.map(|fee| fee.to_string());
        let ether = fees.map(|fee| units_to_f64(fee, 18));
        table.append_row(params![
            episode.id,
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

fn logs(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    (0..).zip(&episode.history.logs).try_for_each(|(seq, row): (i32, _)| {
        let (event, args) = row.decoded.as_ref().map(|(event, args)| (&**event, args)).unzip();
        table.append_row(params![
            episode.id,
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

fn holdings(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.history.holdings.iter().try_for_each(|row| {
        let agent = &*row.agent;
        let token = &*row.token;
        let kind = row.kind.as_str();
        let position = row.position.as_deref();
        let raw = row.raw.to_string();
        let usd = number(row.usd);
        table.append_row(params![episode.id, row.step, agent, token, kind, position, raw, row.amount, usd])
    })
}

fn marks(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.history.marks.iter().try_for_each(|row| {
        table.append_row(params![
            episode.id,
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

fn outcomes(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.outcomes.iter().try_for_each(|row| {
        let part = |part: PnlPart| number(row.pnl_parts.map(|parts| parts[part as usize]));
        table.append_row(params![
            episode.id,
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
            part(PnlPart::Market),
            part(PnlPart::Swaps),
            part(PnlPart::LpFees),
            part(PnlPart::ImpermanentLoss),
            part(PnlPart::Interest),
            part(PnlPart::Liquidation),
            part(PnlPart::L2Gas),
            part(PnlPart::L1Fee),
            part(PnlPart::Other),
        ])
    })
}

fn tokens(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.tokens.iter().try_for_each(|row| {
        table.append_row(params![episode.id, hex(row.address), &*row.symbol, row.decimals])
    })
}

fn checks(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    let mut rows = episode.checks.iter();
    rows.try_for_each(|row| {
        table.append_row(params![
            episode.id,
            row.property,
            row.passed,
            row.first_step,
            row.detail,
            row.min_pass_rate
        ])
    })
}

fn events(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    let mut rows = episode.history.events.iter().filter(|event| event.is_event());
    rows.try_for_each(|row| {
        table.append_row(params![episode.id, row.step, row.agent.as_deref(), row.kind, row.detail])
    })
}

fn caveats(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    let mut rows = episode.history.caveats();
    rows.try_for_each(|row| table.append_row(params![episode.id, row.kind, row.step, row.detail]))
}

fn metrics(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    let mut rows = episode.history.metrics.iter();
    rows.try_for_each(|row| table.append_row(params![episode.id, row.step, &*row.agent, row.name, row.value]))
}

fn llm_calls(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.history.llm_calls.iter().try_for_each(|row| {
        table.append_row(params![
            episode.id,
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

fn swap_rows(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.trades.swaps.iter().try_for_each(|row| {
        let (token_in, token_out) = row.tokens.as_ref().map(|[sold, bought]| (&**sold, &**bought)).unzip();
        table.append_row(params![
            episode.id,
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

fn liquidation_rows(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.trades.liquidations.iter().try_for_each(|row| {
        table.append_row(params![
            episode.id,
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

fn rates(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.rates.iter().try_for_each(|RateRow { step, protocol, rates }| {
        table.append_row(params![
            episode.id,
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

fn extremes(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.extremes.iter().try_for_each(|row| {
        table.append_row(params![episode.id, row.step, &*row.token, row.low.to_f64(), row.high.to_f64()])
    })
}

fn program_states(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.program_states.iter().try_for_each(|row| {
        let files = row.files.as_ref().map(|files| serde_json::json!(files).to_string());
        table.append_row(params![episode.id, row.step, &*row.agent, row.block, files])
    })
}

fn histories(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.history.excerpts().try_for_each(|row| {
        let [starts, ends] = [row.starts, row.ends].map(time);
        table.append_row(params![
            episode.id, row.step, row.token, row.model, row.source, starts, ends, row.price, row.scale
        ])
    })
}

fn liquidity(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.liquidity.iter().try_for_each(|row| {
        let daily =
            row.volume_usd.filter(|_| row.fees_usd > 0.0).map(|usd| usd / row.seconds_open * 86_400.0);
        table.append_row(params![
            episode.id,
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

fn performance(table: &mut Appender, _: &str, episode: &CompleteRecord) -> Result<()> {
    episode.performance.iter().try_for_each(|row| {
        let [yearly_return, sharpe, exposure] = [row.yearly_return, row.sharpe, row.exposure].map(number);
        table.append_row(params![episode.id, &*row.agent, yearly_return, sharpe, exposure])
    })
}
