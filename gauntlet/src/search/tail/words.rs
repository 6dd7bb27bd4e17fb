//! What a search for a rare failure found, in words.

use gauntlet_model::text::count;
use gauntlet_reports::search::{Told, odds, two_digits};
use gauntlet_reports::story;
use gauntlet_search::rare::{Doubt, Ending, Rarity};

use super::evidence::{Evidence, Kept};
use super::mildest::Mildest;
use super::{Figures, Verdict};
use crate::Stage;

/// How far, how fast and how unlikely.
pub(super) fn sentence(figures: &Figures, mildest: &Mildest) -> String {
    let mut parts = Vec::from_iter(Some(mildest.paths.in_words()).filter(|moves| !moves.is_empty()));
    parts.extend(mildest.events.iter().map(|(key, time)| format!("the {key} comes at {time}")));
    let path = match parts.split_last() {
        None => "even with no random move of any price".to_owned(),
        Some((only, [])) => format!("if {only}"),
        Some((last, others)) => format!("if {}; and {last}", others.join("; ")),
    };
    let chance = match figures.verdict {
        Verdict::Estimated => format!("about {}", odds(figures.probability)),
        _ => format!("at most {}", odds(figures.high)),
    };
    format!("It fails {path}. The chance of that, or of any other way that was found, is {chance}.")
}

pub(super) fn told(
    figures: &Figures,
    rarity: &Rarity,
    evidence: &Evidence,
    mildest: Option<&Mildest>,
    stage: &Stage,
) -> Told {
    let Figures { property, probability, low, high, plain_episodes, plain_failures, .. } = figures;
    let within = stage.scenario().end();
    let plain = format!("{plain_failures} of {}", count(*plain_episodes, "plain episode"));
    let mut told =
        Told { paths: mildest.map(|it| it.paths.in_dollars()).unwrap_or_default(), ..Told::default() };
    match figures.verdict {
        Verdict::Estimated => {
            told.headline =
                format!("`{property}` fails within {within} with a chance of {}", odds(*probability));
            told.lines.push(format!(
                "That is {probability:.2e}, with a 95% interval of {low:.2e} to {high:.2e}{}.",
                if *high > 0.1 { String::new() } else { format!(" ({} to {})", odds(*low), odds(*high)) }
            ));
            told.lines.push(if rarity.is_plain {
                format!("It is common enough to count: {plain} failed.")
            } else {
                // A count of n failures has an interval of about 1.96 / √n in the logarithm, on each side.
                let spread = libm::log(high / low) / 3.92;
                let worth = two_digits(1.0 / (spread * spread * probability));
                format!(
                    "Plain seeds would take about {worth} episodes to say as much. A way of failing that the margin gives \
                     no sign of, such as a bug, is not counted, and could be as likely as {}: {plain} failed.",
                    odds(figures.plain_high)
                )
            });
        }
        Verdict::NoneFound => {
            told.headline = format!(
                "No failure of `{property}` was found: its chance within {within} is at most {}",
                odds(*high)
            );
            told.lines.push(format!(
                "That upper bound, {high:.2e}, is at 95% and rests only on this: {plain} failed."
            ));
            told.lines.push(match rarity.ending {
                _ if rarity.chance_reached == 1.0 && rarity.ending == Ending::Flat => {
                    "The margin was the same in every episode, so it led nowhere; give the property a `margin` that falls \
                     as failure nears."
                        .to_owned()
                }
                _ if rarity.chance_reached > 0.1 => "The budget was too small to follow the margin far.".to_owned(),
                Ending::Flat => format!("The margin stopped falling at futures as rare as {}.", odds(rarity.chance_reached)),
                _ => format!(
                    "Following the margin, it reached futures as rare as {} and they passed. A larger --budget goes \
                     further, if the margin does fall as failure nears.",
                    odds(rarity.chance_reached)
                ),
            });
        }
        Verdict::CannotTell => {
            told.headline =
                format!("Gauntlet cannot tell how likely `{property}` is to fail within {within}");
            told.lines.extend(rarity.doubt.map(|doubt| why(doubt).to_owned()));
            told.lines.extend((figures.errors == 0).then(|| {
                format!(
                    "The failures that it found come to roughly {}, and there may be far likelier ones. All that is sure, at \
                     95%, is at most {}: {plain} failed.",
                    odds(*probability),
                    odds(*high)
                )
            }));
        }
    }
    told.lines.extend(figures.sentence.clone());
    match (evidence.failures.first(), evidence.nearest.first()) {
        (Some(likeliest), _) => {
            told.lines.push(format!(
                "To see the likeliest failure that it met: gauntlet show {}",
                likeliest.record.id
            ));
            let unsmoothed = "no path of a few points was found that fails; raise --budget, or `gauntlet export` that episode";
            told.warnings.extend(mildest.is_none().then(|| unsmoothed.to_owned()));
        }
        (None, Some(nearest)) if nearest.rank.is_finite() && figures.unfinished == 0 => told.lines.push(
            format!("The nearest had a margin of {:.4}: gauntlet show {}", nearest.rank, nearest.record.id),
        ),
        _ => {}
    }
    told.warnings.extend(evidence.error().map(|record| {
        format!(
            "{} could not be run or judged, such as {}: {}",
            count(figures.errors, "episode"),
            record.id,
            story::reason(record)
        )
    }));
    told.warnings.extend(evidence.unfinished.first().map(|Kept { record, .. }| {
        format!(
            "an agent crashed or timed out in {}, such as {}: {}",
            count(figures.unfinished, "episode"),
            record.id,
            story::reason(record)
        )
    }));
    let notes = stage.market.plan.notes();
    let drawn = notes.iter().filter_map(|note| note.lines().next()).filter(|note| note.contains("each seed"));
    told.warnings.extend(drawn.map(|note| format!("{note}; so no future has what that history lacks")));
    told
}

fn why(doubt: Doubt) -> &'static str {
    match doubt {
        Doubt::FewFailures => "The estimate rests on too few independent failures. Raise --budget.",
        Doubt::MarginMisleads => {
            "The failures had margins no narrower than others'. Give the property a `margin` that falls as failure nears."
        }
        Doubt::Unexplored => {
            "Rare jumps may be a likelier way to fail than any that it found. Raise --budget."
        }
        Doubt::NoMargin => {
            "A crash or a time-out is a failure that no margin leads to. Mend its cause first."
        }
        Doubt::Disagreement => "Two independent estimates are far apart. Raise --budget.",
    }
}
