//! The result of a search, in words. It is stored with the figures, and a terminal and a report show the same.

use std::fmt;

use gauntlet_model::text::{grouped, printable};
use serde::{Deserialize, Serialize};

use crate::grid::{grid, indented};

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

/// `1 in 9,800`, to two digits. A chance of more than a tenth is a percentage.
pub fn odds(chance: f64) -> String {
    let one_in = format!("{:.1e}", 1.0 / chance);
    match one_in.parse::<f64>() {
        _ if chance > 0.1 || chance <= 0.0 => crate::grid::rate(Some(chance), &[]),
        Ok(rounded) if rounded < 1e13 => format!("1 in {}", grouped(&format!("{rounded:.0}"))),
        _ => format!("1 in {one_in}"),
    }
}
