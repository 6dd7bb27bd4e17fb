//! Keeping the user's keys from a program, and out of what it prints.

use std::process::Command;

use gauntlet_model::redact_urls;

/// Anything shorter is a placeholder, as for a local server, and may be an ordinary word.
const SHORTEST_KEY: usize = 8;

/// Neither the user's real key nor their provider is for an agent.
pub fn withhold_from(command: &mut Command) {
    command.env_remove("PRIVATE_KEY").env_remove("GAUNTLET_FORK_URL");
}

/// What a program printed, less the paths of URLs and the keys that these environment variables hold.
pub fn redacted(output: &str, key_variables: &[String]) -> String {
    // A stack trace's `file://` paths hold no key.
    let output = redact_urls(&output.replace("file://", ""));
    let keys = key_variables.iter().filter_map(|name| std::env::var(name).ok());
    keys.filter(|key| key.trim().len() >= SHORTEST_KEY)
        .fold(output, |output, key| output.replace(key.trim(), "***"))
}
