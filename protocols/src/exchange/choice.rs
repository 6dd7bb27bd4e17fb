//! The arguments that pick pools: `exchange`, `fee_tier` and `hook`.

use std::str::FromStr;

use alloy_primitives::Address;
use gauntlet_defi::{Names, Token};
use gauntlet_model::{Percent, Problem};
use schemars::JsonSchema;

use super::{AnyPool, BEST, Exchange};
use crate::concentrated::FEE_TIERS;
use crate::{aerodrome, uniswap, uniswap_v2, uniswap_v4};

/// Of the default exchange.
const USUAL_FEE: u32 = 500;
/// Of a pool that `lp_add` opens.
const NEW_POOL_FEE: u32 = 3_000;

/// The exchanges that come with Gauntlet, each with a factory of its own.
const STANDARD: [(&str, Address); 5] = [
    (uniswap::NAME, uniswap::FACTORY),
    (uniswap_v4::NAME, uniswap_v4::POOL_MANAGER),
    (uniswap_v2::NAME, uniswap_v2::FACTORY),
    (aerodrome::NAME, aerodrome::SLIPSTREAM_FACTORY),
    (aerodrome::NAME, aerodrome::FACTORY),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum FeeTier {
    Best,
    /// In parts per million.
    Fee(u32),
    /// The word after the pair in a pool's name, such as `stable` or `CL100`.
    Label(String),
}

impl FeeTier {
    fn picks(&self, pool: AnyPool) -> bool {
        match self {
            Self::Best => true,
            Self::Fee(fee) => pool.market().fee_ppm() == *fee,
            Self::Label(label) => {
                let tier = pool.tier();
                [tier, tier.split('/').next().unwrap_or(tier)]
                    .iter()
                    .any(|own| own.eq_ignore_ascii_case(label))
            }
        }
    }

    /// As it comes between a pair and the word "pool".
    fn shown(&self) -> String {
        match self {
            Self::Best => String::new(),
            Self::Fee(fee) => format!(" {}", Percent::from_ppm(*fee)),
            Self::Label(label) => format!(" {label}"),
        }
    }
}

impl FromStr for FeeTier {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let text = written.trim().to_lowercase();
        let percent = text.parse::<Percent>().ok();
        let is_meant = |fee: &u32| percent == Some(Percent::from_ppm(*fee)) || text.parse() == Ok(*fee);
        let usual = FEE_TIERS.iter().map(|(fee, _)| *fee).find(is_meant);
        let other = percent.filter(|fee| text.ends_with('%') && fee.is_share());
        let has_spacing = |number: &str| number.parse::<u16>().is_ok();
        if text == BEST {
            Ok(Self::Best)
        } else if let Some(fee) = usual.or(other.map(|fee| (fee.fraction() * 1e6).round() as u32)) {
            Ok(Self::Fee(fee))
        } else if ["stable", "volatile", "dynamic"].contains(&text.as_str())
            || text.strip_prefix("cl").is_some_and(has_spacing)
            || text.split_once('/').is_some_and(|(_, spacing)| has_spacing(spacing))
        {
            Ok(Self::Label(written.trim().to_owned()))
        } else {
            Err(format!("`{written}` is not a fee tier: \"0.01%\", \"0.05%\", \"0.3%\", \"1%\" or \"best\""))
        }
    }
}

gauntlet_model::deserialize_from_text!(FeeTier, "a fee tier such as \"0.05%\"");

impl JsonSchema for FeeTier {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "FeeTier".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "string", "format": "tier" })
    }
}

/// Where a tool is to trade, as its arguments have it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Venue<'v> {
    pub exchange: Option<&'v str>,
    pub fee_tier: Option<&'v FeeTier>,
    pub hook: Option<&'v str>,
}

