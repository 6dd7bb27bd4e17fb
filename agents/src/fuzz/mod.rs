//! An agent that draws its calls from the tools' schemas.

mod menu;

use gauntlet_gate::{Tool, Toolset, parse_args};
use gauntlet_model::{Grant, Problem, tool_matches};
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use rand::Rng;
use serde::Deserialize;
use serde_json::Value;

use self::menu::Menu;
use crate::{Agent, Stop, Turn};

/// How often it draws again when a call could never work. The last draw stands, so some calls are invalid.
const DRAWS: usize = 6;
const MAX_CALLS: usize = 1_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// In each turn.
    calls: Option<usize>,
    /// By default, those of its grant.
    tools: Option<Vec<String>>,
}

#[derive(Clone)]
pub struct Fuzzer {
    calls: usize,
    tools: Vec<Tool>,
}

impl Fuzzer {
    /// `settings` is a table, or `true` for the defaults.
    pub fn new(settings: &Value, grant: &Grant, toolset: &Toolset) -> Result<Self, Problem> {
        let Settings { calls, tools } =
            if *settings == true { Settings { calls: None, tools: None } } else { parse_args(settings)? };
        if calls.is_some_and(|calls| !(1..=MAX_CALLS).contains(&calls)) {
            return Err(Problem::new(format!("this is from 1 to the limit of {MAX_CALLS}")).at("calls"));
        }
        let patterns = tools.as_ref().unwrap_or(&grant.tools);
        toolset.check_patterns(patterns).map_err(|problem| problem.moved_to("tools"))?;
        let is_listed = |name| patterns.iter().any(|pattern| tool_matches(pattern, name));
        let writes = toolset.all().iter().filter(|tool| tool.writes());
        let tools: Vec<_> = writes.filter(|tool| is_listed(tool.name)).cloned().collect();
        let idle = || Problem::new("it has no write tool to call").help("give the agent a grant");
        (!tools.is_empty()).then(|| Self { calls: calls.unwrap_or(3), tools }).ok_or_else(idle)
    }
}

impl Agent for Fuzzer {
    fn act(&mut self, turn: &mut Turn) -> Result<(), Stop> {
        let random = TestRng::from_seed(RngAlgorithm::ChaCha, &turn.random().random::<[u8; 32]>());
        let mut runner =
            TestRunner::new_with_rng(Config { failure_persistence: None, ..Config::default() }, random);
        for _ in 0..self.calls {
            let menu = Menu::of(turn)?;
            let mut drawn = None;
            for _ in 0..DRAWS {
                let tool = &self.tools[turn.random().random_range(0..self.tools.len() as u32) as usize];
                let tree = menu.arguments(tool).new_tree(&mut runner);
                let args = tree.map_err(|why| Stop::Crashed(why.to_string()))?.current();
                let (_, args) = drawn.insert((tool.name, args));
                if tool.check(args, &turn.names()).is_ok() {
                    break;
                }
            }
            drawn.map_or(Ok(()), |(tool, args)| turn.call(tool, args).map(drop))?;
        }
        Ok(())
    }
}
