//! Price paths, oracles and price files.
#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

mod extremes;
mod histories;
mod market;
mod price_files;

use std::sync::Arc;

use gauntlet_model::Problem;
use gauntlet_scenarios::market::{Listing, MarketPlan};
use gauntlet_scenarios::{Document, Scenario, ScenarioError};
use miette::Diagnostic;

const SYMBOLS: [&str; 4] = ["WETH", "USDC", "cbBTC", "wstETH"];

/// A scenario's market in a world where everything opens at $100, and wstETH follows WETH.
fn plan(document: &Document) -> Result<(Arc<MarketPlan>, Scenario), String> {
    let with_help = |error: ScenarioError| {
        format!("{error} ({})", error.help().map(|it| it.to_string()).unwrap_or_default())
    };
    let scenario = document.variants().map_err(with_help)?.remove(0).scenario;
    let listings = SYMBOLS.map(|symbol| Listing {
        oracle_basis: Default::default(),
        symbol: symbol.into(),
        price: "100".parse().ok(),
        follows: (symbol == "wstETH").then_some(0),
    });
    let resolve = |name: &str| {
        SYMBOLS
            .iter()
            .position(|symbol| *symbol == name)
            .ok_or_else(|| Problem::unknown("token", name, SYMBOLS))
    };
    Ok((
        Arc::new(MarketPlan::new(&scenario, &listings, &resolve).map_err(|problem| problem.to_string())?),
        scenario,
    ))
}
