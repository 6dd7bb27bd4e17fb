//! What a search for the best setting found, in words.

use gauntlet_model::text::{count, dollars};
use gauntlet_reports::search::Told;
use gauntlet_reports::stats::Estimate;
use gauntlet_search::race::Entrant;

use super::seeds::Split;
use super::{Figures, Goal, METRICS, Score, Settings, Verdict};
use crate::search::shown;

pub(super) fn told(
    figures: &Figures,
    settings: &Settings,
    winner: Option<&Entrant>,
    split: &Split,
    mut warnings: Vec<String>,
) -> Told {
    let Figures { metric, start, best, search, holdout, .. } = figures;
    let column =
        METRICS.iter().find(|(name, _)| name == metric).map_or(metric.as_str(), |(_, column)| column);
    let is_money = column.ends_with("_usd") && !column.contains([' ', '/', '*']);
    let figure = |value: f64| if is_money { dollars(value) } else { format!("{value:.4}") };
    let flags: Vec<_> = best
        .iter()
        .flatten()
        .filter(|(_, it)| !it.is_null())
        .map(|(key, it)| format!("{key}={}", shown(it)))
        .collect();
    let chosen = flags.join(" ");
    let (more, less) = if figures.goal == Goal::Maximize { ("higher", "lower") } else { ("lower", "higher") };
    let name = if metric.len() <= 30 { metric } else { "metric" };
    let start_holds = holdout.as_ref().is_none_or(|round| round.start.holds) && search.start.holds;
    let headline = match figures.verdict {
        Verdict::NoWinner => "No setting in these ranges kept the properties, with room for luck".to_owned(),
        Verdict::DoesNotHold => {
            format!("{chosen} won the search, but did not keep the properties on futures that it had not met")
        }
        _ if winner.is_some_and(|winner| winner.setting.is_none()) => {
            "No setting beat the starting one".to_owned()
        }
        Verdict::Better => format!("{chosen} is better than the starting setting: its mean {name} is {more}"),
        _ if !start_holds => format!("{chosen} keeps the properties, which the starting setting does not"),
        Verdict::Worse => format!(
            "{chosen} won the search by luck: on new futures its mean {name} is {less} than the start's"
        ),
        Verdict::Same => {
            format!("{chosen} won the search, but on new futures it does just as the starting setting does")
        }
        Verdict::CannotTellYet => {
            format!("{chosen} won the search, but Gauntlet cannot tell that it is better than the start")
        }
    };

    let mut table = vec![["", "start", "best"].map(str::to_owned).to_vec()];
    for (key, value) in start {
        let own = [Some(value), best.as_ref().and_then(|best| best.get(key))];
        let [start, best] =
            own.map(|it| it.map(|it| if it.is_null() { "default".to_owned() } else { shown(it) }));
        table.push(vec![key.clone(), start.unwrap_or_default(), best.unwrap_or_default()]);
    }
    let rounds = [("search", Some(search)), ("holdout", holdout.as_ref())].into_iter().zip(&split.names);
    for (title, round, seeds) in rounds.filter_map(|((title, round), seeds)| Some((title, round?, seeds))) {
        let cell = |Score { mean, holds, passed }: &Score| {
            let mean = mean.map_or("unknown".to_owned(), figure);
            format!("{mean}  {} {passed} of {} passed", if *holds { "✓" } else { "✗" }, round.seeds)
        };
        let best = round.best.as_ref().map(cell).unwrap_or_default();
        table.push(vec![format!("mean {name}: {title}, {seeds}"), cell(&round.start), best]);
    }

    let mut lines = Vec::new();
    if let Some(Estimate { value, interval }) =
        figures.difference.filter(|_| figures.verdict != Verdict::Same)
    {
        let interval = interval
            .map(|[low, high]| format!(", with a 90% interval of {} to {}", figure(low), figure(high)));
        lines.push(format!(
            "Best less start, seed by seed on the holdout: {}{}.",
            figure(value),
            interval.unwrap_or_default()
        ));
        lines.push("Go by the holdout: the search's figure for the winner has its luck in it.".to_owned());
    }
    lines.push(format!(
        "It tried {}, and dropped {} early.",
        count(figures.settings_tried, "setting"),
        figures.dropped_early
    ));
    match figures.verdict {
        Verdict::DoesNotHold => lines.push(
            "The best setting is often one that only just passes. Search on more seeds, or under a stricter property.".to_owned(),
        ),
        Verdict::NoWinner => lines.push("Widen the ranges, or vary another key.".to_owned()),
        _ => {}
    }
    let values = settings.varied.iter().zip(winner.and_then(|it| it.setting.as_ref()).into_iter().flatten());
    let at_end = values.filter(|(varied, value)| varied.axis.ends.contains(value));
    warnings
        .extend(at_end.map(|(varied, value)| format!("{} is at an end of its range", varied.told(*value))));
    warnings.extend(settings.why_unscored.as_ref().map(|why| {
        format!(
            "{} gave no figure, which ruled their settings out, such as: {why}",
            count(settings.unscored, "episode")
        )
    }));
    Told { headline, lines, table, warnings, paths: Vec::new() }
}
