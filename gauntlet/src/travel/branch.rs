//! A new episode that shares a stored one's steps up to a point.

use std::sync::Arc;

use gauntlet_grimoire::Checker;
use gauntlet_model::record::Parent;
use gauntlet_model::{Problem, Span, When};
use gauntlet_scenarios::events::{At, Timeline};
use gauntlet_scenarios::{Mind, Scenario, Seeds, Setting};
use serde_json::Value;

use super::Past;
use super::replay::scenario_from;
use crate::batch::{Entry, compile};
use crate::course::{Course, Switch};
use crate::stage::{Casting, Future, Inputs, Label, Turning};
use crate::{Batch, Engine, Error, Gauntlet};

impl Gauntlet {
    /// A batch that keeps all that came before `step`, and goes on under `settings`. Each of `futures` is a seed for
    /// new random numbers from there; with none, the parent's carry on. The shared steps are run now, once.
    pub fn branch(
        &mut self,
        past: &Past,
        step: u64,
        settings: &[Setting],
        futures: Option<Seeds>,
        engine: &Engine,
    ) -> Result<Batch, Error> {
        self.grow(past, step, settings, futures, engine, false)
    }

    /// A branch to be served, which drops all that visitors did from `step` on.
    pub(crate) fn live_branch(
        &mut self,
        past: &Past,
        step: u64,
        settings: &[Setting],
        engine: &Engine,
    ) -> Result<Batch, Error> {
        let mut past = past.clone();
        past.inputs.visits.retain(|visit| visit.step < step);
        past.inputs.last_step = None;
        self.grow(&past, step, settings, None, engine, true)
    }

    fn grow(
        &mut self,
        past: &Past,
        step: u64,
        settings: &[Setting],
        futures: Option<Seeds>,
        engine: &Engine,
        is_live: bool,
    ) -> Result<Batch, Error> {
        if let Some(setting) = settings
            .iter()
            .find(|setting| ["world", "seeds", "name", "sweep"].contains(&setting.path.0[0].as_str()))
        {
            return Err(fixed(format!("`{}`", setting.path.0[0])).under(&setting.path).into());
        }
        let parent = Course { is_live, ..self.course_of(past)? };
        let mut episode = past.resume(&parent, step, engine)?;
        let mut turns = turnings(past, step, futures.is_some());
        let (casting, mut switches) = (
            Casting { custom: &self.custom, past: None, outside: &self.outside, folder: &past.inputs.folder },
            Vec::new(),
        );
        for turning in turns.iter_mut().filter(|turning| turning.step >= step) {
            let was = scenario_from(&turning.scenario)?;
            let scenario = scenario_from(&applied(&turning.scenario, settings)?)?;
            keep_the_past(&was, &scenario, episode.timeline(), step)?;
            turning.scenario = scenario.settings.clone();
            let stage = Arc::new(parent.first.revised(scenario, &casting)?);
            if stage.market.plan.opening_prices() != parent.first.market.plan.opening_prices() {
                return Err(fixed("an opening price".to_owned()).at("market").into());
            }
            stage.warnings().iter().for_each(|warning| self.options.warn(warning));
            switches.push(Switch { step: turning.step, stage, future: turning.future });
        }
        let mut variant = past.variant.clone();
        settings.iter().for_each(|setting| variant[setting.path.to_string()] = setting.value.clone());
        let last_step = past
            .inputs
            .last_step
            .filter(|last| *last >= step && settings.iter().all(|setting| setting.path.0 != ["duration"]));
        let inputs = Inputs {
            root_seed: past.inputs.root_seed.or(Some(past.seed)),
            turns,
            last_step,
            ..past.inputs.clone()
        };
        let label = Label::new(
            &past.scenario,
            variant,
            inputs,
            Some(Parent { id: past.id.clone(), step: step as i32 }),
        );
        let course = Course {
            label,
            switches: switches.into(),
            head_start: Some(episode.checkpoint()?),
            tape: None,
            seeds: futures.unwrap_or(parent.seeds),
            first: parent.first,
            picked: None,
            is_live,
        };
        let checker = Checker::new()?;
        let properties = compile(&checker, &course.last().scenario)?;
        Ok(Batch {
            entries: vec![Entry { course, properties }],
            checker,
            readings: Default::default(),
            adopted: Vec::new(),
            in_all_shards: Default::default(),
            part_of: None,
            notify: self.options.notify,
        })
    }
}

