//! The result of a search, in words. It is stored with the figures, and a terminal and a report show the same.

use std::fmt;

use gauntlet_model::text::{grouped, printable};
use serde::{Deserialize, Serialize};

use crate::grid::{grid, indented, rate};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Told {
    pub headline: String,
    pub lines: Vec<String>,
    /// Its first row is the header.
    pub table: Vec<Vec<String>>,
    /// What may mislead.
    pub warnings: Vec<String>,
    pub paths: Vec<PricePath>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PricePath {
    pub token: String,
    /// Seconds and dollars.
    pub points: Vec<(f64, f64)>,
}

impl fmt::Display for Told {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let table = self.table.split_first().map(|(header, rows)| grid(header, rows.to_vec(), |_| false));
        let warnings = self.warnings.iter().map(|warning| format!("! {warning}"));
        let lines: Vec<_> = table.into_iter().chain(self.lines.iter().cloned()).chain(warnings).collect();
        let lines: Vec<_> = lines.iter().map(|line| line.trim_end()).collect();
        write!(f, "{}", printable(&format!("{}\n{}", self.headline, indented(&lines.join("\n")))))
    }
}

/// `1 in 9,800`. A chance of more than a tenth is a percentage.
pub fn odds(chance: f64) -> String {
    if chance > 0.1 || chance <= 0.0 {
        rate(Some(chance), &[])
    } else {
        format!("1 in {}", two_digits(1.0 / chance))
    }
}

/// A large number, rounded.
pub fn two_digits(number: f64) -> String {
    let short = format!("{number:.1e}");
    short
        .parse::<f64>()
        .ok()
        .filter(|it| *it < 1e13)
        .map_or(short, |rounded| grouped(&format!("{rounded:.0}")))
}
