//! `volume`: what others trade in each pool.

use gauntlet_model::{Percent, Price, Problem, from_value};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::Scenario;

/// What a bare amount or table is for.
pub(crate) const MAIN_POOL: &str = "WETH/USDC 0.05%";

/// How others' volume reaches those who provide liquidity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum VolumeAs {
    /// A few large round trips in each step.
    Swaps,
    /// The fees that many small trades would pay.
    Fees,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Volume {
    /// Dollars a day.
    Steady(f64),
    /// In proportion to the size of each step's move: on average so many dollars a day, at this yearly volatility.
    WithMove { usd: f64, volatility: f64 },
    /// A share of a column in the price file of the market `token`.
    Column { token: String, column: String, share: f64, is_in_tokens: bool },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WithMove {
    usd: Price,
    at_volatility: Option<Percent>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Column {
    column: Value,
    share: Percent,
    token: Option<String>,
    unit: Option<Unit>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Usd,
    Token,
}

fn is_one_volume(table: &Map<String, Value>) -> bool {
    ["usd", "at_volatility", "column", "share"].iter().any(|key| table.contains_key(*key))
}

impl Scenario {
    pub(crate) fn read_volumes(&self, written: &Value) -> Result<IndexMap<String, Volume>, Problem> {
        match written {
            Value::Null => Ok(IndexMap::new()),
            Value::Object(pools) if !is_one_volume(pools) => {
                let read = |(pool, it): (&String, &Value)| {
                    Ok((pool.clone(), self.read_volume(pool, it).map_err(|problem| problem.at(pool))?))
                };
                pools.iter().map(read).collect()
            }
            bare => Ok([(MAIN_POOL.to_owned(), self.read_volume(MAIN_POOL, bare)?)].into()),
        }
    }

    fn read_volume(&self, pool: &str, written: &Value) -> Result<Volume, Problem> {
        if !written.is_object() {
            let wrong = |_| {
                Problem::new("this is dollars, above zero, or a table of them by pool")
                    .help("write it like \"20_000_000\"")
            };
            return from_value::<Price>(written).map(|usd| Volume::Steady(usd.to_f64())).map_err(wrong);
        }
        if written["column"].is_null() && written["share"].is_null() {
            let WithMove { usd, at_volatility } = from_value(written)?;
            return match at_volatility.map(Percent::fraction) {
                None => Ok(Volume::Steady(usd.to_f64())),
                Some(..0.001) => {
                    Err(Problem::new("this volatility is at least 0.1% a year").at("at_volatility"))
                }
                Some(volatility) => Ok(Volume::WithMove { usd: usd.to_f64(), volatility }),
            };
        }
        let Column { column, share, token, unit } = from_value(written)?;
        if share <= Percent::ZERO {
            return Err(Problem::new("a share is above zero").at("share"));
        }
        let column = column.as_str().map_or_else(|| column.to_string(), str::to_owned);
        let token = self.market_with_volume(pool, token)?;
        let unit = unit.or_else(|| unit_by_name(&column, &token)).ok_or_else(|| {
            Problem::new(format!("the column `{column}` could be in dollars or in {token}"))
                .help("set unit = \"usd\" or \"token\"")
                .at("column")
        })?;
        Ok(Volume::Column { token, column, share: share.fraction(), is_in_tokens: unit == Unit::Token })
    }

    /// The one that is named, or else the only one with a file, or else that of the pool's first token.
    fn market_with_volume(&self, pool: &str, named: Option<String>) -> Result<String, Problem> {
        let with_files: Vec<_> =
            self.market.iter().filter(|(_, it)| it.has_file()).map(|(name, _)| name).collect();
        let find = |symbol: &str| with_files.iter().find(|name| unwrapped(name) == unwrapped(symbol));
        let found = match (&named, &with_files[..]) {
            (_, []) => {
                return Err(Problem::new("no market has a price file to take this column from").at("column"));
            }
            (Some(name), _) => find(name)
                .ok_or_else(|| Problem::unknown("market with a file", name, &with_files).at("token")),
            (None, [only]) => Ok(only),
            (None, _) => pool.split(['/', ' ']).find_map(find).ok_or_else(|| {
                Problem::new("several markets have a file")
                    .help("say whose column this is with `token`")
                    .at("column")
            }),
        };
        found.map(|name| name.to_string())
    }

    /// The columns that volumes take from a market's file.
    pub(crate) fn volume_columns(&self, market: &str) -> Vec<String> {
        let of_market = self.volumes.values().filter_map(|volume| match volume {
            Volume::Column { token, column, .. } if token == market => Some(column.clone()),
            _ => None,
        });
        of_market.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }
}

/// In lower case, and without what a wrapper puts before a coin's name.
fn unwrapped(symbol: &str) -> String {
    let symbol = symbol.to_lowercase();
    match symbol.as_str() {
        "weth" | "wbtc" | "cbbtc" => symbol[symbol.len() - 3..].to_owned(),
        _ => symbol,
    }
}

fn unit_by_name(column: &str, token: &str) -> Option<Unit> {
    let name = column.to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    match (
        has(&["usd", "quote", "volumeto", "total_volume"]),
        has(&["base", "volumefrom", &unwrapped(token)]),
    ) {
        (true, false) => Some(Unit::Usd),
        (false, true) => Some(Unit::Token),
        _ => None,
    }
}
