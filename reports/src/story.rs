//! What happened in one episode, for a person to read.

use gauntlet_model::record::{CallStatus, Check, FILE_EVENT, History, Outcome, SETUP_STEP, ToolCall};
use gauntlet_model::text::{count, printable};
use gauntlet_model::{EpisodeRecord, Span, format_time};

use crate::grid::{grid, health, indented, pairs, percent, price, usd};
use crate::histories;

/// A long timeline keeps its start, and the steps that lead up to the first failure or the end.
const FIRST_STEPS: usize = 20;
const LAST_STEPS: usize = 80;
const LINES_A_STEP: usize = 50;

/// A scenario's name, with its variant's settings.
pub fn title(scenario: &str, variant: &str) -> String {
    printable(format!("{scenario} {}", pairs(variant)).trim_end())
}

/// As `title`, with just as much of each key as tells it from the others.
pub fn short_title(scenario: &str, variant: &str) -> String {
    let settings: serde_json::Map<_, _> = serde_json::from_str(variant).unwrap_or_default();
    let short = |key: &str| {
        let ends = key.rmatch_indices('.').map(|(dot, _)| &key[dot..]);
        let mut own = ends.filter(|end| settings.keys().filter(|other| other.ends_with(end)).count() == 1);
        own.find(|end| end.contains(char::is_lowercase)).map_or(key, |end| &end[1..]).to_owned()
    };
    let shortened: serde_json::Value =
        settings.iter().map(|(key, value)| (short(key), value.clone())).collect();
    title(scenario, &shortened.to_string())
}

/// Why an episode did not pass, in a line.
pub fn reason(episode: &EpisodeRecord) -> String {
    let failed = episode.checks.iter().filter(|check| check.passed == Some(false));
    episode.error.clone().unwrap_or_else(|| failed.map(failure).collect::<Vec<_>>().join("; "))
}

pub(crate) fn failure(check: &Check) -> String {
    let when = check.first_step.map(|step| format!(" at step {step}")).unwrap_or_default();
    format!("{}{when} ({})", check.property, check.detail.as_deref().unwrap_or_default())
}

/// The whole story: status, properties, outcomes and timeline.
pub fn tell(episode: &EpisodeRecord) -> String {
    let mut text = heading(episode);
    if !episode.checks.is_empty() {
        text += "\nProperties\n";
        text.extend(episode.checks.iter().map(|check| match check.passed {
            Some(true) => format!("  ✓ {}\n", check.property),
            Some(false) => format!("  ✗ {}\n", failure(check)),
            None => format!("  ? {}\n", failure(check)),
        }));
    }
    let caveats: String = episode
        .history
        .caveats()
        .map(|caveat| format!("  ! {} at step {}: {}\n", caveat.kind, caveat.step, caveat.detail))
        .collect();
    if !caveats.is_empty() {
        text += &format!("\nCaveats\n{caveats}");
    }
    if !episode.outcomes.is_empty() {
        text += &format!("\nOutcomes\n{}", indented(&outcomes(&episode.outcomes)));
    }
    printable(&format!("{text}\nTimeline\n{}", indented(&timeline(episode))))
}

/// Which episode this is, and how it ended.
pub fn heading(episode: &EpisodeRecord) -> String {
    let title = title(&episode.scenario, &episode.variant);
    let mut text = format!("Episode {}: {title}, seed {}\n", episode.id, episode.seed);
    text += &format!("  status  {}\n", episode.status.as_str());
    text.extend(episode.error.iter().map(|error| format!("  error   {error}\n")));
    text.extend(
        episode.parent.iter().map(|parent| format!("  parent  {}, until step {}\n", parent.id, parent.step)),
    );
    let opening = episode.history.excerpts().take_while(|excerpt| excerpt.step == 0);
    text.extend(opening.map(|excerpt| format!("  prices  {}\n", histories::describe(&excerpt))));
    text += &format!("  engine  {}\n", episode.engine);
    text.extend(episode.digest.iter().map(|digest| format!("  digest  {digest}\n")));
    printable(&text)
}

const OUTCOME_HEADER: [&str; 10] = [
    "agent",
    "opening",
    "PnL",
    "vs hold",
    "drawdown",
    "min health",
    "liquidations",
    "bad debt",
    "denied",
    "gas",
];

fn outcome_row(outcome: &Outcome) -> Vec<String> {
    vec![
        outcome.agent.to_string(),
        usd(outcome.opening_usd),
        usd(outcome.pnl_usd),
        usd(outcome.vs_hold_usd),
        percent(outcome.max_drawdown),
        health(outcome.min_health_factor),
        outcome.liquidations.to_string(),
        usd(outcome.bad_debt_usd),
        outcome.denied.to_string(),
        usd(outcome.gas_usd),
    ]
}

fn outcomes(outcomes: &[Outcome]) -> String {
    grid(&OUTCOME_HEADER, outcomes.iter().map(outcome_row), |index| index > 0)
}

/// The rows of one step, out of rows that are in order of step.
pub(crate) fn at_step<T>(rows: &[T], step: i32, step_of: fn(&T) -> i32) -> &[T] {
    &rows[rows.partition_point(|row| step_of(row) < step)..rows.partition_point(|row| step_of(row) <= step)]
}

