//! A law under which failures are common, for importance sampling.
//!
//! It is a mixture of the plain law, of trends that shift a future's whole outline, and of bursts that shift one
//! stretch of a series, which may be anywhere in it. It is fitted to failures by expectation and maximisation.

use std::ops::Range;

use gauntlet_model::Stream;
use rand::Rng;
use statrs::distribution::{ContinuousCDF, Normal};

use super::{Future, Space};

/// The share of futures that are drawn plainly, which bounds every weight.
const PLAIN: f64 = 0.08;
/// The share that is spread over all bursts, whether or not any has been seen to fail.
const ANY_BURST: f64 = 0.07;
/// Each fit: how many trends it has, whether they may be narrowed, and its share. The first is the safest. The others
/// can part ways of failing that it would blur, and hit a small target such as an hour in a week.
const FITS: [(usize, bool, f64); 3] = [(1, false, 0.25), (5, false, 0.35), (2, true, 0.25)];
const ROUNDS: usize = 12;
/// A part of a trend that is fewer standard errors from zero than this is taken for noise.
const SIGNAL: f64 = 2.0;

struct Burst {
    series: Range<usize>,
    width: usize,
    /// How many standard deviations the sum of the stretch is shifted by.
    height: f64,
}

impl Burst {
    /// Wide stretches that nearly coincide are not worth telling apart.
    fn starts(&self) -> impl ExactSizeIterator<Item = usize> {
        (self.series.start..self.series.end + 1 - self.width).step_by(self.width.div_ceil(4))
    }

    /// Its density over the plain one. `sums` are those of all the draws before each place.
    fn ratio(&self, sums: &[f64]) -> f64 {
        let pull = self.height / (self.width as f64).sqrt();
        let logs = self.starts().map(|start| pull * (sums[start + self.width] - sums[start]));
        logs.map(|log| libm::exp(log - self.height * self.height / 2.0)).sum::<f64>()
            / self.starts().len() as f64
    }
}

/// All that a tilt needs to know of a future.
pub(super) struct Features {
    outline: Vec<f64>,
    /// Each burst's density there, over the plain one.
    ratios: Vec<f64>,
}

/// A failure to fit to.
pub(super) struct Example<'a> {
    pub features: &'a Features,
    /// The share of all failures that it stands for.
    pub share: f64,
    /// How many examples tell no more than it does alone.
    pub kin: f64,
}

#[derive(Clone)]
struct Trend {
    share: f64,
    outline: Vec<f64>,
    /// The directions in which it varies less than plain futures do, each with its standard deviation.
    narrowed: Vec<(usize, f64)>,
}

impl Trend {
    /// Its density over the plain one, times its share.
    fn ratio(&self, features: &Features) -> f64 {
        let terms = self.outline.iter().zip(&features.outline);
        let shifted: f64 = terms.map(|(mean, far)| mean * (far - mean / 2.0)).sum();
        let narrowed = self.narrowed.iter().map(|(index, spread)| {
            let off = features.outline[*index] - self.outline[*index];
            off * off * (1.0 - 1.0 / (spread * spread)) / 2.0 - libm::log(*spread)
        });
        self.share * libm::exp(shifted + narrowed.sum::<f64>())
    }
}

pub(super) struct Tilt<'a> {
    space: &'a Space,
    bursts: Vec<Burst>,
    burst_shares: Vec<f64>,
    trends: Vec<Trend>,
}

impl<'a> Tilt<'a> {
    /// Each burst is as high as it would be if it alone were the way to a failure with this chance. It must be fitted.
    pub fn new(space: &'a Space, chance: f64) -> Self {
        let mut bursts = Vec::new();
        for series in &space.series {
            let widths = std::iter::successors(Some(1), |width| Some(width * 2));
            for width in widths.take_while(|width| *width < series.len()).chain([series.len()]) {
                let height = Normal::standard().inverse_cdf(chance * width as f64 / series.len() as f64);
                bursts.extend([height, -height].map(|height| Burst {
                    series: series.clone(),
                    width,
                    height,
                }));
            }
        }
        Self { space, bursts, burst_shares: Vec::new(), trends: Vec::new() }
    }

    pub fn features(&self, future: &Future) -> Features {
        let mut sums = vec![0.0];
        for draw in &*future.draws {
            sums.push(sums[sums.len() - 1] + f64::from(*draw));
        }
        let ratios = self.bursts.iter().map(|burst| burst.ratio(&sums)).collect();
        Features { outline: self.space.outline(future), ratios }
    }

    /// How much likelier a future is by itself than under the tilt.
    pub fn weight(&self, features: &Features) -> f64 {
        let of_trends: f64 = self.trends.iter().map(|trend| trend.ratio(features)).sum();
        let of_bursts: f64 =
            self.burst_shares.iter().zip(&features.ratios).map(|(share, it)| share * it).sum();
        1.0 / (PLAIN + of_trends + of_bursts)
    }

