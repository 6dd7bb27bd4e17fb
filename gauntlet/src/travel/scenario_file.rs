//! One episode as a scenario of its own.

use gauntlet_chain::{Head, WorldKind};
use gauntlet_model::json::entries;
use gauntlet_model::text::is_unsafe_to_show;
use gauntlet_scenarios::events::{Effect, Timeline};
use gauntlet_scenarios::to_toml;
use serde_json::{Value, json};

/// The events that are `wanted`, each at the time that it had.
pub fn pinned_events(timeline: &Timeline, wanted: impl Fn(&Effect) -> bool) -> Value {
    let events = timeline.events().iter().enumerate().filter(|(_, event)| wanted(&event.effect));
    events
        .map(|(index, event)| json!({ "at": timeline.time(index).to_string(), event.key(): event.written.1 }))
        .collect()
}

/// The text of a file that runs stored settings on one seed, under a comment.
pub fn text(name: &str, comment: &str, stored: &Value, seed: u64, world: &Head) -> String {
    let mut settings = json!({ "name": name, "seeds": format!("{seed}..{}", seed + 1) });
    let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty) || *value == json!({});
    // An empty `[borrowers]` is a whole crowd.
    let kept = entries(stored).filter(|(key, value)| {
        !["name", "description"].contains(&key.as_str()) && (*key == "borrowers" || !is_empty(value))
    });
    for (key, value) in kept {
        settings[key] = value.clone();
    }
    let mut heading = format!("# {}\n", comment.replace(|c| c == '\n' || is_unsafe_to_show(c), " "));
    match world.kind {
        WorldKind::Replica => {}
        WorldKind::State => settings["world"] = json!({ "state": world.origin }),
        WorldKind::Fork => {
            settings["world"] = json!({ "block": world.block.number });
            heading += "# It runs on a fork, so give --fork-url or GAUNTLET_FORK_URL, or --offline.\n";
        }
    }
    heading + to_toml(&settings).as_str()
}
