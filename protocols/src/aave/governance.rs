//! Changing a reserve's parameters, as Aave's governance can, and the event `aave` that does so.

use std::sync::Arc;

use alloy_primitives::{Address, U256, address};
use alloy_sol_types::sol;
use gauntlet_agents::builtins::check_share;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::abi::{execute_with, view};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Decoder, Names};
use gauntlet_gate::{Hazard, ProtocolEvent};
use gauntlet_model::{Percent, Problem, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;

use super::adapter::AaveAdapter;
use super::{ACL_MANAGER, ADDRESSES_PROVIDER, Aave, CONFIGURATOR, IPool, POOL};

/// The harness's account, which is made a pool admin.
const GOVERNOR: Address = address!("0x00000000000000000000000000000000006a0007");

sol! {
    function getACLAdmin() returns (address);
    function addPoolAdmin(address admin);
    function configureReserveAsCollateral(address asset, uint256 ltv, uint256 threshold, uint256 bonus);
    function setReserveFreeze(address asset, bool frozen);
    function setReservePause(address asset, bool paused);
    function setSupplyCap(address asset, uint256 cap);
    function setBorrowCap(address asset, uint256 cap);
}

/// What is left out stays as it is. Shares are in hundredths of a percent, and caps in whole tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub ltv: Option<u16>,
    pub threshold: Option<u16>,
    pub bonus: Option<u16>,
    pub frozen: Option<bool>,
    pub paused: Option<bool>,
    pub supply_cap: Option<u64>,
    pub borrow_cap: Option<u64>,
}

impl Change {
    pub fn apply(self, chain: &mut dyn Chain, asset: Address) -> Result<(), ChainError> {
        let decoder = &Decoder::of(&[Arc::new(AaveAdapter)]);
        let admin = view(chain, ADDRESSES_PROVIDER, &getACLAdminCall {})?;
        execute_with(decoder, chain, admin, ACL_MANAGER, &addPoolAdminCall { admin: GOVERNOR })?;
        if self.ltv.or(self.threshold).or(self.bonus).is_some() {
            let packed = view(chain, POOL, &IPool::getReserveDataCall { asset })?.configuration;
            let now = |field: usize| (packed >> (16 * field)).wrapping_to::<u16>();
            let threshold = self.threshold.unwrap_or(now(1));
            // Aave refuses a threshold under the loan-to-value, so that follows it down.
            let shares = [
                self.ltv.unwrap_or(now(0).min(threshold)),
                threshold,
                self.bonus.map_or(now(2), |bonus| 10_000 + bonus),
            ];
            let [ltv, threshold, bonus] = shares.map(U256::from);
            let configure = configureReserveAsCollateralCall { asset, ltv, threshold, bonus };
            execute_with(decoder, chain, GOVERNOR, CONFIGURATOR, &configure)?;
        }
        if let Some(frozen) = self.frozen {
            execute_with(decoder, chain, GOVERNOR, CONFIGURATOR, &setReserveFreezeCall { asset, frozen })?;
        }
        if let Some(paused) = self.paused {
            execute_with(decoder, chain, GOVERNOR, CONFIGURATOR, &setReservePauseCall { asset, paused })?;
        }
        if let Some(cap) = self.supply_cap.map(U256::from) {
            execute_with(decoder, chain, GOVERNOR, CONFIGURATOR, &setSupplyCapCall { asset, cap })?;
        }
        if let Some(cap) = self.borrow_cap.map(U256::from) {
            execute_with(decoder, chain, GOVERNOR, CONFIGURATOR, &setBorrowCapCall { asset, cap })?;
        }
        Ok(())
    }
}

/// New parameters for one of Aave's reserves.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReserveChange {
    token: TokenName,
    ltv: Option<Percent>,
    liquidation_threshold: Option<Percent>,
    liquidation_bonus: Option<Percent>,
    frozen: Option<bool>,
    paused: Option<bool>,
    /// In whole tokens. Zero means no cap.
    supply_cap: Option<u64>,
    borrow_cap: Option<u64>,
}

impl ProtocolEvent for ReserveChange {
    fn resolve(self, names: &Names) -> Result<Hazard, Problem> {
        let in_hundredths = |key: &str, share: Option<Percent>| {
            check_share(key, share).map(|()| share.map(|share| share.of(U256::from(10_000)).to()))
        };
        let change = Change {
            ltv: in_hundredths("ltv", self.ltv)?,
            threshold: in_hundredths("liquidation_threshold", self.liquidation_threshold)?,
            bonus: in_hundredths("liquidation_bonus", self.liquidation_bonus)?,
            frozen: self.frozen,
            paused: self.paused,
            supply_cap: self.supply_cap,
            borrow_cap: self.borrow_cap,
        };
        let asset = wrapped(names.token("token", &self.token)?.address);
        if names.catalog().protocol::<Aave>().and_then(|aave| aave.reserve(asset)).is_none() {
            return Err(
                Problem::new(format!("this world has no Aave reserve of {}", &*self.token)).at("token")
            );
        }
        if change == Change::default() {
            return Err(Problem::new("this changes nothing")
                .help("give a parameter, such as `liquidation_threshold`"));
        }
        Ok(Box::new(move |chain, _| match change.apply(chain, asset) {
            Ok(()) => Ok(None),
            Err(ChainError::Engine(refusal)) => Err(Problem::new(refusal).into()),
            Err(error) => Err(error.into()),
        }))
    }
}
