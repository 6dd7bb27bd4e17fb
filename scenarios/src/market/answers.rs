//! What each listing's feeds answer, at steps and between them.

use gauntlet_model::{Price, Span};

use super::{Extreme, Market, OracleBasis};
use crate::events::{Effect, OracleFault};

impl Market {
    /// What each listing's feeds publish at this step, if anything, given the reference prices.
    pub fn oracle_updates(&mut self, references: &[Option<Price>]) -> Vec<Option<Price>> {
        let is_down = self.timeline.sequencer_is_down(self.step);
        let mut updates = vec![None; references.len()];
        for index in self.plan.order.iter().copied() {
            let rate = libm::exp(self.now.rates[index]);
            let Some(watched) = self.watched_price(index, rate).or(references[index]) else { continue };
            let fault = self.fault(index, self.timeline.active(self.step));
            let rules = &self.plan.tokens[index].oracle;
            updates[index] =
                self.feeds[index].update(rules, self.now.clock, watched, fault.as_ref(), is_down);
        }
        updates
    }

    /// Has the feeds meet the extremes since the step before, and gives each with what they publish then. It comes
    /// before this step's `oracle_updates`. Nothing is met while the sequencer is down.
    #[doc(hidden)]
    pub fn meet(&mut self, extremes: Vec<Extreme>) -> Vec<(Extreme, Vec<Option<Price>>)> {
        let mut moments: Vec<_> = self.late_sightings(&extremes);
        moments.extend(extremes.into_iter().map(|extreme| (extreme, None)));
        moments.sort_by_key(|(extreme, _)| extreme.clock);
        let mut met = Vec::new();
        for (extreme, late) in moments {
            let active = || self.timeline.active_at(extreme.time);
            if active().any(|(_, effect)| matches!(effect, Effect::SequencerOutage(_))) {
                continue;
            }
            let mut updates = vec![None; extreme.prices.len()];
            for index in self.plan.order.iter().copied() {
                let seen = match late {
                    Some((listing, price)) if listing == index => Some(price),
                    None if self.steps_behind(index) == 0 => extreme.prices[index],
                    _ => None,
                };
                let watched = self.watched_price(index, extreme.exchange_rates[index]);
                let Some(seen) = watched.filter(|_| self.steps_behind(index) == 0).or(seen) else { continue };
                let (rules, fault) = (&self.plan.tokens[index].oracle, self.fault(index, active()));
                updates[index] = self.feeds[index].glimpse(rules, extreme.clock, seen, fault.as_ref());
            }
            met.push((extreme, updates));
        }
        met
    }

    /// Tells each feed that lags the price that it will see at a step, which is otherwise that of an earlier step.
    /// They are those of [`Bridge::lagging`](super::Bridge::lagging).
    #[doc(hidden)]
    pub fn tell_lagging(&mut self, sightings: Vec<(usize, Span, Price)>) {
        for (listing, clock, price) in sightings {
            self.feeds[listing].expect(clock, price);
        }
    }

    /// For each listing whose feeds lag by a part of a step, the second within the last step that they will see at one.
    pub(super) fn lagging_seconds(&self) -> impl Iterator<Item = (usize, u64)> {
        let own = self
            .plan
            .tokens
            .iter()
            .enumerate()
            .filter(|(_, token)| token.oracle_basis == OracleBasis::OwnPrice);
        let parts = own.map(|(listing, token)| (listing, token.oracle.lag.0 % self.step_length.0));
        parts.filter(|(_, part)| *part > 0).map(|(listing, part)| (listing, self.time().0 - part))
    }

    /// The seconds within the last step just before a feed or the sequencer fails, and as it recovers.
    pub(super) fn breaks(&self) -> Vec<u64> {
        let [from, to] = self.last_stretch();
        let mut breaks = Vec::new();
        for (index, event) in self.timeline.events().iter().enumerate() {
            if matches!(event.effect, Effect::Oracle(_) | Effect::SequencerOutage(_)) {
                let during = self.timeline.during(index);
                breaks.extend([during.start.saturating_sub(1), during.end]);
                // A short one is seen at this step though it is over, and must not catch a feed at an extreme.
                breaks.extend(self.timeline.steps(index).contains(&self.step).then_some(to - 1));
            }
        }
        breaks.retain(|second| from < *second && *second < to);
        breaks.sort_unstable();
        breaks.dedup();
        breaks
    }

    fn steps_behind(&self, listing: usize) -> u64 {
        self.plan.tokens[listing].oracle.lag.0 / self.step_length.0
    }

    /// A feed that is a step or more behind sees its token's low and high that many steps later. These are the moments
    /// at which one does in this step, each with that listing and price.
    fn late_sightings(&mut self, extremes: &[Extreme]) -> Vec<(Extreme, Option<(usize, Price)>)> {
        let mut sightings = Vec::new();
        for index in 0..self.feeds.len() {
            let behind = self.steps_behind(index);
            if behind == 0 || self.plan.tokens[index].oracle_basis != OracleBasis::OwnPrice {
                continue;
            }
            let prices = || extremes.iter().filter_map(|extreme| extreme.prices[index]);
            let coming = &mut self.feeds[index].extremes_coming;
            coming.extend(
                [prices().max(), prices().min()].into_iter().flatten().map(|it| (self.step + behind, it)),
            );
            let due: Vec<_> =
                coming.drain(..coming.partition_point(|(step, _)| *step <= self.step)).collect();
            for (place, (_, price)) in due.iter().enumerate() {
                let at = (place + 1) as f64 / (due.len() + 1) as f64;
                let levels = self.levels(Span(self.last_stretch()[0]), &self.before.walks, super::Side::Held);
                sightings.push((self.extreme(at, &levels), Some((index, *price))));
            }
        }
        sightings
    }

    /// The last of the events that is a fault of this listing's feeds.
    fn fault<'a>(
        &self,
        listing: usize,
        active: impl Iterator<Item = (usize, &'a Effect)>,
    ) -> Option<OracleFault> {
        let faults = active.filter_map(|(event, effect)| match effect {
            Effect::Oracle(fault) if self.plan.subjects[event] == Some(listing) => Some(fault),
            _ => None,
        });
        faults.last().cloned()
    }

    /// What a listing's feeds go by, if that is not its own price. Its exchange rate has grown by `rate`.
    fn watched_price(&self, index: usize, rate: f64) -> Option<Price> {
        let token = &self.plan.tokens[index];
        match token.oracle_basis {
            OracleBasis::OwnPrice => None,
            OracleBasis::Fixed => token.opening,
            OracleBasis::Rate => {
                let leader = token.follows?;
                let level = self.feeds[leader].answer?.to_f64() / self.plan.tokens[leader].opening?.to_f64();
                Some(token.opening?.scaled(level * rate))
            }
        }
    }

    /// Each listing's latest answer.
    pub fn oracle_answers(&self) -> Vec<Option<Price>> {
        self.feeds.iter().map(|feed| feed.answer).collect()
    }
}
