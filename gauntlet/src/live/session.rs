//! A live session: one episode, held open in the middle of a step, whose time its owner moves.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use gauntlet_agents::{Stop, Turn};
use gauntlet_episode::{BranchPoint, EpisodeLabel, EpisodeTemplate, Inputs, Randomness, StageChange};
use gauntlet_model::json::items;
use gauntlet_model::{CompleteRecord, Span, format_time};
use gauntlet_node::rpc::{Failure, RpcError, param, refused};
use gauntlet_node::{Client, Node, Request, Server};
use serde_json::{Value, json};

use super::draft::Draft;
use super::registry::{Endpoint, Served};
use crate::batch::Entry;
use crate::{Batch, Checkpoint, Engine, Episode, Error, Gauntlet, Seeds};

/// How often requests that wait for something are looked at.
const WAKE_EVERY: Duration = Duration::from_millis(50);

/// What moves time, beside the owner.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    Owner,
    /// A step in so much real time.
    Tick(Duration),
    /// An agent's `end_turn`.
    Turns,
}

/// A record, and the template that it would be stored by.
type Finished = Arc<(CompleteRecord, EpisodeTemplate)>;

pub(crate) struct Session {
    gauntlet: Gauntlet,
    batch: Batch,
    template: EpisodeTemplate,
    episode: Episode,
    /// The episode as it was when a step last ended, of those that were saved.
    finished: Option<Finished>,
    /// By number, from 1.
    checkpoints: BTreeMap<u64, (Checkpoint, EpisodeTemplate, Option<Finished>)>,
    checkpoints_taken: u64,
    /// Each `end_turn` that waits for the next step.
    parked: Vec<Request>,
    /// One for each agent.
    nodes: Vec<Node>,
    rewinds: u64,
    engine: Engine,
    sender: mpsc::Sender<Request>,
    inbox: mpsc::Receiver<Request>,
    /// An endpoint for each agent, and then the owner's.
    server: Server,
}

/// The episode of its first seed, in the middle of its first step.
fn opened(template: &EpisodeTemplate, engine: &Engine) -> Result<Episode, Stop> {
    let mut episode = template.begin(template.seeds.0.start, engine)?;
    episode.run_until(0)?;
    episode.begin_step(&|| false)?;
    Ok(episode)
}

impl Session {
    /// Of the batch's first variant and seed.
    pub fn open(gauntlet: Gauntlet, batch: Batch, engine: &Engine) -> Result<Self, Error> {
        let template = batch.entries[0].template.served();
        let episode = opened(&template, engine).map_err(|stop| match stop {
            Stop::Setup(problem) => problem.into(),
            other => Error::CouldNotRun(other.to_string()),
        })?;
        let (sender, inbox) = mpsc::channel();
        let server = Server::open(template.first.addresses.len() + 1, &sender)?;
        Ok(Self {
            nodes: template.first.addresses.iter().map(|_| Node::default()).collect(),
            rewinds: 0,
            engine: engine.clone(),
            gauntlet,
            batch,
            template,
            episode,
            finished: None,
            checkpoints: BTreeMap::new(),
            checkpoints_taken: 0,
            parked: Vec::new(),
            sender,
            inbox,
            server,
        })
    }

    pub fn served(&self) -> Served {
        let agents = self.template.first.addresses.iter().zip(&self.server.urls);
        let agents: Vec<_> = agents
            .map(|((name, address), url)| Endpoint {
                name: name.to_string(),
                address: address.to_string(),
                rpc_url: url.clone(),
            })
            .collect();
        let admin_url = self.server.urls[agents.len()].clone();
        Served {
            session: alloy_primitives::hex::encode(&alloy_primitives::keccak256(&admin_url)[..4]),
            scenario: self.template.label.scenario.clone(),
            admin_url,
            agents,
        }
    }

    pub fn private_keys(&self) -> Vec<Option<String>> {
        self.template
            .first
            .agents
            .iter()
            .map(|agent| agent.accounts.signer().private_key().map(|key| key.to_string()))
            .collect()
    }

    /// A way in from this process: as the agent with this index, or else as the owner.
    pub fn client(&self, agent: Option<usize>) -> Client {
        Client::Near(self.sender.clone(), agent.unwrap_or(self.template.first.addresses.len()))
    }

