//! The part of a file that a scenario uses, no finer than it needs.

use gauntlet_model::text::count;
use gauntlet_model::{Problem, Span};

use super::{Bar, Fault, SECOND, Series, add_volumes, show};
use crate::market::cells::Cells;
use crate::market::history;

/// Which part is wanted.
pub(crate) struct Cut<'a> {
    /// Unix nanoseconds.
    pub origin: i128,
    pub length: Span,
    /// Prices are needed at each multiple of this, and at each of the `delays` after one.
    pub grain: Span,
    pub delays: &'a [Span],
    /// How far before the origin to go, as long as the rows are sound.
    pub warm_up: Span,
    /// Whether all rows are used, with their lows and highs, and not only those that the steps fall on.
    pub uses_all: bool,
}

impl Series {
    /// The Unix nanoseconds at which a scenario starts by default, and those of the last price.
    pub(crate) fn span(&self) -> [i128; 2] {
        [self.start, self.last_time]
    }

    /// The last row holds for as long as the others do.
    pub(crate) fn holds_until(&self) -> i128 {
        self.last_time + self.usual_gap
    }

    pub(crate) fn usual_gap(&self) -> Span {
        Span((self.usual_gap / SECOND) as u64)
    }

    /// The last bar at or before a time.
    pub(super) fn index(&self, time: i128) -> usize {
        self.bars.partition_point(|bar| bar.time <= time).saturating_sub(1)
    }

    fn check_covers(&self, start: i128, end: i128) -> Result<(), Problem> {
        let (first, last) = (&self.bars[0], &self.bars[self.bars.len() - 1]);
        let is_used = |[after, before]: [i128; 2]| after < end.saturating_add(1) && before > start;
        if let Some(stray) = self.strays.iter().find(|stray| is_used(stray.between)) {
            return Err(self.origin.blame(&stray.fault));
        }
        if start < first.time {
            let message = format!("the file starts at {}, after {}", show(first.time), show(start));
            return Err(self.origin.blame(&Fault(first.line, Problem::new(message))));
        }
        if end > self.holds_until() {
            let message = format!(
                "the file is too short: it ends at {}, and the scenario at {}",
                show(self.last_time),
                show(end)
            );
            let help = "shorten `duration`, or start earlier with `from`";
            return Err(self.origin.blame(&Fault::new(last.line, message, help)));
        }
        Ok(())
    }

    /// Also says whether any rows were merged.
    pub(crate) fn cut(&self, cut: &Cut) -> Result<(Vec<history::Bar>, bool), Problem> {
        let end = cut.origin + i128::from(cut.length.0) * SECOND;
        self.check_covers(cut.origin, end)?;
        let offset = |bar: &Bar| (bar.time - cut.origin + SECOND - 1).div_euclid(SECOND) as i64;
        // The bar that the end lies in has the volume of the last steps.
        let last = (self.index(end - 1) + 1).min(self.bars.len() - 1);
        let wanted = &self.bars[self.index(cut.origin - i128::from(cut.warm_up.0) * SECOND)..=last];
        let cells = Cells::new(cut.grain, cut.delays, cut.length);
        let mut kept = Vec::new();
        let mut groups =
            wanted.chunk_by(|one, next| cells.of_time(offset(one)) == cells.of_time(offset(next))).peekable();
        while let Some(group) = groups.next() {
            let time = offset(&group[group.len() - 1]);
            let until = groups.peek().map_or(i64::MAX, |next| offset(&next[next.len() - 1]));
            let is_within = time > 0 && time <= cut.length.0 as i64;
            let is_sampled = cells.next_needed(time.max(0)) < until.min(cut.length.0 as i64 + 1);
            match self.merge(group, time, is_within && cut.uses_all, is_within) {
                Ok(bar) => kept.push(bar),
                Err(problem) if is_sampled || (is_within && (cut.uses_all || self.has_volumes)) => {
                    return Err(problem);
                }
                // What came before a bad row is no warm-up.
                Err(_) if time <= 0 => kept.clear(),
                Err(_) => {}
            }
        }
        let is_merged = kept.len() < wanted.len();
        Ok((kept, is_merged))
    }

