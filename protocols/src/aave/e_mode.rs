//! E-modes: categories of tokens that move together, and so back each other on better terms.

use std::str::FromStr;

use alloy_primitives::{Address, U256};
use gauntlet_chain::{ChainError, View, if_stored};
use gauntlet_defi::Names;
use gauntlet_defi::abi::{try_view, view};
use gauntlet_gate::{Arguments, Refusal, Wallet, WriteTool};
use gauntlet_model::Problem;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::tools::{aave, health};
use super::{IPool, POOL, Reserve};

/// Aave's own data provider stops looking after so many ids in a row that are not in use.
const MOST_MISSES: usize = 3;

pub(super) struct Category {
    pub id: u8,
    pub label: String,
    pub ltv: u16,
    threshold: u16,
}

/// None before v3.2, which gave them their getters.
pub(super) fn categories(chain: &mut dyn View) -> Result<Vec<Category>, ChainError> {
    let mut categories = Vec::new();
    let mut misses = 0;
    for id in 1..=u8::MAX {
        match try_view(chain, POOL, &IPool::getEModeCategoryCollateralConfigCall { id })? {
            Some(terms) if terms.liquidationThreshold > 0 => {
                let label = view(chain, POOL, &IPool::getEModeCategoryLabelCall { id })?;
                categories.push(Category {
                    id,
                    label,
                    ltv: terms.ltv,
                    threshold: terms.liquidationThreshold,
                });
                misses = 0;
            }
            _ if misses + 1 == MOST_MISSES => break,
            _ => misses += 1,
        }
    }
    Ok(categories)
}

impl Category {
    fn has_collateral(&self, chain: &mut dyn View, reserve: &Reserve) -> Result<bool, ChainError> {
        let bitmap = view(chain, POOL, &IPool::getEModeCategoryCollateralBitmapCall { id: self.id })?;
        Ok(bitmap >> reserve.data(chain)?.id & 1 == 1)
    }

    fn lends(&self, chain: &mut dyn View, reserve: &Reserve) -> Result<bool, ChainError> {
        let bitmap = view(chain, POOL, &IPool::getEModeCategoryBorrowableBitmapCall { id: self.id })?;
        Ok(bitmap >> reserve.data(chain)?.id & 1 == 1)
    }
}

/// The category that lends the most of `debt` against `collateral`, if one lends more than the reserve does by itself.
pub(super) fn best_for(
    chain: &mut dyn View,
    collateral: &Reserve,
    debt: &Reserve,
) -> Result<Option<Category>, ChainError> {
    let mut ltv: u16 = collateral.data(chain)?.configuration.wrapping_to();
    let mut best = None;
    for category in categories(chain)? {
        if category.ltv > ltv && category.has_collateral(chain, collateral)? && category.lends(chain, debt)? {
            ltv = category.ltv;
            best = Some(category);
        }
    }
    Ok(best)
}

/// The share of a token's value that counts towards this account's health.
pub(super) fn threshold_for(
    chain: &mut dyn View,
    user: Address,
    reserve: &Reserve,
) -> Result<f64, ChainError> {
    let id =
        if_stored(try_view(chain, POOL, &IPool::getUserEModeCall { user }))?.flatten().unwrap_or_default();
    if !id.is_zero()
        && let Some(category) = categories(chain)?.into_iter().find(|category| id == U256::from(category.id))
        && category.has_collateral(chain, reserve)?
    {
        return Ok(f64::from(category.threshold) / 1e4);
    }
    reserve.liquidation_threshold(chain)
}

/// An id or a label, as it was written.
#[derive(Clone)]
pub(super) struct CategoryName(pub String);

impl FromStr for CategoryName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self(text.trim().to_owned()))
    }
}

gauntlet_model::deserialize_from_text!(CategoryName, "the id or the label of an e-mode");

impl CategoryName {
    /// The id and the label. 0 is no e-mode.
    fn among(&self, known: &[Category]) -> Result<(u8, String), Problem> {
        if self.0 == "0" || self.0.eq_ignore_ascii_case("none") {
            return Ok((0, "none".to_owned()));
        }
        let plain = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let is_it = |category: &&Category| {
            self.0.parse() == Ok(category.id) || plain(&category.label) == plain(&self.0)
        };
        if let Some(category) = known.iter().find(is_it) {
            return Ok((category.id, category.label.clone()));
        }
        let listed: Vec<_> =
            known.iter().map(|category| format!("{} \"{}\"", category.id, category.label)).collect();
        let problem = match listed.as_slice() {
            [] => Problem::new("this world's Aave has no e-modes")
                .help("the second replica and forks of Base have them"),
            listed => Problem::new(format!("there is no e-mode `{}`", self.0))
                .help(format!("there are {}", listed.join(", "))),
        };
        Err(problem.at("category"))
    }
}

/// Puts the agent's Aave account in an e-mode, in which tokens that move together back each other on better terms.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SetEMode {
    /// An id, or a label such as "wstETH/WETH". 0 or "none" leaves e-mode.
    #[schemars(with = "String", extend("format" = "category"))]
    category: CategoryName,
}

impl Arguments for SetEMode {
    const MEETS_POOLS: bool = false;
    const RETURNS: &str = "category (its id), label, health_factor (null with no debt)";

    fn check(&self, names: &Names) -> Result<(), Problem> {
        aave(names)?.e_modes.as_ref().map_or(Ok(()), |known| self.category.among(known).map(drop))
    }
}

impl WriteTool for SetEMode {
    fn write(self, wallet: &mut Wallet) -> Result<Value, Refusal> {
        aave(&wallet.names())?;
        let (id, label) = self.category.among(&categories(wallet.view())?)?;
        wallet.send(POOL, &IPool::setUserEModeCall { categoryId: id })?;
        Ok(json!({ "category": id, "label": label, "health_factor": health(wallet)? }))
    }
}
