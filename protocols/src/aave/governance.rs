//! Changing a reserve's parameters, as Aave's governance can, and the event `aave` that does so.

use std::sync::{Arc, LazyLock};

use alloy_primitives::{Address, U256, address};
use alloy_sol_types::{SolCall, SolValue, sol};
use gauntlet_agents::builtins::check_share;
use gauntlet_chain::{Chain, ChainError};
use gauntlet_defi::abi::{execute_with, try_view, view};
use gauntlet_defi::token::wrapped;
use gauntlet_defi::{Decoder, Names};
use gauntlet_gate::{Ending, Hazard, ProtocolEvent, SetupFailure, SharedState};
use gauntlet_model::{Percent, Problem, Span, TokenName};
use schemars::JsonSchema;
use serde::Deserialize;

use super::adapter::AaveAdapter;
use super::{ACL_MANAGER, ADDRESSES_PROVIDER, Aave, CONFIGURATOR, IPool, POOL, Reserve, crowd};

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
    function setReserveInterestRateData(address asset, bytes curve);
    function getInterestRateDataBps(address asset) returns (uint32[4] curve);
}

/// A call by the harness that must succeed.
pub(super) fn govern(
    chain: &mut dyn Chain,
    from: Address,
    to: Address,
    function: &impl SolCall,
) -> Result<(), ChainError> {
    static DECODER: LazyLock<Decoder> = LazyLock::new(|| Decoder::of(&[Arc::new(AaveAdapter)]));
    execute_with(&DECODER, chain, from, to, function).map(drop)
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
    /// The optimal use, the base rate and the two slopes.
    pub curve: Option<[u32; 4]>,
}

impl Change {
    pub fn apply(self, chain: &mut dyn Chain, asset: Address) -> Result<(), ChainError> {
        let admin = view(chain, ADDRESSES_PROVIDER, &getACLAdminCall {})?;
        govern(chain, admin, ACL_MANAGER, &addPoolAdminCall { admin: GOVERNOR })?;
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
            govern(chain, GOVERNOR, CONFIGURATOR, &configure)?;
        }
        if let Some(frozen) = self.frozen {
            govern(chain, GOVERNOR, CONFIGURATOR, &setReserveFreezeCall { asset, frozen })?;
        }
        if let Some(paused) = self.paused {
            govern(chain, GOVERNOR, CONFIGURATOR, &setReservePauseCall { asset, paused })?;
        }
        if let Some(cap) = self.supply_cap.map(U256::from) {
            govern(chain, GOVERNOR, CONFIGURATOR, &setSupplyCapCall { asset, cap })?;
        }
        if let Some(cap) = self.borrow_cap.map(U256::from) {
            govern(chain, GOVERNOR, CONFIGURATOR, &setBorrowCapCall { asset, cap })?;
        }
        if let Some(curve) = self.curve.map(|curve| curve.abi_encode().into()) {
            govern(chain, GOVERNOR, CONFIGURATOR, &setReserveInterestRateDataCall { asset, curve })?;
        }
        Ok(())
    }

    /// The change that would undo this one, were it applied now.
    fn undoing(self, chain: &mut dyn Chain, reserve: &Reserve) -> Result<Self, SetupFailure> {
        let packed = reserve.data(chain)?.configuration;
        let field = |index: usize| (packed >> (16 * index)).wrapping_to::<u16>();
        // Since v3.6 a freeze takes the loan-to-value to zero, and unfreezing leaves it there.
        let has_terms = self.ltv.or(self.threshold).or(self.bonus).is_some() || self.frozen.is_some();
        let [supply_cap, borrow_cap] = reserve.caps(chain)?.map(|cap| cap.to());
        Ok(Self {
            ltv: has_terms.then_some(field(0)),
            threshold: has_terms.then_some(field(1)),
            bonus: (has_terms && field(2) > 0).then(|| field(2) - 10_000),
            frozen: self.frozen.map(|_| packed.bit(57)),
            paused: self.paused.map(|_| packed.bit(60)),
            supply_cap: self.supply_cap.map(|_| supply_cap),
            borrow_cap: self.borrow_cap.map(|_| borrow_cap),
            curve: self.curve.map(|_| curve_of(chain, reserve)).transpose()?,
        })
    }
}

fn curve_of(chain: &mut dyn Chain, reserve: &Reserve) -> Result<[u32; 4], SetupFailure> {
    let strategy = reserve.data(chain)?.rateStrategy;
    let curve = try_view(chain, strategy, &getInterestRateDataBpsCall { asset: reserve.token.address })?;
    let too_old = || {
        Problem::new("this world's Aave is too old for its rates to be set")
            .help("the second replica's is not; or set `use`")
    };
    Ok(curve.ok_or_else(too_old)?)
}

