//! Changing a reserve's parameters, as Aave's governance can.

use alloy_primitives::{Address, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::{Chain, ChainError};

use super::{ACL_MANAGER, ADDRESSES_PROVIDER, CONFIGURATOR, IPool, POOL};
use crate::abi::{execute, view};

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
        let admin = view(chain, ADDRESSES_PROVIDER, &getACLAdminCall {})?;
        execute(chain, admin, ACL_MANAGER, &addPoolAdminCall { admin: GOVERNOR })?;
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
            execute(
                chain,
                GOVERNOR,
                CONFIGURATOR,
                &configureReserveAsCollateralCall { asset, ltv, threshold, bonus },
            )?;
        }
        if let Some(frozen) = self.frozen {
            execute(chain, GOVERNOR, CONFIGURATOR, &setReserveFreezeCall { asset, frozen })?;
        }
        if let Some(paused) = self.paused {
            execute(chain, GOVERNOR, CONFIGURATOR, &setReservePauseCall { asset, paused })?;
        }
        if let Some(cap) = self.supply_cap.map(U256::from) {
            execute(chain, GOVERNOR, CONFIGURATOR, &setSupplyCapCall { asset, cap })?;
        }
        if let Some(cap) = self.borrow_cap.map(U256::from) {
            execute(chain, GOVERNOR, CONFIGURATOR, &setBorrowCapCall { asset, cap })?;
        }
        Ok(())
    }
}