/// The steps at which something happened, each with its prices and the agents' standing.
pub(crate) fn timeline(episode: &EpisodeRecord) -> String {
    let history = &episode.history;
    let failures: Vec<i32> = episode.checks.iter().filter_map(|check| check.first_step).collect();
    let ends = history.steps.first().into_iter().chain(history.steps.last()).map(|step| step.step);
    let calls = history.tool_calls.iter().map(|call| call.step);
    let mut steps: Vec<i32> = calls
        .chain(history.logs.iter().map(|log| log.step))
        .chain(history.events.iter().map(|event| event.step))
        .chain(ends)
        .chain(failures.iter().copied())
        .collect();
    steps.sort_unstable();
    steps.dedup();

    let focus =
        failures.iter().min().map_or(steps.len(), |first| steps.partition_point(|step| step <= first) + 5);
    let is_told = |index: usize| {
        index < FIRST_STEPS
            || (focus.saturating_sub(LAST_STEPS)..focus).contains(&index)
            || index + 1 == steps.len()
    };
    let mut text = String::new();
    let mut skipped = 0;
    for (index, step) in steps.iter().enumerate() {
        if !is_told(index) {
            skipped += 1;
            continue;
        }
        if skipped > 0 {
            text += &format!(
                "... {} left out; the grimoire has them all\n",
                count(std::mem::take(&mut skipped), "step")
            );
        }
        text += &step_heading(history, *step);
        text += &indented(&happenings(episode, *step, LINES_A_STEP).join("\n"));
    }
    text
}

pub(crate) fn step_heading(history: &History, step: i32) -> String {
    if step == SETUP_STEP {
        return "setup\n".to_owned();
    }
    let prices = at_step(&history.prices, step, |point| point.step);
    let opening = history.prices.first().map_or(0, |point| point.time);
    // A warp makes a step longer on the chain, but not in a history.
    let lengths = history.steps.array_windows().map(|[one, next]| next.time - one.time);
    let in_history = || histories::time_at(history, step, lengths.clone().take(64).min().unwrap_or_default());
    let when = prices.first().map(|point| {
        format!(", +{} ({})", Span(point.time - opening), format_time(in_history().unwrap_or(point.time)))
    });
    let shown = prices
        .iter()
        .filter_map(|point| Some(format!("  {} {}", point.token, price(point.reference?.to_f64()))));
    format!("step {step}{}{}\n", when.unwrap_or_default(), shown.collect::<String>())
}

/// Printed lines, calls and marks each have `limit` lines, so that none of them can crowd out the others.
pub(crate) fn happenings(episode: &EpisodeRecord, step: i32, limit: usize) -> Vec<String> {
    let history = &episode.history;
    let name_of = |address: &str| {
        let agent = episode.outcomes.iter().find(|outcome| format!("{:#x}", outcome.address) == address);
        agent.map_or_else(|| address.to_owned(), |outcome| outcome.agent.to_string())
    };
    let liquidations = at_step(&history.logs, step, |log| log.step).iter().filter_map(|log| {
        let (_, args) = log.decoded.as_ref().filter(|(event, _)| event.starts_with("Liquidat"))?;
        let args: serde_json::Value = serde_json::from_str(args).ok()?;
        let borrower = args["user"].as_str().or(args["borrower"].as_str())?;
        Some(format!("{} liquidated {}", log.source, name_of(borrower)))
    });
    let calls = at_step(&history.tool_calls, step, |call| call.step).iter().map(call_line);
    let marks = at_step(&history.marks, step, |mark| mark.step).iter().map(|mark| {
        let loan = mark.min_health_factor.is_finite().then(|| {
            format!(", health {} (lowest {})", health(mark.health_factor), health(mark.min_health_factor))
        });
        format!("= {} is worth {}{}", mark.agent, usd(mark.net_worth_usd), loan.unwrap_or_default())
    });
    let failures = episode.checks.iter().filter(|check| check.first_step == Some(step));
    let events = at_step(&history.events, step, |event| event.step).iter().map(|event| {
        if let Some(excerpt) = event.as_excerpt() {
            return histories::describe(&excerpt);
        }
        match (&event.agent, event.as_caveat()) {
            (Some(agent), _) if event.kind == FILE_EVENT => format!("{agent} reads {}", event.detail),
            (Some(agent), _) => format!("{agent} says: {}", event.detail),
            (None, Some(caveat)) => format!("! caveat: {}", caveat.detail),
            (None, None) => format!("! {} {}", event.kind, pairs(&event.detail)),
        }
    });
    failures
        .map(|check| format!("✗ {}", failure(check)))
        .chain(at_most(limit, events))
        .chain(liquidations)
        .chain(at_most(limit, calls))
        .chain(at_most(limit, marks))
        .collect()
}

fn at_most(limit: usize, lines: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let more = lines.len().checked_sub(limit).filter(|more| *more > 0);
    lines.take(limit).chain(more.map(|more| format!("... and {more} more")))
}

pub fn call_line(call: &ToolCall) -> String {
    let outcome = match call.status {
        CallStatus::Ok => {
            let remark = call.reason.as_ref().map(|reason| format!(" ({reason})"));
            pairs(call.result.as_deref().unwrap_or("ok")) + &remark.unwrap_or_default()
        }
        status => {
            format!("{}: {}", status.as_str().to_uppercase(), call.reason.as_deref().unwrap_or_default())
        }
    };
    let via = call.via.as_ref().map(|via| format!("/{via}")).unwrap_or_default();
    // Signed bytes tell a reader nothing.
    let args = if call.tool == "raw_transaction" { String::new() } else { format!(" {}", pairs(&call.args)) };
    format!("#{} {}{via}: {}{args} -> {outcome}", call.seq, call.agent, call.tool)
}
