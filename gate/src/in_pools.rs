//! What pools have made of the liquidity that was put in under a grant.
//!
//! A pool turns one token of a position into the other. Where more of one comes out than went in, and less of another is
//! left, the caps count that as the swap that it was.

use std::collections::{BTreeMap, BTreeSet};

use alloy_primitives::{Address, I256, U256};
use gauntlet_defi::{Portfolio, signed};
use gauntlet_model::record::HoldingKind;

use crate::SharedState;
use crate::effects::Effects;

/// By token: what was put in, less what was taken out or swapped.
#[derive(Clone, Debug, Default)]
pub(crate) struct InPools(BTreeMap<Address, I256>);

impl InPools {
    /// Returns how much of each token the call shows that positions have sold, or bought where it is negative.
    pub fn add_call(&mut self, effects: &Effects, shared: &SharedState) -> Vec<(Address, I256)> {
        let mut withdrawn = BTreeSet::new();
        for (token, added) in effects.liquidity_added() {
            self.add(token, added);
            withdrawn.extend(added.is_negative().then_some(token));
        }
        let mut swapped = Vec::new();
        for bought in withdrawn {
            for sold in Vec::from_iter(self.0.keys().copied()) {
                let sides = self.swap(sold, bought, effects, shared).into_iter().flatten();
                for (token, amount) in sides {
                    self.add(token, -amount);
                    swapped.push((token, amount));
                }
            }
        }
        swapped
    }

    /// How much more has been put in than taken out or swapped.
    pub fn put_in(&self, token: Address) -> U256 {
        self.0.get(&token).and_then(|net| U256::try_from(*net).ok()).unwrap_or_default()
    }

    /// How much of what was put in is no longer there to be taken out.
    pub fn missing(&self, token: Address, portfolio: &Portfolio) -> U256 {
        self.put_in(token).saturating_sub(portfolio.total(HoldingKind::Lp, token))
    }

    /// As much of what is missing of `sold` as pays for the extra of `bought`, at reference prices.
    fn swap(
        &self,
        sold: Address,
        bought: Address,
        effects: &Effects,
        shared: &SharedState,
    ) -> Option<[(Address, I256); 2]> {
        let missing = self.missing(sold, &effects.after);
        let extra = U256::try_from(self.0[&bought].saturating_neg()).ok()?;
        let (missing_usd, extra_usd) = (shared.usd(sold, missing)?, shared.usd(bought, extra)?);
        let usd = missing_usd.min(extra_usd);
        let part = |amount: U256, whole_usd: f64| {
            signed(if usd < whole_usd {
                U256::saturating_from(f64::from(amount) * usd / whole_usd)
            } else {
                amount
            })
        };
        (usd > 0.0).then(|| [(sold, part(missing, missing_usd)), (bought, -part(extra, extra_usd))])
    }

    fn add(&mut self, token: Address, amount: I256) {
        let total = self.0.entry(token).or_default();
        *total = total.saturating_add(amount);
    }
}
