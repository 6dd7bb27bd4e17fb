//! An episode in which a test makes the calls of the agent `bot`, one at a time.

use alloy_primitives::Address;
use gauntlet::{Episode, EpisodeRecord, Reply};
use serde_json::{Value, json};

use crate::actors::{address_of, with_artifacts};
use crate::harness::{episode, to_toml};

/// Its deposit gives the scenario vUSDC.
pub fn friend() -> Value {
    let deposit = json!({ "tool": "vault_deposit", "args": { "vault": "vUSDC", "amount": "all" } });
    json!({ "funds": { "USDC": 1 }, "setup": [deposit] })
}

pub struct ByHand(pub Episode);

impl ByHand {
    /// Step 0 is open. `bot` and `friend` are added to `scenario`, which has 48 steps of an hour.
    pub fn new(mut scenario: Value, bot: Value) -> Self {
        (scenario["duration"], scenario["step"]) = (json!("48h"), json!("1h"));
        scenario["agents"] = json!({ "bot": bot, "friend": friend() });
        let mut episode = episode(&to_toml(&with_artifacts(scenario)));
        episode.run_until(0).unwrap();
        episode.begin_step(&|| false).unwrap();
        Self(episode)
    }

    /// Runs `test` in each edition, with the `Actor`s `a` and `b`, which have $50,000 and 10 WETH each.
    pub fn in_each_edition(bot: Value, test: impl Fn(&mut Self)) {
        for edition in [1, 2] {
            let actor = json!({ "artifact": "Actor.json", "funds": { "USDC": 50_000, "WETH": 10 } });
            let scenario =
                json!({ "edition": edition, "uses": ["morpho"], "contracts": { "a": actor, "b": actor } });
            test(&mut Self::new(scenario, bot.clone()));
        }
    }

    pub fn at<const N: usize>(&self, names: [&str; N]) -> [Address; N] {
        names.map(|name| address_of(&self.0, name))
    }

    pub fn call_as(&mut self, agent: usize, call: Value) -> Reply {
        let mut reply = None;
        let tool = call["tool"].as_str().unwrap();
        self.0
            .visit(agent, |turn| turn.call(tool, call["args"].clone()).map(|told| reply = Some(told)))
            .unwrap();
        reply.unwrap()
    }

    #[track_caller]
    pub fn ok(&mut self, call: Value) -> Value {
        let reply = self.call_as(0, call);
        assert!(reply.is_ok(), "{reply:?}");
        reply.result
    }

    /// `reason` is the key, and then parts of what it says with " … " between them.
    #[track_caller]
    pub fn denied(&mut self, call: Value, reason: &str) {
        let reply = self.call_as(0, call);
        let told = reply.reason.as_deref().unwrap_or_default();
        assert_eq!(reply.to_json()["grant_key"], reason.split(':').next().unwrap(), "{reply:?}");
        assert!(reason.split(" … ").all(|part| told.contains(part)), "{told}");
    }

    pub fn wait(&mut self, steps: u64) {
        self.0.end_step().unwrap();
        self.0.run_until(self.0.next_step() + steps - 1).unwrap();
        self.0.begin_step(&|| false).unwrap();
    }

    pub fn finish(mut self) -> EpisodeRecord {
        self.0.end_step().unwrap();
        let record = self.0.finish();
        assert_eq!(record.error, None);
        record
    }
}
