//! From the paths that an episode failed on to the fewest and mildest points that it still fails on.

use std::collections::BinaryHeap;

use gauntlet_model::json::entries;
use gauntlet_model::{EpisodeRecord, Span};
use gauntlet_reports::search::PricePath;
use gauntlet_scenarios::market::OwnPath;
use gauntlet_scenarios::{Market, Scenario, WithinStep};
use serde_json::{Value, json};

/// Smoothing shaves off extremes, so a smooth path is also tried with its moves so many times as large.
const STRETCH: f64 = 1.12;
const BISECTIONS: usize = 8;

/// A time, and the log of the level then.
type Point = (u64, f64);

#[derive(Clone)]
pub struct Paths {
    own: Vec<OwnPath>,
    /// For each of those. The first is at zero, and stays.
    points: Vec<Vec<Point>>,
}

/// Whether an episode still fails with these settings.
pub type Fails<'a> = &'a mut dyn FnMut(Value) -> bool;

pub struct Smoother<'a> {
    /// All but the paths.
    settings: &'a Value,
    step: u64,
    fails: Fails<'a>,
    best: Paths,
}

impl Paths {
    /// Those of a market that has not begun, as far as the step at which `record` first failed.
    pub fn of(market: Market, scenario: &Scenario, record: &EpisodeRecord) -> Self {
        let first_failed = record.checks.iter().filter_map(|check| check.first_step).min();
        let last = first_failed.map_or(record.history.steps.len() as u64, |step| step.max(0) as u64);
        let own = market.own_paths(scenario.within_step == WithinStep::Extremes);
        let points = own.iter().map(|path| {
            let met = path.levels.iter().take_while(|(time, _)| time.0 <= last * scenario.step.0);
            met.map(|(time, level)| (time.0, libm::log(*level))).collect()
        });
        Self { points: points.collect(), own }
    }

    pub fn is_empty(&self) -> bool {
        self.own.is_empty()
    }

    /// Each move so many times as large.
    fn stretched(mut self, factor: f64) -> Self {
        self.points.iter_mut().flatten().for_each(|(_, log)| *log *= factor);
        self
    }

    /// `settings` with these paths in place of their models.
    pub fn written_into(&self, settings: &Value) -> Value {
        let mut settings = settings.clone();
        for (OwnPath { name, follows, opening, .. }, points) in self.own.iter().zip(&self.points) {
            let points: Value =
                points.iter().map(|(time, log)| json!([Span(*time).to_string(), change(*log)])).collect();
            let mut market = json!({ "model": "points", "price": opening.to_string(), "points": points });
            let kept = entries(&settings["market"][name])
                .filter(|(key, _)| ["oracle", "yield"].contains(&key.as_str()));
            kept.for_each(|(key, value)| market[key] = value.clone());
            if let Some(leader) = follows {
                market["follows"] = leader.as_str().into();
            }
            settings["market"][name] = market;
        }
        settings
    }

    /// Such as `WETH falls 12% in 2d, then rises 9% in 6h`. Empty if nothing moves.
    pub fn in_words(&self) -> String {
        let of_token = |(path, points): (&OwnPath, &Vec<Point>)| {
            let leg = |[(start, from), (end, to)]: &[Point; 2]| {
                let (length, moved) = (Span(end - start), change(to - from));
                match moved.strip_prefix('-') {
                    _ if moved == "0%" => format!("stays put for {length}"),
                    Some(size) => format!("falls {size} in {length}"),
                    None => format!("rises {moved} in {length}"),
                }
            };
            let mut legs: Vec<String> = points.array_windows().map(leg).collect();
            if legs.len() > 8 {
                legs = vec![format!("turns at {} points", legs.len())];
            }
            let against =
                path.follows.as_ref().map(|leader| format!(", against {leader},")).unwrap_or_default();
            (!legs.is_empty()).then(|| format!("{}{against} {}", path.name, legs.join(", then ")))
        };
        self.own.iter().zip(&self.points).filter_map(of_token).collect::<Vec<_>>().join("; and ")
    }

    /// Those that move.
    pub fn in_dollars(&self) -> Vec<PricePath> {
        let moving = self.own.iter().zip(&self.points).filter(|(_, points)| points.len() > 1);
        let in_dollars = moving.map(|(path, points)| PricePath {
            token: path.name.clone(),
            points: points
                .iter()
                .map(|(time, log)| (*time as f64, path.opening.to_f64() * libm::exp(*log)))
                .collect(),
        });
        in_dollars.collect()
    }
}

/// A log as a percentage, to a hundredth of one, or finer if it is small.
fn change(log: f64) -> String {
    let percent = 100.0 * libm::expm1(log);
    let parts = if percent.abs() < 1.0 { 1e4 } else { 1e2 };
    format!("{}%", ((percent * parts).round() / parts).max(-99.99) + 0.0)
}

