//! A `[market.TOKEN]` table.

use gauntlet_model::{Percent, Price, Problem};
use serde::Deserialize;
use serde_json::Value;

use super::path::{Path, Points};

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TokenMarket {
    model: Option<Model>,
    /// The opening price; by default the world's.
    pub(super) price: Option<Price>,
    volatility: Option<Percent>,
    drift: Option<Percent>,
    points: Option<Value>,
    between: Option<Between>,
    scaled: Option<bool>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Model {
    #[default]
    Constant,
    Gbm,
    Points,
}

/// What the price does between two points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Between {
    #[default]
    Line,
    Hold,
}

impl TokenMarket {
    /// The token's path and its opening price, given the price that it would otherwise open at.
    pub(super) fn path(&self, usual: Option<Price>) -> Result<(Path, Option<Price>), Problem> {
        self.refuse_unused_keys()?;
        let opening = self.price.or(usual);
        let missing = |key: &str| Problem::new(format!("this model needs `{key}`")).at("model");
        let path = match self.model.unwrap_or_default() {
            Model::Constant => return Ok((Path::Constant, opening)),
            Model::Gbm => {
                let volatility = self.volatility.ok_or_else(|| missing("volatility"))?.fraction();
                if !(0.0..=100.0).contains(&volatility) {
                    return Err(Problem::new("volatility is from 0% to 10000% a year").at("volatility"));
                }
                Path::Random { volatility, drift: self.drift.unwrap_or_default().fraction() }
            }
            Model::Points => {
                let written = self.points.as_ref().ok_or_else(|| missing("points"))?;
                let points =
                    Points::read(written, self.between.unwrap_or_default()).map_err(|p| p.at("points"))?;
                // Dollar prices stand as written, unless the scenario says where to open.
                let scaled = self.scaled.unwrap_or(self.price.is_some());
                let opening =
                    points.opening().filter(|_| !scaled).or(opening).ok_or_else(no_opening_price)?;
                return Ok((points.relative_to(opening), Some(opening)));
            }
        };
        Ok((path, Some(opening.ok_or_else(no_opening_price)?)))
    }

    /// A key that the model would ignore is a mistake, most likely a missing `model`.
    fn refuse_unused_keys(&self) -> Result<(), Problem> {
        let keys: [(&str, bool, &[Model]); 5] = [
            ("volatility", self.volatility.is_some(), &[Model::Gbm]),
            ("drift", self.drift.is_some(), &[Model::Gbm]),
            ("points", self.points.is_some(), &[Model::Points]),
            ("between", self.between.is_some(), &[Model::Points]),
            ("scaled", self.scaled.is_some(), &[Model::Points]),
        ];
        let model = self.model.unwrap_or_default();
        let name = |model: Model| format!("{model:?}").to_lowercase();
        match keys.iter().find(|(_, is_set, models)| *is_set && !models.contains(&model)) {
            Some((key, _, models)) => {
                Err(Problem::new(format!("the {} model does not use `{key}`", name(model)))
                    .help(format!("set model = \"{}\"", name(models[0])))
                    .at(key))
            }
            None => Ok(()),
        }
    }
}

pub(super) fn no_opening_price() -> Problem {
    Problem::new("this world has no price for this token to start from")
        .help("give its [market] table a `price`")
}