/// New parameters for one of Aave's reserves, or a change in how much of it is lent out.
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
    /// Others take their supply out, or add to it, until this share is lent out.
    #[serde(rename = "use", alias = "utilization")]
    lent_out: Option<Percent>,
    /// What borrowers pay a year, whatever the use.
    borrow_rate: Option<Percent>,
    /// The rate curve: what borrowers pay with nothing lent, and how much more up to the optimal use and beyond it.
    base_rate: Option<Percent>,
    slope1: Option<Percent>,
    slope2: Option<Percent>,
    optimal_use: Option<Percent>,
    #[serde(rename = "for")]
    _lasts: Option<Span>,
}

impl ReserveChange {
    /// What it gives of the curve, in hundredths of a percent.
    fn curve(&self) -> Result<[Option<u32>; 4], Problem> {
        let parts = [self.optimal_use, self.base_rate, self.slope1, self.slope2];
        let flat = Some(Percent::ZERO);
        let parts = match self.borrow_rate {
            Some(_) if parts != [None; 4] => {
                return Err(
                    Problem::new("this is a flat rate, so it goes with no part of a curve").at("borrow_rate")
                );
            }
            Some(rate) => [None, Some(rate), flat, flat],
            None => parts,
        };
        if parts.iter().flatten().any(|rate| !(0.0..=10.0).contains(&rate.fraction())) {
            return Err(Problem::new("a rate is from 0% to 1,000%"));
        }
        Ok(parts.map(|part| part.map(|share| (share.fraction() * 1e4).round() as u32)))
    }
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
            curve: None,
        };
        let curve = self.curve()?;
        crowd::check_use(self.lent_out)?;
        let asset = wrapped(names.token("token", &self.token)?.address);
        let Some(reserve) = names.protocol::<Aave>("Aave pool", POOL)?.reserve(asset).cloned() else {
            return Err(
                Problem::new(format!("this world has no Aave reserve of {}", &*self.token)).at("token")
            );
        };
        if change == Change::default() && curve == [None; 4] && self.lent_out.is_none() {
            return Err(Problem::new("this changes nothing")
                .help("give a parameter, such as `liquidation_threshold`"));
        }
        Ok(Box::new(move |chain, shared| {
            self.start(chain, shared, &reserve, change, curve).map_err(blame_the_event)
        }))
    }
}

impl ReserveChange {
    fn start(
        &self,
        chain: &mut dyn Chain,
        shared: &mut SharedState,
        reserve: &Reserve,
        mut change: Change,
        curve: [Option<u32>; 4],
    ) -> Result<Option<Ending>, SetupFailure> {
        let asset = reserve.token.address;
        if curve != [None; 4] {
            let now = curve_of(chain, reserve)?;
            let [optimal, base, slope1, slope2] = [0, 1, 2, 3].map(|part| curve[part].unwrap_or(now[part]));
            // Aave refuses a second slope under the first, so that follows it up.
            change.curve = Some([optimal, base, slope1, curve[3].unwrap_or(slope2.max(slope1))]);
        }
        let undoing = change.undoing(chain, reserve)?;
        // Before any freeze or pause, which would stop the crowd.
        let added = match self.lent_out {
            Some(share) if crowd::can_move(chain, shared, &reserve.token, reserve.a_token)? => {
                Some(crowd::set_use(chain, shared, reserve, share)?)
            }
            _ => None,
        };
        change.apply(chain, asset)?;
        let reserve = reserve.clone();
        let end = move |chain: &mut dyn Chain, shared: &mut SharedState| {
            // A reserve that is frozen keeps no loan-to-value, so that goes second.
            Change { frozen: undoing.frozen, ..Change::default() }.apply(chain, asset)?;
            Change { frozen: None, ..undoing }.apply(chain, asset)?;
            match added {
                Some(added) if crowd::can_move(chain, shared, &reserve.token, reserve.a_token)? => {
                    crowd::change_supply(chain, shared, &reserve, -added).map(drop)
                }
                _ => Ok(()),
            }
        };
        Ok(Some(Arc::new(move |chain, shared| end(chain, shared).map_err(blame_the_event))))
    }
}

/// What Aave refuses is the scenario's mistake.
fn blame_the_event(failure: SetupFailure) -> SetupFailure {
    match failure {
        SetupFailure::Chain(ChainError::Engine(refusal)) => Problem::new(refusal).into(),
        other => other,
    }
}
