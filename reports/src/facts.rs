//! One step of an episode.

use gauntlet_model::EpisodeRecord;
use gauntlet_model::record::{History, HoldingKind, HoldingPoint};
use gauntlet_model::text::printable;

use crate::grid::{grid, indented, price, usd};
use crate::story::{at_step, happenings, step_heading};

/// What happened in a step, and the prices and portfolios at its end.
pub fn tell(episode: &EpisodeRecord, step: i32) -> String {
    let history = &episode.history;
    let prices = at_step(&history.prices, step, |row| row.step).iter().map(|row| {
        let [reference, oracle] = [row.reference, row.oracle]
            .map(|known| known.map_or("none".to_owned(), |known| price(known.to_f64())));
        vec![row.token.to_string(), reference, oracle]
    });
    let pools = at_step(&history.pools, step, |row| row.step)
        .iter()
        .map(|row| vec![row.name.to_string(), format!("{:.6}", row.price), String::new()]);
    let holdings =
        at_step(&history.holdings, step, |row| row.step).iter().filter(|row| !row.raw.is_zero()).map(|row| {
            let place = format!("{} {}", row.kind.as_str(), row.position.as_deref().unwrap_or_default());
            let amount = format!("{:.6}", row.amount);
            vec![row.agent.to_string(), place, row.token.to_string(), amount, usd(row.usd)]
        });
    printable(&format!(
        "{}{}\nPrices\n{}\nPortfolios\n{}",
        step_heading(history, step),
        indented(&happenings(episode, step, usize::MAX).join("\n")),
        indented(&grid(&["", "price", "oracle"], prices.chain(pools), |column| column > 0)),
        indented(&grid(&["agent", "held as", "token", "amount", "worth"], holdings, |column| column > 2)),
    ))
}

/// The exact facts of a step, a line each. Two runs of it that differ, differ here.
pub fn facts(history: &History, step: i32) -> Vec<String> {
    facts_with(history, step, |row| format!("{} raw", row.raw))
}

/// The same, with holdings in whole tokens.
pub fn readable_facts(history: &History, step: i32) -> Vec<String> {
    facts_with(history, step, |row| row.amount.to_string())
}

fn facts_with(history: &History, step: i32, amount: fn(&HoldingPoint) -> String) -> Vec<String> {
    let mut facts: Vec<_> = at_step(&history.steps, step, |row| row.step)
        .iter()
        .map(|row| format!("block {} at time {}", row.block, row.time))
        .collect();
    facts.extend(at_step(&history.prices, step, |row| row.step).iter().map(|row| {
        let [reference, oracle] = [row.reference, row.oracle]
            .map(|known| known.map_or("none".to_owned(), |known| format!("{:.6}", known.to_f64())));
        format!("price of {}: {reference}, and by its oracle {oracle}", row.token)
    }));
    let sent = at_step(&history.txs, step, |row| row.step);
    for call in at_step(&history.tool_calls, step, |row| row.step) {
        let status = call.status.as_str();
        facts.push(format!("call by {}: {} {} -> {status}", call.agent, call.tool, call.args));
        let own = sent.iter().filter(|tx| tx.call_seq == call.seq);
        for tx in own {
            let fees = tx.fees.total();
            facts.push(format!(
                "transaction {} of {}: {} gas, {fees} wei in fees",
                tx.nonce, tx.agent, tx.gas_used
            ));
        }
    }
    facts.extend(at_step(&history.holdings, step, |row| row.step).iter().map(|row| {
        format!("holding of {}: {} {} as {}", row.agent, amount(row), row.token, row.kind.as_str())
    }));
    facts
}

/// Whether a fact is of nothing in a pool. Release 1 had one for each closed position at every later step.
pub fn is_of_empty_position(fact: &str) -> bool {
    let kind = fact.rsplit(' ').next().and_then(|word| word.parse().ok());
    fact.starts_with("holding of ")
        && fact.contains(": 0 raw ")
        && matches!(kind, Some(HoldingKind::Lp | HoldingKind::LpFees))
}