    fn merge(
        &self,
        group: &[Bar],
        time: i64,
        needs_range: bool,
        needs_volume: bool,
    ) -> Result<history::Bar, Problem> {
        let price = self.checked(&group[group.len() - 1].price)?;
        let (mut low, mut high) = (price, price);
        let mut volumes = Ok(Vec::new());
        for bar in group {
            if needs_range {
                self.checked(&bar.price).and(self.checked(&bar.range))?;
            }
            for price in bar.price.iter().chain(bar.range.iter().flatten().flatten()).filter(|_| time > 0) {
                (low, high) = (low.min(*price), high.max(*price));
            }
            volumes = add_volumes(&volumes, &bar.volumes);
        }
        let volumes = if needs_volume { self.checked(&volumes)? } else { volumes.unwrap_or_default() };
        Ok(history::Bar { time, price, low, high, volumes })
    }

    /// The time between most of the rows that a cut uses.
    pub(crate) fn gap_within(&self, cut: &Cut) -> Span {
        let gaps = self.around(cut).array_windows().map(|[one, next]| next.time - one.time);
        let mut gaps: Vec<i128> = gaps.collect();
        gaps.sort_unstable();
        // Weighed by time, so that a day of minutes does not hide a month of days.
        let half = gaps.iter().sum::<i128>() / 2;
        let mut so_far = 0;
        let middle = gaps.into_iter().find(|gap| {
            so_far += gap;
            so_far > half
        });
        Span((middle.unwrap_or_default() / SECOND) as u64)
    }

    /// The bars that a cut uses, with that which its end lies in.
    fn around(&self, cut: &Cut) -> &[Bar] {
        let end = cut.origin + i128::from(cut.length.0) * SECOND;
        &self.bars
            [self.index(cut.origin)..self.bars.len().min(self.index(end - 1) + 2).max(self.index(cut.origin))]
    }

    /// What is allowed, but may mislead.
    pub(crate) fn warnings(&self, cut: &Cut) -> Vec<String> {
        let name = &self.origin.name;
        let longest = self.around(cut).array_windows().max_by_key(|[one, next]| next.time - one.time);
        let is_gap = |[one, next]: &&[Bar; 2]| {
            next.time - one.time > (4 * self.usual_gap).max(i128::from(cut.grain.0) * SECOND)
        };
        let gap = longest.filter(is_gap).map(|[before, after]| {
            format!(
                "{name} has no rows from {} to {}, so the price stands still there",
                show(before.time),
                show(after.time)
            )
        });
        let close = self.is_bare_close.then(|| {
            format!(
                "each close in {name} is taken to be known at its row's time; if that is when its candle starts, set \
                 stamped = \"start\", and otherwise \"end\""
            )
        });
        gap.into_iter().chain(close).collect()
    }

    /// What was read, and what a cut uses of it.
    pub(crate) fn describe(&self, cut: &Cut) -> String {
        let (start, end) = (cut.origin, cut.origin + i128::from(cut.length.0) * SECOND);
        let range = |bars: &[Bar]| {
            let prices = bars.iter().flat_map(|bar| bar.price.iter().copied());
            let (low, high) = prices.fold((f64::MAX, 0.0f64), |(low, high), it| (low.min(it), high.max(it)));
            format!("prices from {low} to {high}")
        };
        let used = &self.bars[self.index(start)..=self.index(end)];
        let mut note = format!(
            "{}: {}\n  the file has {}, {} to {} UTC, with {}",
            self.origin.name,
            self.columns,
            count(self.row_count, "row"),
            show(self.bars[0].time),
            show(self.last_time),
            range(&self.bars)
        );
        note += &format!("\n  the scenario uses {} to {}, with {}", show(start), show(end), range(used));
        let ranges = used[1..].iter().flat_map(|bar| bar.range.iter().flatten().copied());
        if let Some([low, high]) =
            ranges.reduce(|[low, high], [other_low, other_high]| [low.min(other_low), high.max(other_high)])
        {
            note += &format!(", and wicks from {low} to {high}");
        }
        note
    }
}
