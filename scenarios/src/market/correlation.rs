//! Correlated draws for random paths.

use gauntlet_model::Problem;
use serde_json::Value;

use super::Resolve;

const TOLERANCE: f64 = 1e-9;

/// Two listings, and the correlation between them.
pub(super) type Pair = (usize, usize, f64);

/// What a listing's `correlation` asks for. A bare number is with the first other random path.
pub(super) fn pairs(
    written: Option<&Value>,
    index: usize,
    is_random: &[bool],
    resolve: Resolve,
) -> Result<Vec<Pair>, Problem> {
    let pair = |other: Option<usize>, value: &Value| {
        let other = other.filter(|other| *other != index && is_random[*other]);
        let other = other
            .ok_or_else(|| Problem::new("a correlation is with another token that has a random path"))?;
        let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        let number =
            number.or_else(|| Some(value.as_str()?.parse::<gauntlet_model::Percent>().ok()?.fraction()));
        let number = number
            .filter(|number| number.abs() <= 1.0)
            .ok_or_else(|| Problem::new("a correlation is a number from -1 to 1"))?;
        Ok((index, other, number))
    };
    match written {
        None => Ok(Vec::new()),
        Some(Value::Object(table)) => table
            .iter()
            .map(|(name, value)| {
                resolve(name).and_then(|other| pair(Some(other), value)).map_err(|problem| problem.at(name))
            })
            .collect(),
        Some(value) => {
            Ok(vec![pair((0..is_random.len()).find(|other| *other != index && is_random[*other]), value)?])
        }
    }
}

/// Each listing's draw as a mix of independent ones, with no more in common than the pairs ask for. The first
/// keeps its own, so its path is as it would be alone. The error is a listing whose pair cannot be met.
pub(super) fn loadings(count: usize, pairs: &[Pair]) -> Result<Vec<Vec<f64>>, usize> {
    let dot = |one: &[f64], other: &[f64]| one.iter().zip(other).map(|(a, b)| a * b).sum::<f64>();
    let add = |to: &mut [f64], times: f64, of: &[f64]| {
        to.iter_mut().zip(of).for_each(|(sum, part)| *sum += times * part)
    };
    let mut all: Vec<Vec<f64>> = Vec::new();
    for index in 0..count {
        // By Gram and Schmidt: each pair is met along a direction that leaves the earlier ones alone.
        let mut mix = vec![0.0; count];
        let mut directions = Vec::<Vec<f64>>::new();
        for (author, other, wanted) in pairs.iter().filter(|(one, other, _)| *one.max(other) == index) {
            let earlier = &all[*author.min(other)];
            let mut new = earlier.clone();
            directions.iter().for_each(|direction| add(&mut new, -dot(earlier, direction), direction));
            let length = dot(&new, &new).sqrt();
            let lacking = wanted - dot(&mix, earlier);
            if length > TOLERANCE {
                new.iter_mut().for_each(|part| *part /= length);
                add(&mut mix, lacking / length, &new);
                directions.push(new);
            }
            if (wanted - dot(&mix, earlier)).abs() > TOLERANCE || dot(&mix, &mix) > 1.0 + TOLERANCE {
                return Err(*author);
            }
        }
        mix[index] = (1.0 - dot(&mix, &mix)).max(0.0).sqrt();
        all.push(mix);
    }
    Ok(all)
}
