//! A live session, as its owner and its clients meet it.

use std::io::{BufRead, BufReader};

use gauntlet_testkit::http;
use serde_json::{Value, json};

use crate::project::{Project, Ran, Running};

pub const SCENARIO: &str = r#"
    duration = "4h"
    step = "1h"
    market.WETH = { model = "gbm", volatility = "80%" }
    [agents.alice]
    funds = { USDC = 1000, ETH = 1 }
    grant = { tools = ["swap", "call"], contracts = ["*"], recipients = ["bob"], spend = { USDC = 500, ETH = 1 } }
    [agents.bob]
    funds.USDC = 7
    grant = { tools = ["call", "transfer"], contracts = ["USDC"], recipients = ["*"] }
"#;
pub const BUY: &str = "--token-in USDC --token-out WETH --amount 100";

/// With sessions and mounts of its own, beside the shared replica.
pub fn project() -> Project {
    let shared = Project::new().with("s.toml", SCENARIO);
    shared.ok("validate s.toml");
    let cache = shared.path("cache");
    std::fs::create_dir(&cache).unwrap();
    std::os::unix::fs::symlink(gauntlet_testkit::cache_dir().join("replica"), cache.join("replica")).unwrap();
    shared.with_env("GAUNTLET_CACHE_DIR", cache.display()).with_node_modules()
}

pub fn first_line(running: &mut Running) -> String {
    BufReader::new(running.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

pub struct Served {
    pub process: Running,
    pub about: Value,
}

impl Served {
    pub fn start(project: &Project, args: &str) -> Self {
        let mut process = project.start(&format!("serve --json {args}"));
        Self { about: serde_json::from_str(&first_line(&mut process)).unwrap(), process }
    }

    pub fn of(&self, agent: usize, key: &str) -> &str {
        self.about["agents"][agent][key].as_str().unwrap()
    }

    /// The whole reply.
    pub fn rpc(&self, agent: usize, method: &str, params: Value) -> Value {
        http::post(
            self.of(agent, "rpc_url"),
            &json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }),
        )
        .unwrap()
        .body
    }

    /// cast, at an agent's endpoint.
    pub fn cast(&self, project: &Project, agent: usize, args: &str) -> Ran {
        Ran::of(
            project
                .program(gauntlet_testkit::clients::cast().to_str().unwrap())
                .env("ETH_RPC_URL", self.of(agent, "rpc_url"))
                .args(args.split_whitespace()),
        )
    }

    /// Ends it, and gives the digest that it is stored with.
    pub fn end(mut self, project: &Project) -> Value {
        let ended: Value = serde_json::from_str(&project.ok("sessions end")).unwrap();
        self.process.0.wait().unwrap();
        project.value(&format!(
            "SELECT digest FROM episodes WHERE episode_id = '{}'",
            ended["episode_id"].as_str().unwrap()
        ))
    }
}

/// That of alice buying once by a plan, in a scenario of one step.
pub fn planned_digest(project: &Project) -> Value {
    let plan = "agents.alice.plan=[{at='0s',tool='swap',args={token_in='USDC',token_out='WETH',amount=100}}]";
    project.digests(&format!("run s.toml --set duration=0s --set {plan}")).remove(0)
}
