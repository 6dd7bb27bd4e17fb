//! A new episode that shares a stored one's steps up to a point.

use std::sync::Arc;

use gauntlet_episode::{BranchPoint, EpisodeLabel, EpisodeTemplate, Inputs, Randomness, StageChange};
use gauntlet_grimoire::Checker;
use gauntlet_model::record::Parent;
use gauntlet_model::{Problem, Span, When};
use gauntlet_scenarios::events::{At, Timeline};
use gauntlet_scenarios::{Mind, Resolved, Scenario, Seeds, Setting};

use super::Past;
use super::restage::PythonBy;
use crate::batch::{Entry, compile};
use crate::trial::applied;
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
        let is_fixed = |key: &str| {
            ["world", "seeds", "name", "sweep"].contains(&key) || Resolved::is_fixed_at_opening(key)
        };
        if let Some(setting) = settings.iter().find(|setting| is_fixed(&setting.path.0[0])) {
            return Err(fixed(format!("`{}`", setting.path.0[0])).under(&setting.path).into());
        }
        let (parent, mut episode) = self.reproduce_with(past, PythonBy::Source, |template| {
            past.resume(&EpisodeTemplate { is_live, ..template.clone() }, step, engine)
        })?;
        let mut points = branch_points(past, step, futures.is_some());
        let context = self.context(&past.inputs.folder);
        let mut stage_changes = Vec::new();
        for point in points.iter_mut().filter(|point| point.step >= step) {
            let was = past.inputs.read_scenario(&point.scenario)?;
            let scenario = past.inputs.read_scenario(&applied(&point.scenario, settings)?)?;
            keep_the_past(&was, &scenario, episode.timeline(), step)?;
            let stage = Arc::new(parent.first.revised(scenario, &context)?);
            point.scenario = stage.scenario().settings.clone();
            if stage.market.plan.opening_prices() != parent.first.market.plan.opening_prices() {
                return Err(fixed("an opening price".to_owned()).at("market").into());
            }
            stage.warnings().iter().for_each(|warning| self.options.warn(warning));
            stage_changes.push(StageChange { step: point.step, stage, future: point.future });
        }
        let mut variant = past.variant.clone();
        for setting in settings {
            // What an ancestor set inside this place no longer holds.
            if let Some(earlier) = variant.as_object_mut() {
                earlier.retain(|key, _| !key.starts_with(&format!("{}.", setting.path)));
            }
            variant[setting.path.to_string()] = setting.value.clone();
        }
        let last_step = past
            .inputs
            .last_step
            .filter(|last| *last >= step && settings.iter().all(|setting| setting.path.0 != ["duration"]));
        let inputs = Inputs {
            root_seed: past.inputs.root_seed.or(Some(past.seed)),
            branch_points: points,
            last_step,
            ..past.inputs.clone()
        };
        let label = EpisodeLabel::new(
            &past.scenario,
            variant,
            inputs,
            Some(Parent { id: past.id.clone(), step: step as i32 }),
        );
        let template = EpisodeTemplate {
            label,
            stage_changes: stage_changes.into(),
            head_start: Some(episode.checkpoint()?),
            steering: None,
            seeds: futures.unwrap_or(parent.seeds),
            first: parent.first,
            picked: None,
            is_live,
        };
        let checker = Checker::new()?;
        let properties = compile(&checker, template.last().scenario())?;
        Ok(Batch::of(vec![Entry { template, properties }], checker, &self.options))
    }
}

impl Past {
    /// Fails if `unset` would take nothing away from `step` on, as with a misspelt key.
    pub(crate) fn check_has_key(&self, unset: &Setting, step: u64) -> Result<(), Problem> {
        let has_key = |point: &BranchPoint| {
            applied(&point.scenario, std::slice::from_ref(unset)).ok().as_ref() != Some(&point.scenario)
        };
        if branch_points(self, step, false).iter().filter(|point| point.step >= step).any(has_key) {
            return Ok(());
        }
        Err(Problem::new("it is not set, so it cannot be taken away").under(&unset.path))
    }
}

/// The parent's branch points with a new one at `step`. Its later ones stay, so that a branch with no change is its parent.
fn branch_points(past: &Past, step: u64, is_fresh: bool) -> Vec<BranchPoint> {
    let mut points = past.inputs.branch_points.clone();
    for point in &mut points {
        point.future = match point.future {
            _ if is_fresh && point.step >= step => Randomness::Same,
            Randomness::Own => Randomness::Seed(past.seed),
            other => other,
        };
    }
    let place = points.partition_point(|point| point.step <= step);
    let scenario =
        place.checked_sub(1).map_or(&past.inputs.scenario, |before| &points[before].scenario).clone();
    points.insert(
        place,
        BranchPoint { step, scenario, future: if is_fresh { Randomness::Own } else { Randomness::Same } },
    );
    points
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
    if let Some(key) =
        ["contracts", "tokens", "borrowers"].into_iter().find(|key| was.settings[key] != now.settings[key])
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
            ("account", old.account() != new.account()),
            ("owns", old.owns != new.owns),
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
