//! A `[market.TOKEN]` table.

use std::sync::Arc;

use gauntlet_model::{Date, Decimal, Percent, Price, Problem, Span};
use serde::Deserialize;
use serde_json::Value;

use super::Resolve;
use super::course::Replay;
use super::history::Recorded;
use super::oracle::OracleRules;
use super::path::{Jumps, Path, Points};
use crate::Scenario;
use crate::prices::{DateOrder, Layout, Stamp};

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
    /// A date, or a range such as "2021-01-01..2023-06-01" in which each seed has a start of its own.
    #[schemars(with = "Option<String>")]
    pub(super) from: Option<Start>,
    /// How much of the history is drawn at a time.
    pub(super) block: Option<Span>,
    /// The pool whose swaps give the price. By default, the token's deepest.
    pool: Option<String>,
    /// Written by Gauntlet: what it read from the file or the chain.
    #[schemars(with = "Option<Value>")]
    pub(crate) recorded: Option<Recorded>,
    /// How much its exchange rate grows in a year.
    r#yield: Option<Percent>,
    /// A name, or a number counted from 1.
    column: Option<Value>,
    /// The column of times, likewise.
    time_column: Option<Value>,
    stamped: Option<Stamp>,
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
    Bootstrap,
    Chain,
}

impl Model {
    fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// Where in a file a scenario starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Start {
    At(Date),
    Between(Date, Date),
}

impl Start {
    /// In Unix seconds.
    pub fn bounds(self) -> [u64; 2] {
        match self {
            Self::At(date) => [date.0; 2],
            Self::Between(first, last) => [first.0, last.0],
        }
    }
}

impl std::str::FromStr for Start {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Some((first, last)) = text.split_once("..") else { return text.parse().map(Self::At) };
        match (first.parse::<Date>()?, last.trim_start_matches(['.', '=']).parse::<Date>()?) {
            (first, last) if first < last => Ok(Self::Between(first, last)),
            _ => Err(format!("in `{text}`, the second date is not after the first")),
        }
    }
}

gauntlet_model::deserialize_from_text!(Start, "a date such as \"2025-10-10\", or two with `..` between them");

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
            Model::File | Model::Bootstrap | Model::Chain => {
                let unrecorded = || match self.model {
                    Some(Model::Chain) => Problem::new("the chain's own history needs a fork").at("model"),
                    _ => missing("file"),
                };
                let recorded = self.recorded.as_ref().ok_or_else(unrecorded)?;
                let history = Arc::new(recorded.read()?);
                let is_scaled = self.scaled.unwrap_or(!self.is_of_chain() || self.price.is_some());
                let opening = if is_scaled { opening } else { Some(Price::from_f64(history.price(0))) };
                let Recorded { reach, stride, .. } = *recorded;
                let model = self.model.unwrap_or_default().name();
                let source = self.file.clone().or(recorded.pool.clone()).unwrap_or_default();
                let replay = Replay { history, reach, stride, block: self.block, is_scaled, model, source };
                return Ok((Path::History(replay), Some(opening.ok_or_else(no_opening_price)?)));
            }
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
        let quote = self.recorded.as_ref().filter(|_| self.is_of_chain()).and_then(|it| it.quote.as_deref());
        match self.follows.as_deref().or(quote) {
            None => Ok(usual.filter(|_| self.model.unwrap_or_default() == Model::Constant)),
            Some("none") => Ok(None),
            Some(name) => resolve(name).map(Some).map_err(|problem| problem.at("follows")),
        }
    }

    /// The log of the factor by which its exchange rate grows in a year.
    pub(super) fn growth(&self) -> Result<f64, Problem> {
        match self.r#yield.unwrap_or_default().fraction() {
            yearly @ -0.99..=100.0 => Ok(libm::log1p(yearly)),
            _ => Err(Problem::new("a yield is from -99% to 10000% a year").at("yield")),
        }
    }

    /// Whether its `price` is overruled.
    pub(super) fn ignores_price(&self) -> bool {
        self.price.is_some() && self.scaled == Some(false) && self.recorded.is_some()
    }

    #[doc(hidden)]
    pub fn has_file(&self) -> bool {
        self.file.is_some()
    }

    /// Whether its path is what happened on the forked chain.
    #[doc(hidden)]
    pub fn is_of_chain(&self) -> bool {
        self.model == Some(Model::Chain)
    }

    /// The pool that the scenario names for that path.
    #[doc(hidden)]
    pub fn pool(&self) -> Option<&str> {
        self.pool.as_deref()
    }

    #[doc(hidden)]
    pub fn recorded(&self) -> Option<&Recorded> {
        self.recorded.as_ref()
    }

    /// Its price file, and how to read it.
    pub(super) fn file(&self) -> Result<Option<(String, Layout)>, Problem> {
        self.refuse_unused_keys()?;
        let Some(name) = &self.file else { return Ok(None) };
        if self.decimal.is_some_and(|mark| !".,".contains(mark)) {
            return Err(Problem::new("the decimal mark is \".\" or \",\"").at("decimal"));
        }
        if self.model == Some(Model::Bootstrap) && self.block.is_none() {
            return Err(Problem::new("this model needs `block`").help("try block = \"2d\"").at("model"));
        }
        let [column, time_column] = [&self.column, &self.time_column].map(|column| {
            column.as_ref().map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))
        });
        let Self { dates, decimal, stamped, .. } = *self;
        Ok(Some((name.clone(), Layout { column, dates, decimal, time_column, stamped, volumes: Vec::new() })))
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
            ("scaled", self.scaled.is_some(), &[Points, File, Bootstrap, Chain]),
            ("file", self.file.is_some(), &[File, Bootstrap]),
            ("from", self.from.is_some(), &[File, Bootstrap]),
            ("column", self.column.is_some(), &[File, Bootstrap]),
            ("time_column", self.time_column.is_some(), &[File, Bootstrap]),
            ("stamped", self.stamped.is_some(), &[File, Bootstrap]),
            ("dates", self.dates.is_some(), &[File, Bootstrap]),
            ("decimal", self.decimal.is_some(), &[File, Bootstrap]),
            ("block", self.block.is_some(), &[Bootstrap]),
            ("pool", self.pool.is_some(), &[Chain]),
        ];
        let model = self.model.unwrap_or_default();
        if model == Chain && self.from.is_some() {
            let help = "it starts at the fork's block: set `date` under [world]";
            return Err(Problem::new("the chain model does not use `from`").help(help).at("from"));
        }
        match keys.iter().find(|(_, is_set, models)| *is_set && !models.contains(&model)) {
            Some((key, _, models)) => {
                Err(Problem::new(format!("the {} model does not use `{key}`", model.name()))
                    .help(format!("set model = \"{}\"", models[0].name()))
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