    /// Answers until it is ended. Gives the episode, the batch to store it by, and the request that ended it, if one did.
    pub fn run(mut self, pace: Pace, draft: &mut Draft) -> (CompleteRecord, Batch, Option<Request>) {
        let mut last_tick = Instant::now();
        let owner = self.template.first.addresses.len();
        let (stop, ending) = loop {
            let until_tick = match pace {
                Pace::Tick(tick) => tick.saturating_sub(last_tick.elapsed()),
                _ => Duration::MAX,
            };
            let patience = if self.nodes.iter().any(Node::has_waiting) {
                until_tick.min(WAKE_EVERY)
            } else {
                until_tick
            };
            let done = match (!patience.is_zero()).then(|| self.inbox.recv_timeout(patience).ok()).flatten() {
                Some(request)
                    if request.endpoint == owner
                        && request.method.trim_start_matches("gauntlet_") == "end" =>
                {
                    break (None, Some(request));
                }
                Some(request) => self.handle(request, owner, pace, draft),
                None if !until_tick.is_zero() => Ok(()),
                None if self.steps_left() == 0 => break (None, None),
                None => self
                    .advance(draft.is_due(false).then_some(draft))
                    .inspect(|()| last_tick = Instant::now()),
            };
            if let Err(stop) = done.and_then(|()| self.wake_nodes()) {
                break (Some(stop), None);
            }
        };
        self.parked.drain(..).for_each(|request| request.resume(None));
        let relabelled = self.relabel(self.inputs_until(self.episode.next_step()));
        let stop = stop.or(relabelled.err()).or_else(|| self.episode.end_step().err());
        self.batch.entries[0].template = self.template;
        (self.episode.into_record(stop.as_ref()), self.batch, ending)
    }

    fn handle(&mut self, request: Request, owner: usize, pace: Pace, draft: &mut Draft) -> Result<(), Stop> {
        let answer = if request.endpoint == owner {
            self.administer(&request, draft)
        } else if request.ends_turn() {
            match pace {
                _ if self.steps_left() == 0 => request.resume(None),
                _ => self.parked.push(request),
            }
            return if pace == Pace::Turns && !self.parked.is_empty() {
                self.advance(draft.is_due(true).then_some(draft))
            } else {
                Ok(())
            };
        } else {
            return self.with_node(request.endpoint, |node, turn| node.handle(turn, request));
        };
        match answer {
            Ok(result) => request.answer(Ok(result)),
            Err(Failure::Told(error)) => request.answer(Err(error)),
            Err(Failure::Stopped(stop)) => {
                request
                    .answer(Err(RpcError::new(RpcError::REFUSED, format!("the session has ended: {stop}"))));
                return Err(stop);
            }
        }
        Ok(())
    }

    fn with_node(
        &mut self,
        agent: usize,
        act: impl FnOnce(&mut Node, &mut Turn) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let node = &mut self.nodes[agent];
        // A read that could not be run has changed nothing, so the session can go on. The turn itself keeps a failed write.
        self.episode.visit(agent, |turn| act(node, turn).or(Ok(())))
    }

    fn wake_nodes(&mut self) -> Result<(), Stop> {
        for agent in 0..self.nodes.len() {
            if self.nodes[agent].has_waiting() {
                self.with_node(agent, Node::wake)?;
            }
        }
        Ok(())
    }

    fn administer(
        &mut self,
        Request { method, params, .. }: &Request,
        draft: &mut Draft,
    ) -> Result<Value, Failure> {
        let mut result = json!({});
        match method.trim_start_matches("gauntlet_") {
            "status" => {}
            "advance" => {
                let steps = match &params[0] {
                    Value::String(_) => {
                        param::<Span>(params, 0)?.0.div_ceil(self.template.first.scenario().step.0)
                    }
                    _ => param::<Option<u64>>(params, 0)?.unwrap_or(1),
                };
                self.require_steps(steps)?;
                (1..=steps)
                    .try_for_each(|step| self.advance(draft.is_due(step == steps).then_some(&mut *draft)))?;
            }
            "warp" => {
                self.warp(params[0].as_u64().map_or_else(|| param(params, 0), |seconds| Ok(Span(seconds)))?)?;
                self.advance(draft.is_due(true).then_some(draft))?;
            }
            "checkpoint" => {
                let saved = (self.episode.checkpoint()?, self.template.clone(), self.finished.clone());
                self.checkpoints_taken += 1;
                self.checkpoints.insert(self.checkpoints_taken, saved);
                result["checkpoint"] = self.checkpoints_taken.into();
            }
            "rewind" => {
                let (checkpoint, template, finished) = &self.checkpoints[&self.checkpoint_number(params)?];
                self.episode.rewind(checkpoint)?;
                (self.template, self.finished) = (template.clone(), finished.clone());
                self.tell_of_rewind(draft)?;
            }
            "forget" => drop(self.checkpoints.remove(&self.checkpoint_number(params)?)),
            "restart" => {
                self.restart(param(params, 0)?)?;
                self.tell_of_rewind(draft)?;
            }
            _ => {
                return Err(RpcError::new(
                    RpcError::NO_METHOD,
                    "the admin endpoint has status, advance, warp, checkpoint, rewind, forget, restart and end",
                )
                .into());
            }
        }
        let block = self.episode.view().block();
        (result["step"], result["steps_left"]) = (self.episode.next_step().into(), self.steps_left().into());
        (result["block"], result["time"]) = (block.number.into(), format_time(block.time).into());
        result["seed"] = self.template.seeds.0.start.into();
        Ok(result)
    }

    /// The one that is named, or else the last.
    fn checkpoint_number(&self, params: &Value) -> Result<u64, Failure> {
        let number = param::<Option<u64>>(params, 0)?.or(self.checkpoints.keys().next_back().copied());
        number.filter(|number| self.checkpoints.contains_key(number)).ok_or_else(|| {
            refused(format!("there is no such checkpoint; {} have been taken", self.checkpoints_taken))
        })
    }

