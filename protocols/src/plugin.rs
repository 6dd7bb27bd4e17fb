//! All that one protocol hands over.

use std::sync::Arc;

use gauntlet_agents::builtins::{Builtin, Strategy};
use gauntlet_defi::Adapter;
use gauntlet_gate::{EventKind, ProtocolEvent, ReadTool, Tool, WriteTool};

use crate::replica::ReplicaPart;

/// A protocol's adapter, with its tools, events and builtins.
#[non_exhaustive]
pub struct Plugin {
    pub adapter: Arc<dyn Adapter>,
    pub tools: Vec<Tool>,
    pub events: Vec<EventKind>,
    pub builtins: Vec<Builtin>,
    pub(crate) replica: &'static [ReplicaPart],
}

impl Plugin {
    pub fn new(adapter: impl Adapter + 'static) -> Self {
        Self {
            adapter: Arc::new(adapter),
            tools: Vec::new(),
            events: Vec::new(),
            builtins: Vec::new(),
            replica: &[],
        }
    }

    /// A grant or a plan that names the tool brings the protocol into its scenario.
    #[must_use]
    pub fn with_write_tool<T: WriteTool>(mut self, name: &'static str) -> Self {
        self.tools.push(Tool::write::<T>(name));
        self
    }

    #[must_use]
    pub fn with_read_tool<T: ReadTool>(mut self, name: &'static str) -> Self {
        self.tools.push(Tool::read::<T>(name));
        self
    }

    /// Lets an event say `KEY = { ... }`.
    #[must_use]
    pub fn with_event<E: ProtocolEvent>(mut self, key: &'static str) -> Self {
        self.events.push(EventKind::new::<E>(key));
        self
    }

    /// Lets an agent say `builtin = "NAME"`.
    #[must_use]
    pub fn with_builtin<S: Strategy>(mut self, name: &'static str) -> Self {
        self.builtins.push(Builtin::new::<S>(name));
        self
    }

    pub(crate) fn with_replica(self, replica: &'static [ReplicaPart]) -> Self {
        Self { replica, ..self }
    }

    /// For a tool that release 1 did not have.
    pub(crate) fn with_later_tool<T: WriteTool>(mut self, name: &'static str) -> Self {
        self.tools.push(Tool::write::<T>(name).since(2));
        self
    }
}
