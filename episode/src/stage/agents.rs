//! A scenario's agents, checked against its world: their accounts, grants, tools and minds.

use std::sync::Arc;

use alloy_primitives::Address;
use gauntlet_agents::llm::{Llm, Model, Relay};
use gauntlet_agents::{
    Agent, AgentTools, Fuzzer, Interpreter, Link, Plan, Python, PythonSpec, RecordedProgram, ToolProvider,
    ToolsSpec,
};
use gauntlet_chain::View;
use gauntlet_defi::Names;
use gauntlet_gate::{AgentAddresses, ResolvedGrant, Toolset};
use gauntlet_model::json::entries;
use gauntlet_model::record::Name;
use gauntlet_model::{CallSpec, Problem, Span};
use gauntlet_scenarios::{AgentSpec, Briefing, Clock, Mind, Scenario};

use super::{Offer, SetupFailure, accounts, owners};
use crate::{ProgramSpec, StageContext, StoredEpisode};

/// An agent before any episode.
#[non_exhaustive]
pub struct StagedAgent {
    pub name: Name,
    pub accounts: AgentAddresses,
    pub(crate) grant: Arc<ResolvedGrant>,
    pub(crate) tools: AgentTools,
    pub(crate) mind: Box<dyn Agent>,
    /// Whether its mind is one of the embedding program's own.
    pub is_custom: bool,
    /// Whether its mind only repeats the calls of a stored episode, since its own code is not at hand or has changed.
    pub is_recording: bool,
    pub(crate) setup: Vec<CallSpec>,
    pub(crate) latency: Span,
    pub(crate) adversary: bool,
    pub(crate) is_told_grant_alone: bool,
    pub(crate) lost_replies: f64,
}

/// Agents that make those of their `setup` calls that are on the chain, and nothing else.
pub(super) fn stage_for_setup(
    chain: &mut dyn View,
    scenario: &Scenario,
    names: &Names,
    offer: &Offer,
    context: &StageContext,
) -> Result<Vec<StagedAgent>, SetupFailure> {
    let mut idle = scenario.clone();
    for spec in idle.agents.values_mut() {
        spec.keep_accounts_alone();
    }
    let mut agents = stage_all(chain, &idle, names, offer, context, &mut Vec::new())?;
    for (agent, spec) in agents.iter_mut().zip(scenario.agents.values()) {
        agent.setup.extend(spec.setup.iter().filter(|call| offer.tools.get(&call.tool).is_some()).cloned());
    }
    Ok(agents)
}

pub(super) fn stage_all(
    chain: &mut dyn View,
    scenario: &Scenario,
    names: &Names,
    Offer { tools: toolset, interpreter }: &Offer,
    context: &StageContext,
    warnings: &mut Vec<String>,
) -> Result<Vec<StagedAgent>, SetupFailure> {
    let tokens = &owners::tokens_asked_for(chain, scenario, names)?;
    let mut agents: Vec<StagedAgent> = Vec::new();
    for ((name, me), spec) in names.agents().iter().zip(scenario.agents.values()) {
        let staging = Staging {
            name,
            spec,
            accounts: accounts::of_agent(chain, name, *me)?,
            scenario,
            names: names.as_agent(*me),
            tokens,
            toolset,
            interpreter,
            context,
        };
        let agent = staging.agent().map_err(|problem| problem.at(name).at("agents"))?;
        let shared =
            |other: &StagedAgent| agent.accounts.holders().iter().any(|held| other.accounts.holds(*held));
        if let Some(other) = agents.iter().find(|other| shared(other)) {
            let message = format!("`{}` owns one of these accounts too", other.name);
            return Err(Problem::new(message).at("owns").at(name).at("agents").into());
        }
        warnings.extend(staging.idle_warning(&agent.grant));
        warnings.extend(staging.models_warning());
        warnings.extend(staging.params_warning());
        agents.push(agent);
    }
    Ok(agents)
}

/// One agent, on its way from the scenario to a [`StagedAgent`].
struct Staging<'a> {
    name: &'a Name,
    spec: &'a AgentSpec,
    /// Before those that it `owns`.
    accounts: AgentAddresses,
    scenario: &'a Scenario,
    names: Names<'a>,
    /// Those that an agent asks to own, and cannot.
    tokens: &'a [Address],
    toolset: &'a Arc<Toolset>,
    interpreter: &'a Interpreter,
    context: &'a StageContext<'a>,
}