/// The parent's turnings with a new one at `step`. Its later ones stay, so that a branch with no change is its parent.
fn turnings(past: &Past, step: u64, is_fresh: bool) -> Vec<Turning> {
    let mut turns = past.inputs.turns.clone();
    for turning in &mut turns {
        turning.future = match turning.future {
            _ if is_fresh && turning.step >= step => Future::Same,
            Future::Own => Future::Seed(past.seed),
            other => other,
        };
    }
    let place = turns.partition_point(|turning| turning.step <= step);
    let scenario =
        place.checked_sub(1).map_or(&past.inputs.scenario, |before| &turns[before].scenario).clone();
    turns
        .insert(place, Turning { step, scenario, future: if is_fresh { Future::Own } else { Future::Same } });
    turns
}

fn applied(stored: &Value, settings: &[Setting]) -> Result<Value, Problem> {
    let mut changed = stored.clone();
    for setting in settings {
        setting.apply(&mut changed).map_err(|problem| problem.moved_to_path(&setting.path))?;
        // A file that is named again is read again: it may have been mended since.
        if let (Some(name), Some(files)) =
            (setting.value.as_str(), changed.get_mut("files").and_then(Value::as_object_mut))
        {
            files.shift_remove(name);
        }
    }
    Ok(changed)
}

fn fixed(what: String) -> Problem {
    Problem::new(format!("a branch cannot change {what}, since that would rewrite the past"))
        .help("use `gauntlet run --set` to start afresh")
}

/// Fails if `now` says anything else than `was` of what has happened before `step`.
fn keep_the_past(was: &Scenario, now: &Scenario, timeline: &Timeline, step: u64) -> Result<(), Problem> {
    let is_past = |time: Span| time.0.div_ceil(now.step.0) < step;
    if was.step != now.step {
        return Err(fixed("`step`".to_owned()).at("step"));
    }
    if now.last_step() < step {
        return Err(Problem::new(format!(
            "step {step} is out of range: the scenario's last is {}",
            now.last_step()
        )));
    }
    if let Some(key) = ["contracts", "tokens"].into_iter().find(|key| was.settings[key] != now.settings[key])
    {
        return Err(fixed(format!("`{key}`")).at(key));
    }
    if !was.agents.keys().eq(now.agents.keys()) {
        return Err(fixed("which agents there are".to_owned()).at("agents"));
    }
    for ((name, old), new) in was.agents.iter().zip(now.agents.values()) {
        let changed = [
            ("funds", old.funds != new.funds),
            ("setup", old.setup != new.setup),
            ("address", old.address != new.address),
        ];
        let [old_plan, new_plan] =
            [old, new].map(|spec| if let Mind::Plan(plan) = spec.mind() { &plan[..] } else { &[] });
        let too_late = new_plan.iter().any(|planned| {
            matches!(planned.when, When::At(time) if is_past(time)) && !old_plan.contains(planned)
        });
        if let Some((key, _)) =
            changed.into_iter().chain([("plan", too_late)]).find(|(_, is_changed)| *is_changed)
        {
            let what = if key == "plan" {
                format!("a call that was due before step {step}")
            } else {
                format!("`{key}`")
            };
            return Err(fixed(what).at(key).at(name).at("agents"));
        }
    }
    for index in (0..was.events.len().max(now.events.len()))
        .filter(|index| was.events.get(*index) != now.events.get(*index))
    {
        let has_begun = index < timeline.events().len() && timeline.steps(index).start < step;
        let would_have = now.events.get(index).is_some_and(|event| match event.at {
            At::Time(time) => is_past(time),
            At::Between(_, end) => end.0.div_ceil(now.step.0) <= step,
        });
        if has_begun || would_have {
            return Err(fixed(format!("an event that comes before step {step}")).at(index).at("events"));
        }
    }
    Ok(())
}