    pub fn draw(&self, random: &mut Stream) -> Future {
        let plain = self.space.plain(random);
        let mut shifts = vec![0.0; self.space.size()];
        let shares = self.trends.iter().map(|trend| trend.share).chain(self.burst_shares.iter().copied());
        match pick(shares, random.random()) {
            Some(index) if index < self.trends.len() => {
                let Trend { outline, narrowed, .. } = &self.trends[index];
                let (mut wanted, own) = (outline.clone(), self.space.outline(&plain));
                narrowed.iter().for_each(|(index, spread)| wanted[*index] -= (1.0 - spread) * own[*index]);
                for (direction, far) in self.space.directions.iter().zip(wanted) {
                    let places = shifts[direction.start..].iter_mut().zip(&direction.parts);
                    places.for_each(|(shift, part)| *shift += far * part);
                }
            }
            Some(index) => {
                let burst = &self.bursts[index - self.trends.len()];
                let start = burst.starts().nth(random.random_range(0..burst.starts().len() as u64) as usize);
                shifts[start.unwrap_or(0)..][..burst.width].fill(burst.height / (burst.width as f64).sqrt());
            }
            None => {}
        }
        let draws = plain.draws.iter().zip(shifts).map(|(draw, shift)| (f64::from(*draw) + shift) as f32);
        Future { draws: draws.collect(), ..plain }
    }

    /// There must be at least one example.
    pub fn fit(&mut self, examples: &[Example], random: &mut Stream) {
        self.burst_shares = vec![ANY_BURST / self.bursts.len() as f64; self.bursts.len()];
        self.trends.clear();
        for (count, narrows, share) in FITS {
            let mut fit = Fit::start(examples, count, random);
            (0..ROUNDS).for_each(|_| fit.improve(examples, narrows));
            self.trends.extend(fit.trends.into_iter().map(|it| Trend { share: it.share * share, ..it }));
            self.burst_shares.iter_mut().zip(fit.burst_shares).for_each(|(sum, own)| *sum += own * share);
        }
    }
}

/// The first place at which the shares add up to more than `lot`.
fn pick(mut shares: impl Iterator<Item = f64>, mut lot: f64) -> Option<usize> {
    shares.position(|share| {
        lot -= share;
        lot < 0.0
    })
}

/// Its shares add up to one.
struct Fit {
    trends: Vec<Trend>,
    burst_shares: Vec<f64>,
}

impl Fit {
    /// Each trend starts half way to an example, and those that the earlier trends explain least are drawn most.
    fn start(examples: &[Example], count: usize, random: &mut Stream) -> Self {
        let mut trends = Vec::<Trend>::new();
        for _ in 0..count {
            let chance = |example: &Example| {
                let explained: f64 = trends.iter().map(|trend| trend.ratio(example.features)).sum();
                example.share / (1.0 + explained).sqrt()
            };
            let chances: Vec<f64> = examples.iter().map(chance).collect();
            let lot = random.random::<f64>() * chances.iter().sum::<f64>();
            let example = &examples[pick(chances.into_iter(), lot).unwrap_or(0)];
            let outline = example.features.outline.iter().map(|far| far / 2.0).collect();
            trends.push(Trend { share: 0.9 / count as f64, outline, narrowed: Vec::new() });
        }
        let bursts = examples[0].features.ratios.len();
        Self { trends, burst_shares: vec![0.1 / bursts as f64; bursts] }
    }

    fn improve(&mut self, examples: &[Example], narrows: bool) {
        let moments = vec![[0.0; 2]; self.trends[0].outline.len()];
        let mut claims = vec![Claim { share: 0.0, noise: 0.0, least_noise: 0.0, moments }; self.trends.len()];
        let mut burst_shares = vec![0.0; self.burst_shares.len()];
        for example @ Example { features, share, .. } in examples {
            let of_trends: Vec<f64> = self.trends.iter().map(|trend| trend.ratio(features)).collect();
            let of_bursts = || self.burst_shares.iter().zip(&features.ratios).map(|(share, it)| share * it);
            let scale = share / (of_trends.iter().sum::<f64>() + of_bursts().sum::<f64>()).max(1e-300);
            burst_shares.iter_mut().zip(of_bursts()).for_each(|(sum, ratio)| *sum += ratio * scale);
            claims.iter_mut().zip(of_trends).for_each(|(claim, ratio)| claim.add(example, ratio * scale));
        }
        *self = Self { trends: claims.iter().map(|claim| claim.trend(narrows)).collect(), burst_shares };
    }
}

/// The part of the examples that one trend explains.
#[derive(Clone)]
struct Claim {
    share: f64,
    /// The variance that a sum over it would have by chance.
    noise: f64,
    /// The same, were no examples kin.
    least_noise: f64,
    /// For each direction, the sums of how far they go and of its square.
    moments: Vec<[f64; 2]>,
}

impl Claim {
    fn add(&mut self, example: &Example, share: f64) {
        self.share += share;
        self.noise += share * share * example.kin;
        self.least_noise += share * share;
        for ([sum, squares], far) in self.moments.iter_mut().zip(&example.features.outline) {
            *sum += share * far;
            *squares += share * far * far;
        }
    }

    fn trend(&self, narrows: bool) -> Trend {
        // Kin may all be in one trend, and then count as one.
        let [count, examples] =
            [self.noise, self.least_noise].map(|noise| (self.share * self.share / noise).max(1.0));
        let mut trend = Trend { share: self.share, outline: Vec::new(), narrowed: Vec::new() };
        for (index, moments) in self.moments.iter().enumerate() {
            let [mean, square] = moments.map(|sum| sum / self.share.max(1e-300));
            // Twice as wide as it seems, and wider still for few examples, since too narrow is much the worse.
            let variance = (square - mean * mean) * (2.0 + 20.0 / examples);
            let is_narrow = narrows && examples >= 5.0 && (1e-8..0.7).contains(&variance);
            trend.narrowed.extend(is_narrow.then(|| (index, variance.sqrt())));
            trend.outline.push(if is_narrow || mean.abs() > SIGNAL / count.sqrt() { mean } else { 0.0 });
        }
        trend
    }
}
