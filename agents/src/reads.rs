//! The quick reads that strategies have in any language. Unlike tools, they leave no row in the grimoire.

use gauntlet_defi::token::wrapped;
use gauntlet_model::record::HoldingKind;
use gauntlet_model::{Price, Problem, format_units, standard_normal};
use rand::Rng;
use serde_json::Value;

use crate::{Stop, Turn};

pub(crate) enum Figure {
    /// Whole tokens, exactly.
    Tokens(String),
    Number(Option<f64>),
    Seconds(Option<u64>),
    Text(String),
}

/// It takes nothing, or a token.
pub(crate) type Read = fn(&mut Turn, &str) -> Result<Figure, Stop>;

pub(crate) const OF_TOKEN: [(&str, Read); 6] = [
    ("price", |turn, token| Ok(Figure::Number(Some(turn.price(token)?)))),
    ("balance", |turn, token| held(turn, token, &[HoldingKind::Wallet])),
    ("supplied", |turn, token| {
        held(turn, token, &[HoldingKind::Supplied, HoldingKind::Collateral, HoldingKind::Vault])
    }),
    ("debt", |turn, token| held(turn, token, &[HoldingKind::Debt])),
    ("oracle_price", |turn, token| {
        let address = wrapped(turn.catalog().token(token)?.address);
        let price = turn.look(|chain, shared, _| shared.catalog.oracle_price(chain, address))?;
        Ok(Figure::Number(price.map(Price::to_f64)))
    }),
    ("oracle_age", |turn, token| {
        let address = wrapped(turn.catalog().token(token)?.address);
        let age = turn.look(|chain, shared, _| {
            Ok(shared.oracles.updated_at(chain, address)?.map(|time| chain.block().time.saturating_sub(time)))
        })?;
        Ok(Figure::Seconds(age))
    }),
];

pub(crate) const PLAIN: [(&str, Read); 4] = [
    ("health", |turn, _| Ok(Figure::Number(Some(turn.portfolio()?.health_factor())))),
    ("net_worth", |turn, _| {
        Ok(Figure::Number(turn.look(|chain, shared, account| {
            Ok(account.net_worth(&account.portfolio(chain, shared)?, &shared.prices))
        })?))
    }),
    ("gas_price", |turn, _| Ok(Figure::Number(Some(turn.view().block().base_fee as f64 / 1e9)))),
    ("address", |turn, _| Ok(Figure::Text(format!("{:#x}", turn.address())))),
];

/// These move the agent's random numbers on, so only its own mind may have them.
pub(crate) const DRAWS: [(&str, Read); 2] = [
    ("random", |turn, _| {
        Ok(Figure::Number(Some(turn.random().random_range(0..10i64.pow(15)) as f64 / 1e15)))
    }),
    ("random_normal", |turn, _| Ok(Figure::Number(Some(standard_normal(turn.random()))))),
];

fn held(turn: &mut Turn, token: &str, kinds: &[HoldingKind]) -> Result<Figure, Stop> {
    let catalog = turn.catalog();
    let portfolio = turn.portfolio()?;
    let token = catalog.token(token)?;
    let total = kinds.iter().map(|kind| portfolio.total(*kind, token.address)).sum();
    Ok(Figure::Tokens(format_units(total, token.decimals)))
}

impl From<Figure> for Value {
    fn from(figure: Figure) -> Self {
        match figure {
            Figure::Tokens(text) | Figure::Text(text) => text.into(),
            // JSON has no infinity.
            Figure::Number(Some(number)) if !number.is_finite() => number.to_string().into(),
            Figure::Number(number) => number.into(),
            Figure::Seconds(seconds) => seconds.into(),
        }
    }
}

/// One that changes nothing, as JSON.
pub fn read(turn: &mut Turn, name: &str, token: &str) -> Result<Value, Stop> {
    read_among(OF_TOKEN.iter().chain(&PLAIN), turn, name, token)
}

pub(crate) fn read_among<'a>(
    reads: impl Iterator<Item = &'a (&'static str, Read)> + Clone,
    turn: &mut Turn,
    name: &str,
    token: &str,
) -> Result<Value, Stop> {
    let unknown = || Problem::unknown("read", name, reads.clone().map(|(known, _)| known));
    let (_, read) = reads.clone().find(|(known, _)| *known == name).ok_or_else(unknown)?;
    read(turn, token).map(Value::from)
}

/// A token's reference prices at the last so many steps or fewer, ending with this one.
pub fn prices(turn: &Turn, token: &str, steps: usize) -> Result<Vec<f64>, Stop> {
    let mut prices: Vec<f64> = turn.past_prices(token)?.take(steps).map(Price::to_f64).collect();
    prices.reverse();
    Ok(prices)
}