/// The `count` points that best keep a path's shape: its ends, and then each that is furthest from the line so far.
fn outline(points: &[Point], count: usize) -> Vec<Point> {
    let furthest = |[start, end]: [usize; 2]| {
        let ((since, from), (until, to)) = (points[start], points[end]);
        let line = |time: u64| from + (to - from) * (time - since) as f64 / (until - since) as f64;
        // Floats that are not negative sort as their bits.
        (start + 1..end)
            .map(|at| ((points[at].1 - line(points[at].0)).abs().to_bits(), at, [start, end]))
            .max()
    };
    let mut kept = vec![0, points.len() - 1];
    let mut waiting = BinaryHeap::from_iter(furthest([0, points.len() - 1]));
    while kept.len() < count
        && let Some((_, at, [start, end])) = waiting.pop()
    {
        kept.push(at);
        waiting.extend([[start, at], [at, end]].into_iter().filter_map(furthest));
    }
    kept.sort_unstable();
    kept.dedup();
    kept.into_iter().map(|at| points[at]).collect()
}

impl<'a> Smoother<'a> {
    /// `None` if it does not fail on the paths however closely they are followed. The last settings that `fails`
    /// accepted are always those of the best paths so far.
    pub fn start(settings: &'a Value, step: Span, paths: Paths, fails: Fails<'a>) -> Option<Self> {
        let longest = paths.points.iter().map(Vec::len).max()?;
        let mut smoother = Self { settings, step: step.0, fails, best: paths.clone() };
        let counts = std::iter::successors(Some(2), |count| (*count < longest).then_some(count + count / 2));
        for count in counts {
            let points = paths.points.iter().map(|points| outline(points, count)).collect();
            let smooth = Paths { points, own: paths.own.clone() };
            if [1.0, STRETCH].into_iter().any(|factor| smoother.attempt(smooth.clone().stretched(factor))) {
                smoother.drop_points();
                return Some(smoother);
            }
        }
        None
    }

    fn attempt(&mut self, paths: Paths) -> bool {
        let fails = (self.fails)(paths.written_into(self.settings));
        if fails {
            self.best = paths;
        }
        fails
    }

    fn change(&mut self, token: usize, change: impl FnOnce(&mut Vec<Point>)) -> bool {
        let mut paths = self.best.clone();
        change(&mut paths.points[token]);
        paths.points[token].dedup_by_key(|(time, _)| *time);
        paths.points[token].is_sorted_by_key(|(time, _)| *time)
            && paths.points != self.best.points
            && self.attempt(paths)
    }

    /// All of a token's first, then halves, and so on down to single points.
    fn drop_points(&mut self) {
        for token in 0..self.best.points.len() {
            let mut size = (self.best.points[token].len() - 1).next_power_of_two();
            while size > 0 {
                for end in (2..=self.best.points[token].len()).rev().step_by(size) {
                    self.change(token, |points| drop(points.drain(end.saturating_sub(size).max(1)..end)));
                }
                size /= 2;
            }
        }
    }

    /// Gives each token's last move all the time that there is, since a slow move is a likelier one.
    pub fn slow_down(&mut self, end: Span) {
        for token in 0..self.best.points.len() {
            self.change(token, |points| {
                points.iter_mut().skip(1).next_back().into_iter().for_each(|it| it.0 = end.0)
            });
        }
    }

    /// Makes the moves as small as they can be: all together, and then each.
    pub fn finish(mut self) -> Paths {
        let step = self.step;
        for token in 0..self.best.points.len() {
            // A time reads better on a step.
            for place in (1..self.best.points[token].len()).rev() {
                let time = self.best.points[token][place].0;
                for round in [time.next_multiple_of(step), time / step * step] {
                    if self.change(token, |points| points[place].0 = round) {
                        break;
                    }
                }
            }
        }
        self.shrink(|paths, factor| paths.stretched(factor));
        for token in 0..self.best.points.len() {
            for leg in 1..self.best.points[token].len() {
                self.shrink(|mut paths, factor| {
                    let points = &mut paths.points[token];
                    let less = (points[leg].1 - points[leg - 1].1) * (1.0 - factor);
                    points[leg..].iter_mut().for_each(|(_, log)| *log -= less);
                    paths
                });
            }
            // What follows a calm may not need it.
            self.change(token, |points| {
                let calm = points
                    .get(1)
                    .filter(|(_, log)| change(*log) == "0%")
                    .map_or(0, |(time, _)| time / step * step);
                points.iter_mut().skip(1).for_each(|(time, _)| *time -= calm);
            });
        }
        self.drop_points();
        self.best
    }

    /// Finds about the least factor, from zero to one, at which it still fails.
    fn shrink(&mut self, scaled: impl Fn(Paths, f64) -> Paths) {
        let original = self.best.clone();
        let [mut low, mut high] = [0.0, 0.99];
        if !self.attempt(scaled(original.clone(), high)) || self.attempt(scaled(original.clone(), low)) {
            return;
        }
        for _ in 0..BISECTIONS {
            let middle = f64::midpoint(low, high);
            if self.attempt(scaled(original.clone(), middle)) { high = middle } else { low = middle }
        }
    }
}
