//! An agent of your own, run through the library: `cargo run --release --example custom_agent [GRIMOIRE]`.

use gauntlet::{Agent, Document, Error, Gauntlet, Options, RunOptions, Stop, Turn};
use serde::Deserialize;
use serde_json::json;

/// Sells all its WETH once the price is `fall` below its highest so far.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
struct TrailingStop {
    fall: f64,
    /// Each episode has its own copy of the agent, so a field is its memory.
    #[serde(skip)]
    highest: f64,
}

impl Agent for TrailingStop {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let price = turn.price("WETH")?;
        self.highest = self.highest.max(price);
        if price < self.highest * (1.0 - self.fall) && turn.balance("WETH")? > 0.0 {
            turn.call("swap", json!({ "token_in": "WETH", "token_out": "USDC", "amount": "all" }))?;
        }
        Ok(())
    }
}

const SCENARIO: &str = r#"
edition = 2
seeds = 20
duration = "24h"
step = "30m"
market.WETH = { model = "gbm", volatility = "80%" }
events = [{ at = "4h..12h", shock = { token = "WETH", change = "-30%", over = "6h" } }]

[agents.trader]
builtin = "trailing-stop"
funds = { WETH = "10" }
grant = { tools = ["swap"] }

[properties.beats-holding]
finally = "vs_hold_usd > 0"

[sweep]
"agents.trader.params.fall" = [0.05, 0.10]
"#;

fn main() -> Result<(), Error> {
    let mut gauntlet = Gauntlet::new(Options::default())?.with_agent::<TrailingStop>("trailing-stop");
    let batch = gauntlet.prepare(&[Document::parse("trailing-stop", SCENARIO)?])?;
    let mut options = RunOptions::default();
    options.db = std::env::args_os().nth(1).map_or(options.db, Into::into);
    print!("{}", batch.judge(&options, &mut ())?);
    Ok(())
}
