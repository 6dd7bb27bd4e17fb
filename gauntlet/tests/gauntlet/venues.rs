//! Each kind of pool between ether and USDC, in a world that has it.

use serde_json::{Value, json};

use crate::aerodrome_chain::{aero, market_state};
use crate::calls::tool;

#[derive(Clone, Copy, Debug)]
pub struct Venue {
    pub exchange: &'static str,
    pub tier: &'static str,
    pub pool: &'static str,
    /// As a share.
    pub fee: f64,
    pub has_ticks: bool,
}

#[rustfmt::skip]
pub const VENUES: [Venue; 6] = [
    Venue { exchange: "uniswap-v3", tier: "0.05%", pool: "WETH/USDC 0.05%", fee: 0.0005, has_ticks: true },
    Venue { exchange: "uniswap-v4", tier: "0.05%", pool: "ETH/USDC 0.05% uniswap-v4", fee: 0.0005, has_ticks: true },
    Venue { exchange: "uniswap-v2", tier: "0.3%", pool: "WETH/USDC 0.3% uniswap-v2", fee: 0.003, has_ticks: false },
    Venue { exchange: "aerodrome", tier: "CL100", pool: "WETH/USDC CL100 aerodrome", fee: 0.0005, has_ticks: true },
    Venue { exchange: "aerodrome", tier: "volatile", pool: "WETH/USDC volatile aerodrome", fee: 0.003, has_ticks: false },
    Venue { exchange: "aero", tier: "CL100", pool: "WETH/USDC CL100 aero", fee: 0.0005, has_ticks: true },
];

impl Venue {
    /// Three steps of an hour, in which `bot` has funds and may do anything, with these keys and these of its own.
    pub fn scenario(&self, keys: Value, of_bot: Value) -> Value {
        let mut scenario = json!({ "edition": 2, "duration": "2h", "step": "1h", "uses": [self.exchange] });
        if self.exchange.starts_with("aero") {
            scenario["world"] = json!({ "state": market_state() });
        }
        if self.exchange == "aero" {
            scenario["exchanges"] = json!({ "aero": aero() });
            scenario["uses"] = json!([]);
        }
        let mut bot = json!({ "funds": { "WETH": 100, "USDC": 300_000 }, "grant": { "tools": ["*"] } });
        bot.as_object_mut().unwrap().extend(of_bot.as_object().unwrap().clone());
        scenario.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        scenario["agents"]["bot"] = bot;
        scenario
    }

    /// A call of a tool that takes `exchange` and `fee_tier`.
    pub fn call(&self, name: &str, mut args: Value) -> Value {
        args["exchange"] = self.exchange.into();
        args["fee_tier"] = self.tier.into();
        tool(name, args)
    }

    pub fn lp_add(&self, mut args: Value) -> Value {
        if self.has_ticks {
            (args["lower"], args["upper"]) = ("-10%".into(), "+10%".into());
        }
        self.call("lp_add", args)
    }
}

pub fn at(time: &str, mut call: Value) -> Value {
    call["at"] = time.into();
    call
}
