//! Values stay exact, and text stays text.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

use gauntlet_model::table::{Column, ColumnKind, Table};
use gauntlet_reports::{Format, grid};

const LARGEST: &str = "115792089237316195423570985008687907853269984665640564039457584007913129639935";

fn table(rows: &[(&str, Option<&str>)]) -> Table {
    let columns = [("text", ColumnKind::Text), ("number", ColumnKind::Number)];
    Table {
        columns: columns.map(|(name, kind)| Column { name: name.into(), kind }).into(),
        rows: rows
            .iter()
            .map(|(text, number)| vec![Some(text.to_string()), number.map(String::from)])
            .collect(),
    }
}

#[test]
fn csv_holds_no_formula_and_keeps_every_digit() {
    let rows = [("=SUM(A1)", Some("-1.5")), ("a,\"b\"", None), (LARGEST, Some("inf"))];
    assert_eq!(
        Format::Csv.render(&table(&rows)),
        format!("text,number\n'=SUM(A1),-1.5\n\"a,\"\"b\"\"\",\n{LARGEST},inf\n")
    );
}

#[test]
fn json_is_valid_whatever_the_values() {
    let text = Format::Json.render(&table(&[(LARGEST, Some("inf")), ("\"\n", None), ("7", Some("7"))]));
    let expected = serde_json::json!([
        { "text": LARGEST, "number": "inf" }, { "text": "\"\n", "number": null }, { "text": "7", "number": 7 },
    ]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), expected);
}

#[test]
fn a_table_cannot_drive_the_terminal_or_round_danger_away() {
    assert!(!Format::Table.render(&table(&[("\x1b[2J", None)])).contains('\x1b'));
    assert_eq!(grid::health(0.999_99), "0.999");
    assert_eq!(grid::usd(None), "unknown");
    assert_eq!(grid::usd(Some(0.0021)), "$0.0021");
}

#[test]
fn equally_good_strategies_are_found_to_differ_in_about_one_trial_in_twenty() {
    use gauntlet_model::record::Outcome;
    use gauntlet_model::{EpisodeRecord, standard_normal, stream};
    use gauntlet_reports::compare::{Comparison, Metric, Side, Verdict};

    // Each meets the same skewed market, with luck of its own on top. One has an edge of so many dollars.
    let findings = |edge: f64| {
        let differs = |trial: &u64| {
            let random = &mut stream(*trial, "trial");
            let episode = |seed| {
                let market = (1.0 + 0.3 * standard_normal(random)).powi(2) * 1_000.0;
                let outcome = |(agent, edge): (&str, f64)| Outcome {
                    agent: agent.into(),
                    pnl_usd: Some(market + edge + 50.0 * standard_normal(random)),
                    ..Outcome::default()
                };
                EpisodeRecord {
                    seed,
                    outcomes: [("a", 0.0), ("b", edge)].map(outcome).into(),
                    ..EpisodeRecord::default()
                }
            };
            let episodes: Vec<_> = (0..5 + trial % 40).map(episode).collect();
            let [a, b] = ["a", "b"].map(|agent| Side { label: String::new(), agent, episodes: &episodes });
            Comparison::new(&a, &b, Metric::Pnl, 1).verdict != Verdict::CannotTellYet
        };
        (0..4_000).filter(differs).count()
    };
    // 200 are expected, give or take 14.
    assert!((160..=240).contains(&findings(0.0)), "{}", findings(0.0));
    assert!(findings(100.0) > 3_600);
}
