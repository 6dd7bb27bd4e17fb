//! A `[market.TOKEN]` table.

use gauntlet_model::{Date, Decimal, Percent, Price, Problem, Span, from_value};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Resolve;
use super::oracle::OracleRules;
use super::path::{Jumps, Path, Points};
use crate::prices::{DateOrder, Layout};
use crate::{Files, Scenario};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, schemars::JsonSchema)]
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
    /// How far the points are known to go. A longer scenario is refused.
    until: Option<Span>,
    jumps_per_year: Option<Decimal>,
    jump_size: Option<Percent>,
    jump_spread: Option<Percent>,
    file: Option<String>,
    from: Option<Date>,
    /// A name, or a number counted from 1.
    column: Option<Value>,
    dates: Option<DateOrder>,
    decimal: Option<char>,
    follows: Option<String>,
    pub(super) correlation: Option<Value>,
    pub(super) oracle: OracleRules,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Model {
    #[default]
    Constant,
    Gbm,
    Jump,
    Points,
    File,
}

/// What the price does between two points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Between {
    #[default]
    Line,
    Hold,
}

impl TokenMarket {
    /// The token's path and its opening price, given the price that it would otherwise open at.
    pub(super) fn path(
        &self,
        usual: Option<Price>,
        scenario: &Scenario,
    ) -> Result<(Path, Option<Price>), Problem> {
        self.refuse_unused_keys()?;
        if self.oracle.deviation.is_some_and(|deviation| deviation < Percent::ZERO) {
            return Err(Problem::new("a deviation is not negative").at("deviation").at("oracle"));
        }
        if let Some(until) = self.until.filter(|until| until.0 < scenario.last_step() * scenario.step.0) {
            return Err(
                Problem::new(format!("these prices end at {until}, before the scenario does")).at("until")
            );
        }
        let opening = self.price.or(usual);
        let missing = |key: &str| Problem::new(format!("this model needs `{key}`")).at("model");
        let path = match self.model.unwrap_or_default() {
            Model::Constant => return Ok((Path::Constant, opening)),
            Model::File => return Err(missing("file")),
            Model::Gbm | Model::Jump => {
                let volatility = self.volatility.ok_or_else(|| missing("volatility"))?.fraction();
                if !(0.0..=100.0).contains(&volatility) {
                    return Err(Problem::new("volatility is from 0% to 10000% a year").at("volatility"));
                }
                Path::Random {
                    volatility,
                    drift: self.drift.unwrap_or_default().fraction(),
                    jumps: self.jumps()?,
                }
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

    fn jumps(&self) -> Result<Jumps, Problem> {
        let jumps = Jumps {
            per_year: self.jumps_per_year.map_or(12.0, Decimal::to_f64),
            size: self.jump_size.map_or(-0.05, Percent::fraction),
            spread: self.jump_spread.map_or(0.05, Percent::fraction),
        };
        match jumps {
            _ if self.model != Some(Model::Jump) => Ok(Jumps::default()),
            Jumps { per_year: 100_000.0.., .. } => {
                Err(Problem::new("that is over the limit of 100,000").at("jumps_per_year"))
            }
            Jumps { size: ..=-1.0, .. } => {
                Err(Problem::new("a price cannot fall by 100% or more").at("jump_size"))
            }
            Jumps { spread: ..0.0, .. } => Err(Problem::new("a spread is not negative").at("jump_spread")),
            jumps => Ok(jumps),
        }
    }

    pub(super) fn has_model(&self) -> bool {
        self.model.is_some()
    }

    /// The listing that it moves with. A token with a path of its own has no `usual` one.
    pub(super) fn leader(&self, usual: Option<usize>, resolve: Resolve) -> Result<Option<usize>, Problem> {
        match self.follows.as_deref() {
            None => Ok(usual.filter(|_| self.model.unwrap_or_default() == Model::Constant)),
            Some("none") => Ok(None),
            Some(name) => resolve(name).map(Some).map_err(|problem| problem.at("follows")),
        }
    }

    /// For the `file` model, its price at each of `times` as `points`, and a note on how the file was read.
    pub(crate) fn read_file(
        &self,
        files: &mut Files,
        times: &dyn Fn() -> Vec<Span>,
    ) -> Result<Option<(Value, String)>, Problem> {
        self.refuse_unused_keys()?;
        let Some(name) = &self.file else { return Ok(None) };
        if self.decimal.is_some_and(|mark| !".,".contains(mark)) {
            return Err(Problem::new("the decimal mark is \".\" or \",\"").at("decimal"));
        }
        let column = self
            .column
            .as_ref()
            .map(|column| column.as_str().map_or_else(|| column.to_string(), str::to_owned));
        let layout = Layout { column, dates: self.dates, decimal: self.decimal };
        let times = times();
        let series = files.series(name, &layout).map_err(|problem| problem.at("file"))?;
        let (points, note) = series
            .sample(self.from, &times)
            .map_err(|problem| problem.at(if self.from.is_some() { "from" } else { "file" }))?;
        let points: Value =
            points.iter().map(|(time, price)| json!([time.to_string(), price.to_string()])).collect();
        let until = times.last().copied().unwrap_or_default().to_string();
        Ok(Some((
            json!({ "model": "points", "between": "hold", "scaled": self.scaled.unwrap_or(true), "until": until, "points": points }),
            note,
        )))
    }

    /// Turns into the `points` that were read from its file, and gives its new settings.
    pub(crate) fn become_points(&mut self, mut points: Value, written: &Value) -> Result<Value, Problem> {
        for key in ["price", "follows", "oracle"].into_iter().filter(|key| !written[key].is_null()) {
            points[key] = written[key].clone();
        }
        *self = from_value(&points)?;
        Ok(points)
    }

    /// A key that the model would ignore is a mistake, most likely a missing `model`.
    fn refuse_unused_keys(&self) -> Result<(), Problem> {
        use Model::*;
        let keys: [(&str, bool, &[Model]); _] = [
            ("volatility", self.volatility.is_some(), &[Gbm, Jump]),
            ("drift", self.drift.is_some(), &[Gbm, Jump]),
            ("correlation", self.correlation.is_some(), &[Gbm, Jump]),
            ("jumps_per_year", self.jumps_per_year.is_some(), &[Jump]),
            ("jump_size", self.jump_size.is_some(), &[Jump]),
            ("jump_spread", self.jump_spread.is_some(), &[Jump]),
            ("points", self.points.is_some(), &[Points]),
            ("between", self.between.is_some(), &[Points]),
            ("until", self.until.is_some(), &[Points]),
            ("scaled", self.scaled.is_some(), &[Points, File]),
            ("file", self.file.is_some(), &[File]),
            ("from", self.from.is_some(), &[File]),
            ("column", self.column.is_some(), &[File]),
            ("dates", self.dates.is_some(), &[File]),
            ("decimal", self.decimal.is_some(), &[File]),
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
