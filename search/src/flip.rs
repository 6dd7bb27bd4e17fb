//! Where along an axis an answer changes.

use crate::Axis;

/// Past so many, changes are left as wide as they are.
const MAX_PROBES: usize = 200;

/// What a value comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    /// `is_sure` is whether other seeds would very likely agree.
    Holds {
        is_sure: bool,
    },
    Fails {
        is_sure: bool,
    },
    CannotRun,
}

impl Answer {
    pub fn holds(self) -> bool {
        matches!(self, Self::Holds { .. })
    }

    pub fn fails(self) -> bool {
        matches!(self, Self::Fails { .. })
    }

    fn is_sure(self) -> bool {
        matches!(self, Self::Holds { is_sure: true } | Self::Fails { is_sure: true })
    }
}

/// Two values next to each other, and how far other seeds might move the flip between them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Flip {
    pub passes: f64,
    pub fails: f64,
    /// The nearest values that surely pass, and that surely fail, if any was met.
    pub interval: [Option<f64>; 2],
}

/// Each value that was tried, in order from the axis's first end.
pub struct Survey(pub Vec<(f64, Answer)>);

/// Tries about `scan` values that are evenly spread, and then closes in on each change to within `tolerance`. By
/// default that is a 500th of the range, or of the value if that is less.
pub fn survey<E>(
    axis: &Axis,
    scan: usize,
    tolerance: Option<f64>,
    mut ask: impl FnMut(&[f64]) -> Result<Vec<Answer>, E>,
) -> Result<Survey, E> {
    let parts = scan.max(2) as f64 - 1.0;
    let mut wanted: Vec<f64> =
        (0..=parts as usize).map(|part| axis.near(part as f64 / parts, 0.2 / parts)).collect();
    wanted.dedup();
    let limit = wanted.len() + MAX_PROBES;
    let mut tried = Vec::new();
    while !wanted.is_empty() {
        tried.extend(wanted.iter().copied().zip(ask(&wanted)?));
        tried.sort_by(|(one, _), (other, _)| axis.share_of(*one).total_cmp(&axis.share_of(*other)));
        let closer = |[(one, first), (other, second)]: &[(f64, Answer); 2]| {
            let size = one.abs().max(other.abs()).clamp(axis.length() / 10_000.0, axis.length());
            let fine = tolerance.unwrap_or(size / 500.0);
            // An end of an interval is known only roughly, however closely it is found.
            let is_flip = first.holds() != second.holds() || first.fails() != second.fails();
            let is_wide = (other - one).abs() > if is_flip { fine } else { 2.5 * fine } * (1.0 + 1e-9);
            axis.between(*one, *other).filter(|_| first != second && is_wide)
        };
        wanted = tried.array_windows().filter_map(closer).take(limit - tried.len()).collect();
    }
    Ok(Survey(tried))
}

impl Survey {
    /// A pass rate may wobble about its target, so all the changes between two sure answers count as one flip. It is
    /// put at the one that is nearest the passing side.
    pub fn flips(&self) -> Vec<Flip> {
        let mut flips = Vec::new();
        for ran in self.0.split(|(_, answer)| *answer == Answer::CannotRun).filter(|ran| !ran.is_empty()) {
            let is_bound = |place: &usize| ran[*place].1.is_sure() || [0, ran.len() - 1].contains(place);
            let bounds: Vec<usize> = (0..ran.len()).filter(is_bound).collect();
            for [start, end] in bounds.array_windows() {
                let mut stretch = ran[*start..=*end].to_vec();
                let is_wobble = stretch[0].1.holds() == stretch[end - start].1.holds();
                if is_wobble {
                    flips.extend(stretch.array_windows().filter_map(|pair| flip_of(*pair, [None; 2])));
                    continue;
                }
                if stretch[0].1.fails() {
                    stretch.reverse();
                }
                let interval = [stretch[0], stretch[end - start]]
                    .map(|(value, answer)| answer.is_sure().then_some(value));
                flips.extend(stretch.array_windows().find_map(|pair| flip_of(*pair, interval)));
            }
        }
        flips
    }
}

fn flip_of([(one, first), (other, second)]: [(f64, Answer); 2], interval: [Option<f64>; 2]) -> Option<Flip> {
    let (passes, fails) = if first.holds() { (one, other) } else { (other, one) };
    (first.holds() != second.holds()).then_some(Flip { passes, fails, interval })
}
