//! Following an amount of one token through a call's swaps, to where it came to rest.

use std::collections::{BTreeMap, VecDeque};

use alloy_primitives::Address;

/// What is left of an amount after this share of it is only the rounding of floats.
const PRECISION: f64 = 1e-12;

/// Raw amounts by token, each above zero.
#[derive(Clone, Debug, Default)]
pub(super) struct Amounts(pub BTreeMap<Address, f64>);

impl Amounts {
    pub fn add(&mut self, token: Address, amount: f64) {
        if amount > 0.0 {
            *self.0.entry(token).or_default() += amount;
        }
    }

    pub fn of(&self, token: Address) -> f64 {
        self.0.get(&token).copied().unwrap_or_default()
    }

    fn take(&mut self, token: Address, amount: f64) {
        match less(self.of(token), amount) {
            0.0 => self.0.remove(&token),
            left => self.0.insert(token, left),
        };
    }
}

fn less(whole: f64, part: f64) -> f64 {
    if whole - part > whole * PRECISION { whole - part } else { 0.0 }
}

/// What a known exchange took of one token for another, net, over the whole call.
#[derive(Clone, Copy, Debug)]
pub(super) struct Swap {
    pub sold: Address,
    pub bought: Address,
    /// How much of what was sold has yet to be accounted for.
    pub open: f64,
    /// Raw units bought for each one sold.
    pub rate: f64,
}

/// Accounts for as much of `sources` as can have ended up in `ends`, as it is or by way of `swaps`, and takes that off
/// all three. Returns what arrived.
pub(super) fn follow(sources: &mut Amounts, swaps: &mut [Swap], ends: &mut Amounts) -> Amounts {
    let mut arrived = Amounts::default();
    // Each turn uses up a source, a swap or an end.
    while let Some((source, route, end)) = shortest_route(sources, swaps, ends) {
        let mut amount = sources.of(source);
        let mut rate = 1.0;
        for swap in route.iter().map(|index| swaps[*index]) {
            amount = amount.min(swap.open / rate);
            rate *= swap.rate;
        }
        amount = amount.min(ends.of(end) / rate);
        if !amount.is_normal() {
            break;
        }
        sources.take(source, amount);
        for index in route {
            swaps[index].open = less(swaps[index].open, amount);
            amount *= swaps[index].rate;
        }
        ends.take(end, amount);
        arrived.add(end, amount);
    }
    arrived
}

/// The token that it starts from, the index of each swap on the way, and the token that it ends in.
fn shortest_route(
    sources: &Amounts,
    swaps: &[Swap],
    ends: &Amounts,
) -> Option<(Address, Vec<usize>, Address)> {
    if ends.0.is_empty() {
        return None;
    }
    let mut seen: Vec<Address> = sources.0.keys().copied().collect();
    let mut unexplored: VecDeque<_> = seen.iter().map(|token| (*token, Vec::new(), *token)).collect();
    while let Some((source, route, token)) = unexplored.pop_front() {
        if ends.0.contains_key(&token) {
            return Some((source, route, token));
        }
        for (index, swap) in swaps.iter().enumerate() {
            if swap.sold == token && swap.open > 0.0 && !seen.contains(&swap.bought) {
                seen.push(swap.bought);
                unexplored.push_back((source, [&route[..], &[index]].concat(), swap.bought));
            }
        }
    }
    None
}
