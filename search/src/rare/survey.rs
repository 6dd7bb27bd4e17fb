//! The first descents, which find the ways of failing: one from plain futures, and one from each cliff that may matter.

use super::descent::{Descent, Ending};
use super::lab::Lab;
use super::space::Future;

/// A cliff cannot matter if it is rarer than this share of the failures that are known.
const NEGLIGIBLE: f64 = 0.02;
const FEWEST_MEMBERS: usize = 24;

pub(super) struct Survey {
    pub plain: Descent,
    /// Those that found failures.
    scouts: Vec<Descent>,
    /// The most that failures could add at cliffs where the budget ran out.
    pub unexplored: f64,
}

impl Survey {
    /// `has_enough` tells whether the descent from plain futures leaves no need for more.
    pub fn run<E>(
        lab: &mut Lab<E>,
        size: usize,
        budget: u64,
        has_enough: impl Fn(&Descent) -> bool,
    ) -> Result<Self, E> {
        let cliffs = &lab.space.cliffs;
        let limit = if cliffs.is_empty() { budget / 2 } else { budget * 2 / 5 };
        let plain = Descent::run(lab, None, size, limit)?;
        let mut survey = Self { plain, scouts: Vec::new(), unexplored: 0.0 };
        if has_enough(&survey.plain) {
            return Ok(survey);
        }
        let (size, limit) = ((size / 3).max(FEWEST_MEMBERS), budget * 3 / 5);
        for cliff in cliffs {
            let floor = NEGLIGIBLE * survey.probability();
            if cliff.chance() < floor {
                continue;
            }
            if lab.spent + size as u64 > limit {
                survey.unexplored += cliff.chance();
                continue;
            }
            // It need go no further than where its failures would be too rare to matter.
            let enough =
                (size as f64 * Descent::cost_of(floor / cliff.chance())).ceil().min(limit as f64) as u64;
            let scout = Descent::run(lab, Some(*cliff), size, limit.min(lab.spent + enough))?;
            match scout.ending {
                _ if scout.probability() > 0.0 => survey.scouts.push(scout),
                Ending::OutOfBudget => survey.unexplored += scout.chance / size as f64,
                _ => {}
            }
        }
        Ok(survey)
    }

    pub fn descents(&self) -> impl Iterator<Item = &Descent> {
        std::iter::once(&self.plain).chain(&self.scouts)
    }

    pub fn probability(&self) -> f64 {
        self.descents().map(Descent::probability).sum()
    }

    /// The one whose failures are likeliest.
    pub fn lead(&self) -> &Descent {
        let likeliest =
            self.descents().max_by(|one, other| one.probability().total_cmp(&other.probability()));
        likeliest.unwrap_or(&self.plain)
    }

    /// As [`Descent::by_family`], of them all, with `again` in the place of the one that it repeats. A failure at a cliff
    /// counts for the first scout that was there, and for no other descent.
    pub fn by_family(&self, again: &Descent, share: impl Fn(&Future) -> f64) -> Vec<f64> {
        let cliff_of =
            |future: &Future| self.scouts.iter().find_map(|it| it.cliff.filter(|it| it.has(future)));
        let descents =
            self.descents().map(|descent| if descent.cliff == again.cliff { again } else { descent });
        let terms = descents.flat_map(|descent| {
            descent.by_family(|future| if cliff_of(future) == descent.cliff { share(future) } else { 0.0 })
        });
        terms.collect()
    }
}
