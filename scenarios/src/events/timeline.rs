//! When a scenario's events happen under one seed.

use std::ops::Range;
use std::sync::Arc;

use gauntlet_model::Span;

use super::{Effect, Event};
use crate::Scenario;

#[derive(Clone, Debug)]
pub struct Timeline {
    events: Arc<[Event]>,
    times: Vec<Span>,
    step: Span,
}

impl Timeline {
    pub fn new(scenario: &Scenario, seed: u64) -> Self {
        let events = scenario.events.iter().enumerate();
        let times = events.map(|(index, event)| event.time(index, seed, scenario.step, 0));
        Self { times: times.collect(), events: scenario.events.as_slice().into(), step: scenario.step }
    }

    /// The timeline of a branch at `step`. What has begun stays; the rest is drawn from the steps that are left.
    pub(crate) fn continued(&self, scenario: &Scenario, step: u64, seed: u64, is_fresh: bool) -> Self {
        let time = |(index, event): (usize, &Event)| {
            let same = self.events.get(index).is_some_and(|old| old.at == event.at);
            if same && (!is_fresh || self.steps(index).start < step) {
                self.times[index]
            } else {
                event.time(index, seed, self.step, step)
            }
        };
        Self {
            times: scenario.events.iter().enumerate().map(time).collect(),
            events: scenario.events.as_slice().into(),
            step: self.step,
        }
    }

    /// Has the events with these indexes begin at these seconds.
    pub(crate) fn move_events(&mut self, moves: &[(usize, u64)]) {
        for (index, seconds) in moves {
            if let Some(time) = self.times.get_mut(*index) {
                *time = Span(*seconds);
            }
        }
    }

    /// The indexes of its shocks.
    pub(crate) fn shocks(&self) -> impl Iterator<Item = usize> {
        (0..self.events.len()).filter(|index| matches!(self.events[*index].effect, Effect::Shock(_)))
    }

    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// When the event with this index begins.
    pub fn time(&self, index: usize) -> Span {
        self.times[index]
    }

    /// The steps that it holds for: at least one, however short it is.
    pub fn steps(&self, index: usize) -> Range<u64> {
        let time = self.times[index].0;
        let first = self.times[index].0.div_ceil(self.step.0);
        first
            ..self.events[index]
                .effect
                .lasts()
                .map_or(u64::MAX, |length| (time + length.0).div_ceil(self.step.0).max(first + 1))
    }

    /// The effects that hold at a step, with their indexes.
    pub fn active(&self, step: u64) -> impl Iterator<Item = (usize, &Effect)> {
        self.events
            .iter()
            .map(|event| &event.effect)
            .enumerate()
            .filter(move |(index, _)| self.steps(*index).contains(&step))
    }

    /// The scenario's seconds for which an event holds, however the steps fall.
    pub fn during(&self, index: usize) -> Range<u64> {
        let start = self.times[index].0;
        start..self.events[index].effect.lasts().map_or(u64::MAX, |length| start + length.0)
    }

    /// For what share of the time from the step before to this one the sequencer was up.
    pub fn share_up(&self, step: u64) -> f64 {
        let (from, to) = (step.saturating_sub(1) * self.step.0, step * self.step.0);
        let outages = (0..self.events.len())
            .filter(|index| matches!(self.events[*index].effect, Effect::SequencerOutage(_)));
        let mut outages: Vec<_> = outages.map(|index| self.during(index)).collect();
        outages.sort_by_key(|outage| outage.start);
        let (mut down, mut counted) = (0, from);
        for Range { start, end } in outages {
            down += end.min(to).saturating_sub(start.max(counted));
            counted = counted.max(end.min(to));
        }
        1.0 - down as f64 / self.step.0 as f64
    }

    /// The effects that hold at a time between two steps.
    pub(crate) fn active_at(&self, time: Span) -> impl Iterator<Item = (usize, &Effect)> {
        let effects = self.events.iter().map(|event| &event.effect).enumerate();
        effects.filter(move |(index, _)| self.during(*index).contains(&time.0))
    }

    pub fn sequencer_is_down(&self, step: u64) -> bool {
        self.active(step).any(|(_, effect)| matches!(effect, Effect::SequencerOutage(_)))
    }

    /// Chain time since the opening: the scenario's time, and every warp so far.
    pub fn clock(&self, step: u64) -> Span {
        let warps = self.active(step).map(|(_, effect)| if let Effect::Warp(by) = effect { by.0 } else { 0 });
        Span(step * self.step.0 + warps.sum::<u64>())
    }
}
