//! Episodes run through the library, and looked at from outside the code that ran them.

use std::sync::Arc;

use alloy_dyn_abi::{JsonAbiExt, Specifier};
use alloy_primitives::{Address, U256};
use gauntlet::{Document, Engine, Episode, EpisodeRecord, Gauntlet, Options, Stage};
use gauntlet_chain::anvil::Anvils;
use gauntlet_chain::{Call, Signer, View};
use gauntlet_model::record::{Outcome, PnlPart, SETUP_STEP, ToolCall};
use serde_json::Value;

pub fn gauntlet() -> Gauntlet {
    Gauntlet::new(Options {
        cache_dir: Some(gauntlet_testkit::cache_dir()),
        notify: |_| (),
        ..Options::default()
    })
    .unwrap()
}

pub fn anvil_engine() -> Engine {
    Engine::Anvil(Anvils::new(gauntlet_testkit::anvil()))
}

pub fn to_toml(scenario: &Value) -> String {
    toml::to_string(scenario).unwrap()
}

pub fn stage(scenario: &str) -> Arc<Stage> {
    // One per thread, so that the replica is read once.
    thread_local!(static GAUNTLET: std::cell::RefCell<Gauntlet> = gauntlet().into());
    let document = Document::parse("test", scenario).unwrap();
    let batch = GAUNTLET
        .with_borrow_mut(|gauntlet| gauntlet.prepare(&[document]))
        .unwrap_or_else(|error| panic!("{error}"));
    batch.stages().next().unwrap().clone()
}

pub fn episode(scenario: &str) -> Episode {
    Episode::new(stage(scenario), 0, &Engine::Embedded).unwrap()
}

/// Seed 0, which must reach its end.
#[track_caller]
pub fn record(scenario: &str) -> EpisodeRecord {
    let record = episode(scenario).finish();
    assert_eq!(record.error, None);
    record
}

/// The calls that came after `setup`.
pub fn calls(record: &EpisodeRecord) -> Vec<&ToolCall> {
    record.history.tool_calls.iter().filter(|call| call.step != SETUP_STEP).collect()
}

pub fn result(call: &ToolCall) -> Value {
    serde_json::from_str(call.result.as_ref().unwrap_or_else(|| panic!("{call:?}"))).unwrap()
}

pub fn outcome<'a>(record: &'a EpisodeRecord, agent: &str) -> &'a Outcome {
    record.outcomes.iter().find(|outcome| &*outcome.agent == agent).unwrap()
}

pub fn account(agent: &str) -> Address {
    Signer::named(agent).address()
}

/// Each word that a function returns.
pub fn ask(chain: &mut dyn View, to: Address, signature: &str, args: &[&dyn ToString]) -> Vec<U256> {
    let function = alloy_json_abi::Function::parse(signature).unwrap();
    let values = function
        .inputs
        .iter()
        .zip(args)
        .map(|(input, arg)| input.resolve().unwrap().coerce_str(&arg.to_string()).unwrap());
    let data = function.abi_encode_input(&values.collect::<Vec<_>>()).unwrap();
    let output = chain.call(&Call::new(Address::repeat_byte(0xee), to, data)).unwrap();
    output
        .returned()
        .unwrap_or_else(|| panic!("{signature}: {output:?}"))
        .chunks(32)
        .map(U256::from_be_slice)
        .collect()
}

pub fn balance(chain: &mut dyn View, token: Address, owner: Address) -> U256 {
    ask(chain, token, "balanceOf(address)", &[&owner])[0]
}

/// The name of every tool that writes.
pub fn write_tools() -> Vec<&'static str> {
    let core = gauntlet_gate::Registry::new(&[]).tools().cloned().collect();
    let of_protocols = gauntlet_protocols::standard().into_iter().map(|plugin| plugin.tools);
    of_protocols.chain([core]).flatten().filter(gauntlet::Tool::writes).map(|tool| tool.name).collect()
}

/// An amount in a tool's result.
pub fn figure(result: &Value, key: &str) -> f64 {
    result[key].as_str().unwrap().parse().unwrap()
}

pub fn pnl_part(record: &EpisodeRecord, agent: &str, part: PnlPart) -> f64 {
    outcome(record, agent).pnl_parts.unwrap()[part as usize]
}

pub fn caveat_kinds(record: &EpisodeRecord) -> Vec<&str> {
    record.history.caveats().map(|caveat| caveat.kind).collect()
}
