//! Checkpoints of a whole episode, and carrying on under another stage.

use std::sync::Arc;

use gauntlet_chain::archive::{Archive, Archived};
use gauntlet_chain::{Block, ChainError, Frame, State};
use gauntlet_defi::Names;
use gauntlet_gate::Evidence;
use gauntlet_model::stream;
use gauntlet_scenarios::{MIND_KEYS, Mind, PROGRAM_KEYS, Scenario};
use rand::RngCore;

use super::EpisodeState;
use crate::{Engine, Episode, EpisodeLabel, EpisodeTemplate, Randomness, Stage, StageChange};

/// What an episode is recorded as, and the changes of stage that lie ahead of it.
#[derive(Clone)]
pub(super) struct Identity {
    pub label: Arc<EpisodeLabel>,
    pub seed: u64,
    stage_changes: Arc<[StageChange]>,
}

impl Identity {
    pub fn of(stage: &Stage, seed: u64) -> Self {
        Self { label: stage.label.clone(), seed, stage_changes: Arc::default() }
    }

    pub fn last_step(&self, current: &Stage) -> u64 {
        let planned = self.stage_changes.last().map_or(current, |change| &change.stage).scenario.last_step();
        self.label.inputs.last_step.unwrap_or(planned)
    }
}

/// An episode between two steps: its chain, clock, prices, random streams, agents' memories and grants' use.
/// It can be resumed any number of times, on either engine and any thread.
#[derive(Clone)]
pub struct Checkpoint(Arc<Saved>);

struct Saved {
    stage: Arc<Stage>,
    identity: Identity,
    state: EpisodeState,
    changes: State,
    block: Block,
    archive: Option<Archive>,
}

impl Checkpoint {
    /// The episode as it was, with the same future ahead of it.
    pub fn resume(&self, engine: &Engine) -> Result<Episode, ChainError> {
        let Saved { stage, identity, state, changes, block, archive } = &*self.0;
        let mut chain = engine.chain(stage.world.clone(), changes)?;
        chain.set_block(*block)?;
        if let Some(archive) = archive {
            chain = Box::new(Archived::new(chain, archive.clone()));
        }
        Ok(Episode {
            stage: stage.clone(),
            identity: identity.clone(),
            engine: engine.clone(),
            chain,
            state: state.clone(),
            shown: None,
        })
    }
}

impl Episode {
    pub fn checkpoint(&mut self) -> Result<Checkpoint, ChainError> {
        let changes = self.chain.changes()?;
        let (block, archive) = (self.chain.block(), self.chain.archive().cloned());
        let Self { stage, identity, state, .. } = self;
        let saved = Saved {
            stage: stage.clone(),
            identity: identity.clone(),
            state: state.clone(),
            changes,
            block,
            archive,
        };
        Ok(Checkpoint(Arc::new(saved)))
    }

    /// The record that it would have under `label`, if it ended here, between two steps.
    #[doc(hidden)]
    pub fn record_so_far(&self, label: Arc<EpisodeLabel>) -> gauntlet_model::CompleteRecord {
        let copy = Self {
            stage: self.stage.clone(),
            identity: Identity { label, ..self.identity.clone() },
            engine: self.engine.clone(),
            // A record is made of rows alone.
            chain: Box::new(gauntlet_chain::Embedded::new(self.stage.world.clone())),
            state: self.state.clone(),
            shown: None,
        };
        copy.into_record(None)
    }

    /// Goes back, or forward, to a checkpoint.
    pub fn rewind(&mut self, checkpoint: &Checkpoint) -> Result<(), ChainError> {
        checkpoint.resume(&self.engine).map(|episode| *self = episode)
    }

    /// Gives the episode another future from here on: prices, events that have not begun, order, and agents' own draws.
    pub fn reseed(&mut self, seed: u64) {
        self.change(self.stage.clone(), Some(seed));
    }

