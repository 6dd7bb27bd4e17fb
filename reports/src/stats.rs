//! Estimates from a sample of seeds. An interval is at 95% unless it says otherwise, and is absent where the sample is too small.

use serde::Serialize;
use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, StudentsT};

/// The 97.5th percentile of the standard normal.
const Z: f64 = 1.959_963_984_540_054;
/// The share of outcomes that VaR and CVaR are about, unless another is asked for.
pub const TAIL: f64 = 0.05;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

impl Estimate {
    /// With no end of its interval where the figure cannot be.
    #[must_use]
    pub fn within(self, least: f64, most: f64) -> Self {
        Self { interval: self.interval.map(|ends| ends.map(|end| end.clamp(least, most))), ..self }
    }
}

/// Values in rising order: at least one, and all finite.
pub struct Sample {
    values: Vec<f64>,
    /// How many independent values they are worth.
    worth: f64,
}

impl Sample {
    /// `None` if any value is unknown, since the rest would not stand for the whole.
    pub fn of(values: impl IntoIterator<Item = Option<f64>>) -> Option<Self> {
        let mut values: Vec<f64> =
            values.into_iter().map(|value| value.filter(|value| value.is_finite())).collect::<Option<_>>()?;
        values.sort_unstable_by(f64::total_cmp);
        (!values.is_empty()).then_some(Self { worth: values.len() as f64, values })
    }

    /// Where they are worth only so many independent values, which widens its intervals.
    #[must_use]
    pub fn worth(self, worth: f64) -> Self {
        Self { worth: worth.min(self.worth), ..self }
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Between two values it runs in a straight line.
    pub fn quantile(&self, share: f64) -> f64 {
        let place = share * (self.values.len() - 1) as f64;
        let (below, above) = (self.values[place.floor() as usize], self.values[place.ceil() as usize]);
        below + (above - below) * place.fract()
    }

    /// With Student's interval, which misses the true mean with the chance `risk`.
    pub fn mean_at(&self, risk: f64) -> Estimate {
        let count = self.values.len() as f64;
        let value = mean(&self.values);
        let student = StudentsT::new(0.0, 1.0, self.worth - 1.0).ok().filter(|_| self.worth >= 2.0);
        let interval = student.map(|student| {
            // Values that have much in common lie closer to their own mean than to the true one.
            let spread = self.values.iter().map(|one| (one - value) * (one - value)).sum::<f64>() / count;
            let reach = student.inverse_cdf(1.0 - risk / 2.0) * (spread / (self.worth - 1.0)).sqrt();
            [value - reach, value + reach]
        });
        Estimate { value, interval }
    }

    pub fn mean(&self) -> Estimate {
        self.mean_at(0.05)
    }

    /// Its interval is between two of the values, and assumes nothing of their distribution. That takes six.
    pub fn median(&self) -> Estimate {
        let (count, worth) = (self.values.len(), self.worth as u64);
        let ranks: Vec<u64> = (0..worth).collect();
        let outside = Binomial::new(0.5, worth)
            .map_or(0, |coin| ranks.partition_point(|rank| coin.cdf(*rank) <= 0.025));
        let rank = |outside: usize| (outside - 1) * count / worth as usize;
        Estimate {
            value: self.quantile(0.5),
            interval: (outside > 0)
                .then(|| [self.values[rank(outside)], self.values[count - 1 - rank(outside)]]),
        }
    }

    /// VaR and CVaR of gains: the loss that this share are under, and the mean loss of that share, rounded up to whole
    /// values.
    pub fn tail_losses(&self, share: f64) -> [f64; 2] {
        let worst = ((self.values.len() as f64 * share - 1e-9).ceil() as usize).max(1);
        [0.0 - self.quantile(share), 0.0 - mean(&self.values[..worst])]
    }
}

/// Summed from the first value, so that the mean of equal values is that value.
fn mean(values: &[f64]) -> f64 {
    values[0] + values.iter().map(|value| value - values[0]).sum::<f64>() / values.len() as f64
}

/// A share, with Wilson's interval.
pub fn rate(hits: u64, tries: u64) -> Option<Estimate> {
    rate_worth(hits, tries, tries as f64)
}

/// As `rate`, where the tries are worth only so many independent ones.
pub fn rate_worth(hits: u64, tries: u64, worth: f64) -> Option<Estimate> {
    let share = hits as f64 / tries as f64;
    let count = worth.min(tries as f64);
    let middle = share + Z * Z / (2.0 * count);
    let scale = 1.0 + Z * Z / count;
    let reach = Z * (share * (1.0 - share) / count + Z * Z / (4.0 * count * count)).sqrt();
    let interval =
        [((middle - reach) / scale).max(0.0).min(share), ((middle + reach) / scale).min(1.0).max(share)];
    (tries > 0).then_some(Estimate { value: share, interval: Some(interval) })
}

/// The chance that a fair coin would split its tosses as unevenly as this: McNemar's exact test, of the seeds on which
/// only one side passed and only the other.
pub fn chance_of_split(one: u64, other: u64) -> f64 {
    Binomial::new(0.5, one + other).map_or(1.0, |coin| (2.0 * coin.cdf(one.min(other))).min(1.0))
}

/// pass^k: the chance that `k` different episodes of these all pass.
pub fn all_pass(passed: u64, tries: u64, k: u64) -> Option<f64> {
    (k <= tries)
        .then(|| (0..k).map(|drawn| passed.saturating_sub(drawn) as f64 / (tries - drawn) as f64).product())
}
