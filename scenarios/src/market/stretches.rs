//! Where the price of one token in another spent a step, and what a history says was traded meanwhile.

use gauntlet_model::Span;

use super::bridge::{Node, Purpose, SAMPLES};
use super::{Bridge, Market, Side};

/// A part of a step, in which a ratio of two prices was as often at one place in a range as at another.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stretch {
    /// The scenario's seconds at which it begins and ends.
    pub during: [f64; 2],
    /// The lowest and highest of the first token's price over the second's.
    pub ratios: [f64; 2],
    /// About what each was worth, in dollars.
    pub prices: [f64; 2],
}

impl Bridge<'_> {
    /// They cover the step. There are none if either listing has no price.
    pub fn stretches(&self, pair: [usize; 2]) -> Vec<Stretch> {
        let market = self.market;
        let [Some(first), Some(second)] = pair.map(|index| market.plan.tokens[index].opening) else {
            return Vec::new();
        };
        let prices = |levels: [f64; 2]| [first.to_f64() * levels[0], second.to_f64() * levels[1]];
        let [from, to] = market.last_stretch();
        let length = (to - from) as f64;
        if pair.iter().any(|index| market.is_random(*index)) {
            // Each sample is at a random moment of its part, so on average they give any range its right time.
            let samples = self.nodes.iter().filter(|node| node.purpose == Purpose::Sample).enumerate();
            let stretch = |(part, node): (usize, &Node)| {
                let prices = prices(pair.map(|index| libm::exp(node.logs[index])));
                let during = [part, part + 1].map(|part| from as f64 + length * part as f64 / SAMPLES as f64);
                Stretch { during, ratios: [prices[0] / prices[1]; 2], prices }
            };
            return samples.map(stretch).collect();
        }
        let bars = market.courses.iter().flatten().flat_map(|course| course.passed([from, to]));
        let mut times: Vec<u64> =
            bars.map(|passed| passed.during[1]).chain(market.turns()).chain([from, to]).collect();
        times.sort_unstable();
        times.dedup();
        let at = |time: u64, side: Side| {
            let share = (time - from) as f64 / length;
            let walks = market.before.walks.iter().zip(&market.now.walks);
            let walks: Vec<f64> = walks.map(|(before, now)| before + share * (now - before)).collect();
            let levels = market.levels(Span(time), &walks, side);
            prices(pair.map(|index| levels[index]))
        };
        let stretch = |[start, end]: &[u64; 2]| {
            // A bar that is longer than the step counts with all of its range. To hold the price still would flatter.
            let whenever = Span(u64::MAX);
            let seen = [
                (*start, Side::Held),
                (*end, Side::Held),
                (*start, Side::Low(whenever)),
                (*start, Side::High(whenever)),
            ];
            let seen = seen.map(|(time, side)| at(time, side));
            let ratios = seen.map(|[first, second]| first / second);
            Stretch {
                during: [*start as f64, *end as f64],
                ratios: [ratios.into_iter().fold(f64::MAX, f64::min), ratios.into_iter().fold(0.0, f64::max)],
                prices: [0, 1].map(|side| (seen[0][side] + seen[1][side]) / 2.0),
            }
        };
        times.array_windows().map(stretch).collect()
    }
}

impl Market {
    fn is_random(&self, listing: usize) -> bool {
        let token = &self.plan.tokens[listing];
        token.path.is_random() || token.follows.is_some_and(|leader| self.is_random(leader))
    }

    /// The sum of a column of a listing's history between two of the scenario's seconds. `at_price` multiplies it by
    /// the history's own price.
    #[doc(hidden)]
    pub fn traded(&self, listing: usize, column: &str, [from, to]: [f64; 2], at_price: bool) -> f64 {
        let Some(course) = &self.courses[listing] else { return 0.0 };
        let Some(column) = course.history.columns.iter().position(|name| name == column) else { return 0.0 };
        let part = |passed: super::course::Passed| {
            let [start, end] = passed.during.map(|second| second as f64);
            let share = passed.share * (end.min(to) - start.max(from)).max(0.0) / (end - start);
            let price = if at_price { (passed.from + passed.bar.price) / 2.0 } else { 1.0 };
            passed.bar.volumes.get(column).map_or(0.0, |volume| volume * share * price)
        };
        course.passed([from as u64, to.ceil() as u64]).into_iter().map(part).sum()
    }
}