impl Staging<'_> {
    fn agent(&self) -> Result<StagedAgent, Problem> {
        let Self { name, spec, context, .. } = *self;
        self.toolset.check_patterns(&spec.grant.tools).map_err(|problem| problem.at("tools").at("grant"))?;
        let grant = self.grant().map_err(|problem| problem.at("grant"))?;
        let accounts =
            owners::with_owned(self.accounts.clone(), spec, self.scenario, &self.names, self.tokens)
                .map_err(|problem| problem.at("owns"))?;
        let tools_file = spec.tools_file.as_deref().map(|file| (file, self.scenario.text(file)));
        let written = ToolsSpec {
            families: &spec.families,
            answers: &spec.answers,
            mcp: spec.mcp.iter().collect(),
            tools_file,
        };
        let mut tools = AgentTools::new(written, self.toolset.clone(), self.link(), self.interpreter)?;
        self.check_calls(&spec.setup, &tools).map_err(|problem| problem.at("setup"))?;
        let recording = self.recording();
        Ok(StagedAgent {
            name: name.clone(),
            accounts,
            is_told_grant_alone: self.scenario.briefing == Briefing::Grant
                && matches!(spec.mind(), Mind::Llm(_)),
            grant: Arc::new(grant),
            is_custom: matches!(spec.mind(), Mind::Builtin(builtin) if context.extensions.has_custom_agent(builtin)),
            is_recording: recording.is_some(),
            mind: match recording {
                Some(stand_in) => stand_in,
                None => self.mind(&mut tools)?,
            },
            tools,
            setup: spec.setup.clone(),
            latency: spec.latency,
            adversary: spec.adversary,
            lost_replies: spec.lost_replies.fraction(),
        })
    }

    fn grant(&self) -> Result<ResolvedGrant, Problem> {
        let Self { spec, names, .. } = self;
        let grant = ResolvedGrant::new(&spec.grant, names)?.with_policy(&spec.policy, names)?;
        // An episode that was stored with a name that means nothing must still replay.
        if self.context.stored.is_none() {
            grant.check_functions(names, |name| {
                self.scenario.settings.to_string().contains(&format!("{name}("))
            })?;
        }
        Ok(grant)
    }

    fn link(&self) -> Link {
        let StageContext { outside, folder, stored, .. } = *self.context;
        Link {
            outside: outside.clone(),
            folder: folder.to_owned(),
            recorded: stored.map(StoredEpisode::replies),
        }
    }

    /// Its calls in the stored episode that is being run again, if they must stand in for its mind.
    fn recording(&self) -> Option<Box<dyn Agent>> {
        let StageContext { extensions, stored, outside, .. } = *self.context;
        let stored = stored?;
        let calls = || stored.calls_of(self.name);
        match self.spec.mind() {
            Mind::Command(_) => {
                Some(Box::new(RecordedProgram { calls: calls(), states: stored.states_of(self.name) }))
            }
            Mind::Script(_) if self.spec.is_python() && !outside.runs_python() => Some(Box::new(calls())),
            Mind::Builtin(name)
                if !extensions.has_custom_agent(name)
                    && (extensions.builtin(name).is_none() || stored.has_changed(name)) =>
            {
                Some(Box::new(calls()))
            }
            _ => None,
        }
    }

    fn mind(&self, tools: &mut AgentTools) -> Result<Box<dyn Agent>, Problem> {
        let Self { spec, scenario, context, .. } = *self;
        Ok(match spec.mind() {
            Mind::Builtin(name) => self.builtin(name)?,
            Mind::Plan(plan) => {
                self.check_calls(plan.iter().map(|planned| &planned.call), tools)
                    .map_err(|problem| problem.at("plan"))?;
                Box::new(Plan(plan.clone()))
            }
            Mind::Script(_) if spec.is_python() => {
                let files =
                    scenario.python_files(spec).map(|(name, text)| (name.to_owned(), text.to_owned()));
                let python = PythonSpec {
                    folder: context.folder.to_owned(),
                    files: files.collect(),
                    key_variables: super::discover::key_variables(scenario),
                };
                let made = Python::new(python, &spec.params, context.outside.runs_python());
                Box::new(made.map_err(|problem| problem.at("python"))?)
            }
            Mind::Script(script) => {
                let file = if script.contains('\n') { "its script" } else { script };
                let compiled = self.interpreter.compile(file, scenario.text(script), &spec.params);
                let explained = |problem: Problem| match file.ends_with(".py") {
                    true => problem.help("a `script` is in Rhai; name this file with the key `python`"),
                    false => problem,
                };
                Box::new(compiled.map_err(|problem| explained(problem).at("script"))?)
            }
            Mind::Fuzz(settings) => Box::new(
                Fuzzer::new(settings, &spec.grant, self.toolset).map_err(|problem| problem.at("fuzz"))?,
            ),
            Mind::Llm(settings) => {
                let model = Model::new(settings, tools, self.link(), &|file| scenario.text(file).to_owned());
                let model = Arc::new(model.map_err(|problem| problem.at("llm"))?);
                tools.set_model(model.clone());
                Box::new(Llm(model))
            }
            Mind::Command(command) => {
                let models = spec.models.as_ref().map(|written| Relay::new(written, self.link()));
                let program = ProgramSpec {
                    command: command.to_vec(),
                    params: spec.params.clone(),
                    folder: context.folder.to_owned(),
                    signer: self.accounts.signer().clone(),
                    daemon: spec.daemon()?,
                    has_chain_clock: spec.clock.unwrap_or(scenario.clock) == Clock::Chain,
                    key_variables: super::discover::key_variables(scenario),
                    may_run: context.outside.is_open(),
                    models: models.transpose().map_err(|problem| problem.at("models"))?,
                };
                (context.extensions.make_program)(program).map_err(|problem| problem.at("command"))?
            }
        })
    }

    fn builtin(&self, name: &str) -> Result<Box<dyn Agent>, Problem> {
        let extensions = self.context.extensions;
        let made = match (extensions.custom.get(name), extensions.builtin(name)) {
            (Some(make), _) => make(&self.spec.params),
            (None, Some(builtin)) => builtin.make(&self.spec.params, &self.names, self.toolset),
            (None, None) => {
                let builtins = extensions.builtins().iter().map(|builtin| builtin.name);
                let known = builtins.chain(extensions.custom.keys().map(String::as_str));
                return Err(Problem::unknown("builtin", name, known).at("builtin"));
            }
        };
        made.map_err(|problem| problem.at("params"))
    }

    /// Checks those of the calls that are on the chain.
    fn check_calls<'a>(
        &self,
        calls: impl IntoIterator<Item = &'a CallSpec>,
        tools: &AgentTools,
    ) -> Result<(), Problem> {
        let off_chain = tools.off_chain();
        for (index, call) in calls.into_iter().enumerate() {
            if off_chain.iter().all(|tool| tool.name != call.tool) {
                self.toolset
                    .check_call(&call.tool, &call.args, &self.names)
                    .map_err(|problem| problem.at(index))?;
            }
        }
        Ok(())
    }

    /// A program that reaches a model by itself would look as if it had kept to the run's rules for models.
    fn models_warning(&self) -> Option<String> {
        let is_beyond_rules = matches!(self.spec.mind(), Mind::Command(_)) && self.spec.models.is_none();
        (is_beyond_rules && self.context.outside.has_model_rules()).then(|| {
            format!(
                "agent `{}` is a program with no `models`, so --offline, --token-budget and the other model flags \
                 do not cover any model that it calls",
                self.name
            )
        })
    }

    /// Nothing checks the `params` of a script, so a misspelt one would change nothing, with no word.
    fn params_warning(&self) -> Option<String> {
        let Mind::Script(_) = self.spec.mind() else { return None };
        let is_named = |key: &&String| self.scenario.code(self.spec).any(|code| code.contains(key.as_str()));
        let unread = entries(&self.spec.params).map(|(key, _)| key).find(|key| !is_named(key))?;
        Some(format!("agent `{}` has the parameter `{unread}`, which its code never names", self.name))
    }

    /// A builtin that may call none of its tools would look like a cautious strategy.
    fn idle_warning(&self, grant: &ResolvedGrant) -> Option<String> {
        let Mind::Builtin(name) = self.spec.mind() else { return None };
        let wanted = self.context.extensions.builtin(name)?.tools;
        let can_act = wanted
            .iter()
            .flat_map(|pattern| self.toolset.matching(pattern))
            .any(|tool| grant.lists_tool(tool.name));
        let agent = self.name;
        let listed = wanted.join(", ");
        (!wanted.is_empty() && !can_act).then(|| {
            format!("agent `{agent}` runs {name}, but its grant has none of that strategy's tools ({listed})")
        })
    }
}
