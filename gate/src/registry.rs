//! Every protocol that this program knows, with its tools and events. A scenario uses some of them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gauntlet_defi::{Adapter, Adapters};
use gauntlet_model::{Problem, tool_matches};
use parking_lot::Mutex;

use crate::feeds_alone::FeedsAlone;
use crate::{EventKind, RAW_TRANSACTION, Tool, Toolset, USER_OPERATION, tools};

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
    /// A sweep stages thousands of variants, and most use the same.
    selections: Mutex<BTreeMap<Selection, InUse>>,
}

/// What one scenario asks of a registry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Selection {
    pub protocols: BTreeSet<String>,
    pub toolset: u32,
    /// The tools of later toolsets that it names.
    pub named_tools: BTreeSet<&'static str>,
    /// Whether it is that of an episode that release 1 stored.
    pub is_of_first_release: bool,
}

/// What a table under a scenario's `[protocols]` or `[exchanges]` comes to.
pub struct DeclaredProtocol {
    pub adapter: Arc<dyn Adapter>,
    pub tools: Vec<Tool>,
    /// Exchanges share their tools, so those stay where it takes another's place.
    pub is_exchange: bool,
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
            self.tools().map(|tool| tool.name).chain([RAW_TRANSACTION, USER_OPERATION]).collect();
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

    /// The protocols whose names `is_used` picks, with the newest tools.
    pub fn select(&self, is_used: impl Fn(&str) -> bool) -> InUse {
        let protocols = self.adapters().map(Adapter::name).filter(|name| is_used(name)).map(str::to_owned);
        self.in_use(&Selection {
            protocols: protocols.collect(),
            toolset: Toolset::NEWEST,
            named_tools: BTreeSet::new(),
            is_of_first_release: false,
        })
    }

    pub fn in_use(&self, selection: &Selection) -> InUse {
        let mut selections = self.selections.lock();
        selections.entry(selection.clone()).or_insert_with(|| self.assemble(selection, &[])).clone()
    }

    /// As `in_use`, with what one scenario declares. Each takes the place of any protocol that has its name, or whose main
    /// contract it has, so that no position is counted twice.
    pub fn in_use_with(
        &self,
        selection: &Selection,
        declared: &[DeclaredProtocol],
    ) -> Result<InUse, Problem> {
        let in_use = self.assemble(selection, declared);
        let mut names = BTreeSet::from([RAW_TRANSACTION, USER_OPERATION]);
        match in_use.tools.all().iter().find(|tool| !names.insert(tool.name)) {
            Some(tool) => Err(Problem::new(format!("there is already a tool named `{}`", tool.name))),
            None => Ok(in_use),
        }
    }

    fn assemble(&self, selection: &Selection, declared: &[DeclaredProtocol]) -> InUse {
        let is_picked = |adapter: &dyn Adapter| selection.protocols.contains(adapter.name());
        let picked = self.adapters().filter(|adapter| is_picked(*adapter));
        let all_picked = picked.chain(declared.iter().map(|declared| &*declared.adapter));
        let version = all_picked.map(Adapter::toolset).fold(selection.toolset, u32::max);

        let mut in_use = Vec::new();
        let mut unused = Vec::new();
        let mut offered = self.core_tools.clone();
        let mut withheld = Vec::new();
        for Entry { adapter, tools, .. } in &self.entries {
            let protocol = adapter.name();
            let heir = declared.iter().find(|declared| declared.replaces(&**adapter));
            if is_picked(&**adapter) && heir.is_none() { &mut in_use } else { &mut unused }
                .push(adapter.clone());
            if is_picked(&**adapter) && heir.is_some_and(|heir| !heir.is_exchange) {
                in_use.push(Arc::new(FeedsAlone(adapter.clone())));
            }
            for tool in tools {
                let name = tool.name;
                let why_not = if let Some(heir) = heir.filter(|heir| !heir.is_exchange) {
                    let heir = heir.adapter.name();
                    Problem::new(format!(
                        "`{name}` is a tool of {protocol}, whose place [protocols.{heir}] takes"
                    ))
                } else if !is_picked(&**adapter) {
                    Problem::new(format!(
                        "`{name}` is a tool of {protocol}, which this scenario does not use"
                    ))
                    .help(format!("run the scenario with uses = [\"{protocol}\"]"))
                } else if tool.since > version && !selection.named_tools.contains(name) {
                    Problem::new(format!("`{name}` is newer than this scenario's toolset"))
                        .help(format!("name it in a grant's `tools`, or set toolset = {}", tool.since))
                } else {
                    let first_schema = tool.first_schema.as_ref().filter(|_| version == 1);
                    let schema = first_schema.unwrap_or(&tool.schema).clone();
                    let tool =
                        if selection.is_of_first_release { tool.as_first_released() } else { tool.clone() };
                    offered.push(Tool { schema, ..tool });
                    continue;
                };
                withheld.push((name, why_not));
            }
        }
        offered.sort_by_key(|tool| {
            self.tool_order.iter().position(|name| *name == tool.name).unwrap_or(usize::MAX)
        });
        for DeclaredProtocol { adapter, tools, .. } in declared {
            in_use.push(adapter.clone());
            offered.extend_from_slice(tools);
        }
        let tools = Arc::new(Toolset::new(offered, withheld, version, selection.is_of_first_release));
        InUse { adapters: Arc::new(Adapters::new(in_use, unused).with_attached(tools.clone())), tools }
    }

    /// The tools that an earlier toolset lacks.
    pub fn later_tools(&self, toolset: u32) -> impl Iterator<Item = &'static str> {
        self.tools().filter(move |tool| tool.since > toolset).map(|tool| tool.name)
    }
}

impl DeclaredProtocol {
    fn replaces(&self, other: &dyn Adapter) -> bool {
        let has = |address| self.adapter.contracts().iter().any(|(_, own)| *own == address);
        // A lender may read another's oracle, so there only the main contract counts.
        let mut theirs = other.contracts().iter().take(if self.is_exchange { usize::MAX } else { 1 });
        self.adapter.name() == other.name() || theirs.any(|(_, contract)| has(*contract))
    }
}
