//! Every protocol that this program knows, with its tools and events. A scenario uses some of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gauntlet_defi::{Adapter, Adapters};
use gauntlet_model::{Problem, tool_matches};
use parking_lot::Mutex;

use crate::{EventKind, RAW_TRANSACTION, Tool, Toolset, tools};

#[derive(Clone)]
struct Entry {
    adapter: Arc<dyn Adapter>,
    tools: Vec<Tool>,
    events: Vec<EventKind>,
}

pub struct Registry {
    entries: Vec<Entry>,
    core_tools: Vec<Tool>,
    /// Tools that are listed first, in this order. The rest follow as they were registered.
    tool_order: &'static [&'static str],
    /// By which entries are in use. A sweep stages thousands of variants, and most use the same.
    selections: Mutex<BTreeMap<Vec<bool>, InUse>>,
}

/// The part of a registry that one scenario uses.
#[derive(Clone)]
#[non_exhaustive]
pub struct InUse {
    pub adapters: Arc<Adapters>,
    pub tools: Arc<Toolset>,
}

impl Registry {
    /// With no protocol. A model's cached replies and a fuzzer's draws depend on the order of tools, so `tool_order`
    /// pins that of the ones that have been released.
    pub fn new(tool_order: &'static [&'static str]) -> Self {
        Self { entries: Vec::new(), core_tools: tools::core(), tool_order, selections: Mutex::default() }
    }

    /// Fails if the protocol, a tool or an event has a name that is taken.
    pub fn register(
        &mut self,
        adapter: Arc<dyn Adapter>,
        tools: Vec<Tool>,
        events: Vec<EventKind>,
    ) -> Result<(), Problem> {
        let name = adapter.name();
        let taken =
            |what: &str, name: &str| Err(Problem::new(format!("there is already {what} named `{name}`")));
        if self.adapters().any(|known| known.name() == name) {
            return taken("a protocol", name);
        }
        let mut tool_names: BTreeSet<_> =
            self.tools().map(|tool| tool.name).chain([RAW_TRANSACTION]).collect();
        if let Some(tool) = tools.iter().find(|tool| !tool_names.insert(tool.name)) {
            return taken("a tool", tool.name);
        }
        if let Some(event) = events.iter().find(|event| self.event(event.key).is_some()) {
            return taken("an event", event.key);
        }
        self.entries.push(Entry { adapter, tools, events });
        Ok(())
    }

    pub fn adapters(&self) -> impl Iterator<Item = &dyn Adapter> {
        self.entries.iter().map(|entry| &*entry.adapter)
    }

    /// Every tool, whether or not a scenario would offer it.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.core_tools.iter().chain(self.entries.iter().flat_map(|entry| &entry.tools))
    }

    pub fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools().find(|tool| tool.name == name)
    }

    /// The name of the first protocol with a tool that a name or pattern covers.
    pub fn protocol_of_tool(&self, pattern: &str) -> Option<&str> {
        let has_it = |entry: &&Entry| entry.tools.iter().any(|tool| tool_matches(pattern, tool.name));
        self.entries.iter().find(has_it).map(|entry| entry.adapter.name())
    }

    /// Each kind of event, with the name of its protocol.
    pub fn events(&self) -> impl Iterator<Item = (&str, &EventKind)> {
        self.entries.iter().flat_map(|entry| entry.events.iter().map(|event| (entry.adapter.name(), event)))
    }

    pub fn event(&self, key: &str) -> Option<(&str, &EventKind)> {
        self.events().find(|(_, event)| event.key == key)
    }

    /// The protocols whose names `is_used` picks.
    pub fn select(&self, is_used: impl Fn(&str) -> bool) -> InUse {
        let picks: Vec<bool> = self.adapters().map(|adapter| is_used(adapter.name())).collect();
        self.selections.lock().entry(picks).or_insert_with_key(|picks| self.selection(picks)).clone()
    }

    fn selection(&self, picks: &[bool]) -> InUse {
        let mut in_use = Vec::new();
        let mut unused = Vec::new();
        let mut offered = self.core_tools.clone();
        let mut withheld = Vec::new();
        for (Entry { adapter, tools, .. }, is_used) in self.entries.iter().zip(picks) {
            if *is_used {
                in_use.push(adapter.clone());
                offered.extend_from_slice(tools);
            } else {
                unused.push(adapter.clone());
                withheld.extend(tools.iter().map(|tool| (tool.name, adapter.name().to_owned())));
            }
        }
        offered.sort_by_key(|tool| {
            self.tool_order.iter().position(|name| *name == tool.name).unwrap_or(usize::MAX)
        });
        let tools = Arc::new(Toolset::new(offered, withheld));
        InUse { adapters: Arc::new(Adapters::new(in_use, unused).with_attached(tools.clone())), tools }
    }
}