impl Venue<'_> {
    fn name(&self) -> &str {
        self.exchange.map_or(uniswap::NAME, str::trim)
    }

    pub fn is_default(&self) -> bool {
        self.name().eq_ignore_ascii_case(uniswap::NAME)
    }

    pub fn is_best(&self) -> bool {
        self.name().eq_ignore_ascii_case(BEST)
    }

    pub fn exchanges<'a>(&self, names: &Names<'a>) -> Result<Vec<&'a dyn Exchange>, Problem> {
        let name = self.name();
        // A scenario may have declared the same contracts under a name of its own.
        let is_alias = |exchange: &dyn Exchange| {
            STANDARD
                .iter()
                .any(|(known, factory)| known.eq_ignore_ascii_case(name) && *factory == exchange.factory())
        };
        let mut found: Vec<_> = super::all(names.catalog()).collect();
        if found.iter().any(|exchange| exchange.name().eq_ignore_ascii_case(name)) {
            found.retain(|exchange| exchange.name().eq_ignore_ascii_case(name));
        } else {
            found.retain(|exchange| self.is_best() || is_alias(*exchange));
        }
        if found.is_empty() { Err(self.lacking(names)) } else { Ok(found) }
    }

    fn lacking(&self, names: &Names) -> Problem {
        let name = self.name();
        if self.is_default() || self.is_best() {
            let router = uniswap::ROUTER;
            return Problem::new(format!("this world has no Uniswap router: there is no code at {router}"))
                .help("use a fork of Base, or the replica with that protocol in `uses`");
        }
        let problem = match STANDARD.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((name, _)) if names.catalog().adapters().is_unused(name) => {
                Problem::new(format!("this scenario does not use {name}"))
                    .help(format!("run the scenario with uses = [\"{name}\"]"))
            }
            Some((name, factory)) => {
                Problem::new(format!("this world has no {name}: there is no code at {factory}"))
                    .help("use a fork of Base")
            }
            None => {
                let found = super::all(names.catalog()).map(Exchange::name);
                let mut known: Vec<&str> =
                    STANDARD.iter().map(|(name, _)| *name).chain(found).chain([BEST]).collect();
                known.sort_unstable();
                known.dedup();
                Problem::unknown("exchange", name, known)
            }
        };
        problem.at("exchange")
    }

    /// The pools of a pair that it picks, of which there is one at least. With no `fee_tier` that is any, unless the
    /// exchange is the default and `has_usual_fee`.
    pub fn pools<'a>(
        &self,
        names: &Names<'a>,
        [one, other]: [&Token; 2],
        has_usual_fee: bool,
    ) -> Result<Vec<AnyPool<'a>>, Problem> {
        let exchanges = self.exchanges(names)?;
        let hook = self
            .hook
            .map(|hook| names.address(hook.trim()))
            .transpose()
            .map_err(|problem| problem.at("hook"))?;
        let usual = if has_usual_fee && self.is_default() { FeeTier::Fee(USUAL_FEE) } else { FeeTier::Best };
        let tier = self.fee_tier.unwrap_or(&usual);
        let is_of_pair =
            |pool: &AnyPool| pool.is_between(one, other) && pool.hook() == hook.unwrap_or_default();
        let mut pools: Vec<_> =
            exchanges.iter().flat_map(|exchange| exchange.open_pools()).filter(is_of_pair).collect();
        if pools.iter().any(|pool| tier.picks(*pool)) {
            pools.retain(|pool| tier.picks(*pool));
            return Ok(pools);
        }

        let new_tier = if *tier == FeeTier::Best { &FeeTier::Fee(NEW_POOL_FEE) } else { tier };
        let is_as_named = |pool: &AnyPool| pool.tokens().iter().all(|token| [one, other].contains(token));
        let mut unopened = exchanges.iter().flat_map(|exchange| exchange.unopened_pools());
        if let Some(pool) =
            unopened.find(|pool| is_of_pair(pool) && is_as_named(pool) && new_tier.picks(*pool))
        {
            return Ok(vec![pool]);
        }
        let place =
            if self.is_default() || self.is_best() { String::new() } else { format!(" on {}", self.name()) };
        let hooked = self.hook.map(|hook| format!(" with the hook `{hook}`")).unwrap_or_default();
        let (base, quote, tier) = (&one.symbol, &other.symbol, tier.shown());
        let problem = Problem::new(format!("this world has no {base}/{quote}{tier} pool{place}{hooked}"));
        let tiers: Vec<_> = pools.into_iter().map(AnyPool::tier).collect();
        Err(match tiers.as_slice() {
            [] if hook.is_some() => problem
                .help("a hook is one of the scenario's [contracts], and needs exchange = \"uniswap-v4\"")
                .at("hook"),
            [] => problem.help("`via` can route through other tokens").at("token_out"),
            tiers => {
                problem.help(format!("`fee_tier` can be {}, or \"best\"", tiers.join(", "))).at("fee_tier")
            }
        })
    }
}
