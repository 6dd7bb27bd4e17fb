//! The names that a scenario gives to protocols, and to their tools and contracts.

use std::collections::BTreeSet;

use gauntlet_model::Problem;
use parking_lot::Mutex;

/// Tools and contracts have names that last as long as the program. Each is kept once, however many variants have it.
pub(crate) fn interned(name: &str) -> &'static str {
    static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
    let mut names = NAMES.lock();
    names.get(name).copied().unwrap_or_else(|| {
        let name: &str = Box::leak(name.into());
        names.insert(name);
        name
    })
}

/// It becomes part of the names of pools and tools.
pub(crate) fn check_protocol_name(name: &str) -> Result<(), Problem> {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.len() <= 30
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    let help = "it starts with a letter, and has up to 30 letters, digits, `-` and `_`";
    is_plain.then_some(()).ok_or_else(|| Problem::new(format!("`{name}` cannot be a name here")).help(help))
}