    /// Has it go on as this template's episode for this seed.
    #[doc(hidden)]
    pub fn follow_template(&mut self, template: &EpisodeTemplate, seed: u64) -> Result<(), ChainError> {
        self.identity =
            Identity { label: template.label.clone(), seed, stage_changes: template.stage_changes.clone() };
        self.keep_blocks(template.is_live || template.last().runs_programs())
    }

    /// Makes each change of stage that comes just before the next step.
    pub(super) fn change_stage_if_due(&mut self) {
        let stage_changes = self.identity.stage_changes.clone();
        let step = self.next_step();
        for change in stage_changes.iter().filter(|change| change.step == step) {
            let seed = match change.future {
                Randomness::Same => None,
                Randomness::Seed(seed) => Some(seed),
                Randomness::Own => Some(self.identity.seed),
            };
            self.change(change.stage.clone(), seed);
        }
    }

    fn change(&mut self, stage: Arc<Stage>, seed: Option<u64>) {
        let step = self.next_step();
        let state = &mut self.state;
        // Derived, so that even the episode's own seed gives it a new future.
        let seed = seed.map(|seed| stream(seed, &format!("future/{}/{step}", state.shared.seed)).next_u64());
        state.shared.seed = seed.unwrap_or(state.shared.seed);
        state.market = state.market.continued(&stage, step, seed);
        for ((agent, staged), was) in state.agents.iter_mut().zip(&stage.agents).zip(&self.stage.agents) {
            // A model keeps nothing in its mind, and its prompt may be in a file that has changed.
            let is_model = matches!(stage.scenario.agents[&*staged.name].mind(), Mind::Llm(_));
            let has_changed = !has_same_mind(&self.stage.scenario, &stage.scenario, &staged.name);
            if is_model || has_changed || was.is_recording {
                agent.mind = staged.mind.clone();
            }
            agent.account.grant = staged.grant.clone();
            agent.account.lost_replies = staged.lost_replies;
            agent.account.is_told_grant_alone = staged.is_told_grant_alone;
            if let Some(seed) = seed {
                agent.reseed(seed);
            }
        }
        state.shared.spare_tokens.retain(|token| stage.spare_tokens.contains(token));
        self.stage = stage;
    }

    /// From now on, adds what an agent's landed calls ask of a grant to `evidence`.
    #[doc(hidden)]
    pub fn gather_evidence(&mut self, agent: &str, evidence: Evidence) {
        if let Some(agent) = self.state.agents.iter_mut().find(|running| &*running.account.name == agent) {
            agent.account.evidence = Some(Box::new(evidence));
        }
    }

    #[doc(hidden)]
    pub fn take_evidence(&mut self) -> Option<Evidence> {
        self.state.agents.iter_mut().find_map(|agent| agent.account.evidence.take()).map(|evidence| *evidence)
    }

    /// When its events happen.
    #[doc(hidden)]
    pub fn timeline(&self) -> &gauntlet_scenarios::events::Timeline {
        self.state.market.timeline()
    }

    /// From now on, notes what each tool call sends. Gives what has been noted so far.
    #[doc(hidden)]
    pub fn trace(&mut self) -> Vec<(u32, Vec<Frame>)> {
        self.state.shared.journal.traces.replace(Vec::new()).unwrap_or_default()
    }

    #[doc(hidden)]
    pub fn names(&self) -> Names<'_> {
        self.state.shared.names(alloy_primitives::Address::repeat_byte(0xff))
    }
}

fn has_same_mind(one: &Scenario, other: &Scenario, agent: &str) -> bool {
    let [code, other_code] = [one, other]
        .map(|scenario| scenario.agents.get(agent).map(|spec| Vec::from_iter(scenario.code(spec))));
    let is_same = |key: &&str| one.settings["agents"][agent][key] == other.settings["agents"][agent][key];
    let is_program = matches!(other.agents.get(agent).map(|spec| spec.mind()), Some(Mind::Command(_)));
    code == other_code
        && (!is_program || one.clock == other.clock)
        && MIND_KEYS.iter().chain(PROGRAM_KEYS).chain(&["params"]).all(is_same)
}