    /// Drops all that has happened, and begins again on this seed or else the same.
    fn restart(&mut self, seed: Option<u64>) -> Result<(), Failure> {
        let mut template = self.batch.entries[0].template.served();
        if seed.is_some() && template.head_start.is_some() {
            return Err(refused("a session that goes on from a stored episode has that episode's seed"));
        }
        let seed = seed.unwrap_or(self.template.seeds.0.start);
        template.seeds = Seeds(seed..seed.checked_add(1).ok_or_else(|| refused("that seed is too large"))?);
        self.episode = opened(&template, &self.engine).map_err(refused)?;
        (self.template, self.finished) = (template, None);
        self.checkpoints.clear();
        Ok(())
    }

    /// The draft and the clients must learn that the chain is another now.
    fn tell_of_rewind(&mut self, draft: &mut Draft) -> Result<(), Stop> {
        self.rewinds += 1;
        self.save(draft);
        let rewinds = self.rewinds;
        (0..self.nodes.len())
            .try_for_each(|agent| self.with_node(agent, |node, turn| node.rewind(turn, rewinds)))
    }

    fn steps_left(&self) -> u64 {
        self.template.last().scenario().last_step().saturating_sub(self.episode.next_step())
    }

    fn require_steps(&self, steps: u64) -> Result<(), Failure> {
        let left = gauntlet_model::text::count(self.steps_left(), "step");
        (steps <= self.steps_left()).then_some(()).ok_or_else(|| {
            refused(format!("the scenario has {left} left; serve it with a longer `duration` for more"))
        })
    }

    fn advance(&mut self, draft: Option<&mut Draft>) -> Result<(), Stop> {
        self.episode.end_step()?;
        if let Some(draft) = draft {
            let label = self.label_with(self.inputs_until(self.episode.next_step() - 1));
            let record = self.episode.record_so_far(label.clone());
            self.finished = Some(Arc::new((record, EpisodeTemplate { label, ..self.template.clone() })));
            self.save(draft);
        }
        self.episode.begin_step(&|| false)?;
        self.parked.drain(..).for_each(|request| request.resume(Some(self.episode.next_step())));
        Ok(())
    }

    /// Has the next step last so long. It is a `warp` event, added as a branch would add it.
    fn warp(&mut self, length: Span) -> Result<(), Failure> {
        self.require_steps(1)?;
        let step = self.episode.next_step() + 1;
        let step_length = self.template.first.scenario().step;
        let extra = length
            .0
            .checked_sub(step_length.0)
            .ok_or_else(|| refused(format!("a warp is at least a step, which is {step_length}")))?;
        if extra > 0 {
            let mut inputs = self.template.label.inputs.clone();
            let mut settings = self.template.last().scenario().settings.clone();
            let event =
                json!({ "at": Span(step * step_length.0).to_string(), "warp": Span(extra).to_string() });
            settings["events"] = items(&settings["events"]).cloned().chain([event]).collect();
            let context = self.gauntlet.context(&inputs.folder);
            let stage = Arc::new(
                self.template
                    .first
                    .revised(inputs.read_scenario(&settings).map_err(refused)?, &context)
                    .map_err(|failure| refused(Error::from(failure)))?,
            );
            // Its settings are the latest, so it replaces any change of course that lay ahead.
            inputs.branch_points.retain(|point| point.step < step);
            inputs.branch_points.push(BranchPoint {
                step,
                scenario: stage.scenario().settings.clone(),
                future: Randomness::Same,
            });
            let earlier = self.template.stage_changes.iter().filter(|change| change.step < step).cloned();
            self.template.stage_changes =
                earlier.chain([StageChange { step, stage, future: Randomness::Same }]).collect();
            self.relabel(inputs)?;
        }
        Ok(())
    }

    /// The session goes on without a draft that cannot be saved.
    fn save(&mut self, draft: &mut Draft) {
        let Batch { entries, checker, notify, .. } = &mut self.batch;
        let (mut record, template) = self.finished.as_deref().cloned().unzip();
        let entry = Entry {
            template: template.unwrap_or(self.template.clone()),
            properties: entries[0].properties.clone(),
        };
        let checked = checker.check(&entry.properties, &mut Vec::from_iter(&mut record));
        if let Err(error) = checked.and_then(|()| draft.save(&entry, record)) {
            notify(&format!("warning: the session's steps would be lost if it were killed now: {error}"));
        }
    }

    fn inputs_until(&self, last_step: u64) -> Inputs {
        Inputs {
            last_step: Some(last_step),
            visits: self.episode.visits(),
            ..self.template.label.inputs.clone()
        }
    }

    fn label_with(&self, inputs: Inputs) -> Arc<EpisodeLabel> {
        let label = &self.template.label;
        let mut variant = label.variant.clone();
        variant["live"] = true.into();
        EpisodeLabel::new(&label.scenario, variant, inputs, label.parent.clone())
    }

    fn relabel(&mut self, inputs: Inputs) -> Result<(), Stop> {
        self.template.label = self.label_with(inputs);
        Ok(self.episode.follow_template(&self.template, self.template.seeds.0.start)?)
    }
}
