//! Where protocols meet the core: each [`Plugin`] is taken apart into the registry and the list of builtins.

use gauntlet_episode::{Declarers, Extensions};
use gauntlet_gate::Registry;
use gauntlet_model::Problem;
use gauntlet_node::Program;
use gauntlet_protocols::{Plugin, RELEASED_TOOL_ORDER, declared, exchange};
use gauntlet_scenarios::events::Effect;

/// With every protocol that comes with Gauntlet.
pub(crate) fn standard() -> Result<Extensions, Problem> {
    let registry = Registry::new(RELEASED_TOOL_ORDER);
    let declarers = Declarers { exchange: exchange::declare, protocol: declared::declare };
    let mut extensions = Extensions::new(registry, |spec| Ok(Box::new(Program::new(spec)?)), declarers);
    for plugin in gauntlet_protocols::standard() {
        add(&mut extensions, plugin)?;
    }
    Ok(extensions)
}

/// Fails if the protocol, or a tool, event or builtin of it, has a name that is taken.
pub(crate) fn add(extensions: &mut Extensions, plugin: Plugin) -> Result<(), Problem> {
    if let Some(event) =
        plugin.events.iter().find(|event| event.key == "at" || Effect::KEYS.contains(&event.key))
    {
        return Err(Problem::new(format!("there is already an event named `{}`", event.key)));
    }
    extensions.registry_mut().register(plugin.adapter, plugin.tools, plugin.events)?;
    plugin.builtins.into_iter().try_for_each(|builtin| extensions.add_builtin(builtin))
}
