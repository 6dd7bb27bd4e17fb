//! Whether anything in a scenario may look at a pool unannounced, or ask it about its past. If so, none is deferred.

use gauntlet_scenarios::events::Effect;
use gauntlet_scenarios::{AgentSpec, Mind, Scenario};

use crate::Extensions;

/// The tools that can reach any contract. `preview` can hold the others.
const OPEN_TOOLS: [&str; 5] =
    ["read", "call", "preview", gauntlet_gate::RAW_TRANSACTION, gauntlet_gate::USER_OPERATION];
/// The functions by which a script can come to one of those.
const OPEN_FUNCTIONS: [&str; 5] = ["read", "call_contract", "preview", "tool", "Fn"];
const OPEN_METHODS: [&str; 5] = ["read", "call", "preview", "tool", "getattr"];

pub(super) fn may_defer_pools(scenario: &Scenario, extensions: &Extensions) -> bool {
    let has_unknown_code =
        !(scenario.contracts.is_empty() && scenario.tokens.is_empty() && scenario.protocols.is_empty());
    scenario.defers_pools()
        && !has_unknown_code
        && !scenario.events.iter().any(|event| matches!(event.effect, Effect::Call(_)))
        && !scenario.agents.values().any(|agent| may_watch(agent, scenario, extensions))
}

fn may_watch(agent: &AgentSpec, scenario: &Scenario, extensions: &Extensions) -> bool {
    let is_open = |tool: &str| OPEN_TOOLS.contains(&tool);
    let has_other_tools = !agent.families.is_empty() || !agent.mcp.is_empty() || agent.tools_file.is_some();
    has_other_tools
        || match agent.mind() {
            Mind::Builtin(name) => {
                extensions.has_custom_agent(name)
                    || extensions.builtin(name).is_none_or(|builtin| builtin.watches_pools)
            }
            Mind::Plan(plan) => plan.iter().any(|planned| is_open(&planned.call.tool)),
            Mind::Script(_) => {
                let open = if agent.is_python() { OPEN_METHODS } else { OPEN_FUNCTIONS };
                scenario.code(agent).any(|code| open.iter().any(|name| calls(code, name)))
            }
            Mind::Fuzz(_) | Mind::Llm(_) | Mind::Command(_) => true,
        }
}

/// By name or as text. It errs towards yes: the call may be in a comment.
fn calls(script: &str, function: &str) -> bool {
    script.match_indices(function).any(|(start, _)| {
        let is_whole_word =
            !script[..start].ends_with(|letter: char| letter.is_alphanumeric() || letter == '_');
        is_whole_word && script[start + function.len()..].trim_start().starts_with(['(', '!', '/', '"', '`'])
    })
}
