//! Which rows of a history can be merged.

use gauntlet_model::Span;

/// Rows that lie between the times at which prices are needed are merged, down to about so many.
const ENOUGH_BARS: u64 = 20_000;

/// Time, parted so that only the last price in each part can be asked for.
pub(crate) struct Cells {
    grain: i64,
    /// The times after a multiple of the grain at which a price is needed. The last is the grain.
    needed: Vec<i64>,
    /// The length of a part, where no such time cuts it short.
    fine: i64,
}

impl Cells {
    /// Prices are needed at each multiple of the `grain`, and at each of the `delays` after one.
    pub fn new(Span(grain): Span, delays: &[Span], length: Span) -> Self {
        let delays = delays.iter().map(|delay| delay.0 % grain).filter(|delay| *delay > 0);
        let mut needed: Vec<_> = delays.chain([grain]).map(|time| time as i64).collect();
        needed.sort_unstable();
        let parts = (ENOUGH_BARS / length.0.div_ceil(grain).max(1)).max(1);
        Self { grain: grain as i64, needed, fine: grain.div_ceil(parts) as i64 }
    }

    /// The first time from this one on at which a price is needed.
    pub fn next_needed(&self, time: i64) -> i64 {
        let start = (time - 1).div_euclid(self.grain) * self.grain;
        start + self.needed.iter().find(|delay| start + **delay >= time).unwrap_or(&self.grain)
    }

    pub fn of_time(&self, time: i64) -> (i64, i64) {
        let part = if time > 0 { (time - 1) % self.grain / self.fine } else { 0 };
        (self.next_needed(time), part)
    }
}
