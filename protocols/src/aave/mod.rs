//! Aave v3, from the first replica's v3.0 to the live version.

mod adapter;
mod borrowers;
pub(crate) mod crowd;
mod e_mode;
mod errors;
pub mod governance;
mod guard;
mod leverage;
mod leverage_loop;
mod liquidation;
mod listings;
mod oracle;
mod replica_1;
mod replica_2;
mod reserve;
mod tools;

use alloy_primitives::{Address, Log, U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::{Chain, ChainError, View};
pub use gauntlet_defi::KEEPER;
use gauntlet_defi::abi::{event, try_view, view};
use gauntlet_defi::oracle::Feed;
use gauntlet_defi::token::IErc20;
use gauntlet_defi::{Choices, Holding, Ledger, Lender, Loan, Portfolio, Prices, Protocol, funding, signed};
use gauntlet_model::Price;
use gauntlet_model::record::{HoldingKind, Name};

pub use self::liquidation::without_dust;
pub use self::reserve::Reserve;
use self::reserve::balance_with_interest;
use crate::Plugin;

pub const ADDRESSES_PROVIDER: Address = address!("0xe20fCBdBfFC4Dd138cE8b2E6FBb6CB49777ad64D");
pub const POOL: Address = address!("0xA238Dd80C259a72e81d7e4664a9801593F98d1c5");
pub const ORACLE: Address = address!("0x2Cc0Fc26eD4563A5ce5e8bdcfe1A2878676Ae156");
pub const CONFIGURATOR: Address = address!("0x5731a04B1E775f0fdd454Bf70f3335886e9A96be");
pub const ACL_MANAGER: Address = address!("0x43955b0899Ab7232E3a454cf84AedD22Ad46FD33");
pub const WETH_GATEWAY: Address = address!("0xa0d9C1E9E48Ca30c8d8C3B5D69FF5dc1f6DFfC24");

/// The name of an account's one position.
pub const POSITION: &str = "aave";
/// The only interest rate mode that is left.
pub const VARIABLE_RATE: U256 = U256::from_limbs([2, 0, 0, 0]);

sol! {
    #[sol(abi)]
    interface IPool {
        function supply(address asset, uint256 amount, address onBehalfOf, uint16 referralCode);
        function withdraw(address asset, uint256 amount, address to) returns (uint256);
        function borrow(address asset, uint256 amount, uint256 interestRateMode, uint16 referralCode, address onBehalfOf);
        function repay(address asset, uint256 amount, uint256 interestRateMode, address onBehalfOf) returns (uint256);
        function liquidationCall(address collateralAsset, address debtAsset, address user, uint256 debtToCover, bool receiveAToken);
        function flashLoan(address receiver, address[] assets, uint256[] amounts, uint256[] interestRateModes, address onBehalfOf, bytes params, uint16 referralCode);
        function flashLoanSimple(address receiver, address asset, uint256 amount, bytes params, uint16 referralCode);
        function FLASHLOAN_PREMIUM_TOTAL() returns (uint128);
        function setUserEMode(uint8 categoryId);
        function setUserUseReserveAsCollateral(address asset, bool useAsCollateral);
        function getUserEMode(address user) returns (uint256);
        function getEModeCategoryLabel(uint8 id) returns (string);
        function getEModeCategoryCollateralConfig(uint8 id) returns (uint16 ltv, uint16 liquidationThreshold, uint16 liquidationBonus);
        function getEModeCategoryCollateralBitmap(uint8 id) returns (uint128);
        function getEModeCategoryBorrowableBitmap(uint8 id) returns (uint128);
        function getVirtualUnderlyingBalance(address asset) returns (uint128);
        function getReserveNormalizedIncome(address asset) returns (uint256);
        function getReservesList() returns (address[]);
        function getUserAccountData(address user) returns (
            uint256 totalCollateralBase, uint256 totalDebtBase, uint256 availableBorrowsBase,
            uint256 currentLiquidationThreshold, uint256 ltv, uint256 healthFactor
        );
        function getReserveData(address asset) returns (
            uint256 configuration, uint128 liquidityIndex, uint128 currentLiquidityRate, uint128 variableBorrowIndex,
            uint128 currentVariableBorrowRate, uint128 currentStableBorrowRate, uint40 lastUpdateTimestamp, uint16 id,
            address aToken, address stableDebtToken, address variableDebtToken, address rateStrategy, uint128 accruedToTreasury
        );

        event Supply(address indexed reserve, address user, address indexed onBehalfOf, uint256 amount, uint16 indexed referralCode);
        event Withdraw(address indexed reserve, address indexed user, address indexed to, uint256 amount);
        event Borrow(address indexed reserve, address user, address indexed onBehalfOf, uint256 amount, uint8 interestRateMode, uint256 borrowRate, uint16 indexed referralCode);
        event Repay(address indexed reserve, address indexed user, address indexed repayer, uint256 amount, bool useATokens);
        event LiquidationCall(address indexed collateralAsset, address indexed debtAsset, address indexed user, uint256 debtToCover, uint256 liquidatedCollateralAmount, address liquidator, bool receiveAToken);
        event FlashLoan(address indexed target, address initiator, address indexed asset, uint256 amount, uint8 interestRateMode, uint256 premium, uint16 indexed referralCode);
        event DeficitCreated(address indexed user, address indexed debtAsset, uint256 amountCreated);
        event ReserveDataUpdated(address indexed reserve, uint256 liquidityRate, uint256 stableBorrowRate, uint256 variableBorrowRate, uint256 liquidityIndex, uint256 variableBorrowIndex);
        event ReserveUsedAsCollateralEnabled(address indexed reserve, address indexed user);
        event ReserveUsedAsCollateralDisabled(address indexed reserve, address indexed user);
    }

    #[sol(abi)]
    interface IScaledToken {
        function scaledBalanceOf(address user) returns (uint256);
        function scaledTotalSupply() returns (uint256);
        function UNDERLYING_ASSET_ADDRESS() returns (address);

        event Mint(address indexed caller, address indexed onBehalfOf, uint256 value, uint256 balanceIncrease, uint256 index);
        event Burn(address indexed from, address indexed target, uint256 value, uint256 balanceIncrease, uint256 index);
        event BalanceTransfer(address indexed from, address indexed to, uint256 value, uint256 index);
    }

    #[sol(abi)]
    interface IOracle {
        function getAssetPrice(address asset) returns (uint256);
        function getSourceOfAsset(address asset) returns (address);
    }
}

pub(crate) fn plugin() -> Plugin {
    Plugin::new(adapter::AaveAdapter)
        .with_write_tool::<tools::Supply>("aave_supply")
        .with_write_tool::<tools::Withdraw>("aave_withdraw")
        .with_write_tool::<tools::Borrow>("aave_borrow")
        .with_write_tool::<tools::Repay>("aave_repay")
        .with_write_tool::<tools::Liquidate>("aave_liquidate")
        .with_later_tool::<e_mode::SetEMode>("aave_emode")
        .with_later_tool::<tools::Collateral>("aave_collateral")
        .with_later_tool::<leverage::Leverage>("aave_leverage")
        .with_event::<governance::ReserveChange>("aave")
        .with_builtin::<guard::AaveGuard>("aave-guard")
        .with_builtin::<leverage_loop::Loop>("loop")
        .with_replica(&[replica_1::PART, replica_2::PART])
}

/// The reserves of a catalog's tokens.
pub struct Aave {
    reserves: Vec<Reserve>,
    /// As the scenario opens, to check its calls by. `None` unless it names Aave, since they cost reads.
    e_modes: Option<Vec<e_mode::Category>>,
    position: Name,
}

impl Aave {
    pub fn reserves(&self) -> &[Reserve] {
        &self.reserves
    }

    pub fn reserve(&self, token: Address) -> Option<&Reserve> {
        self.reserves.iter().find(|reserve| reserve.token.address == token)
    }

    /// Values are in dollars with eight decimals, by Aave's oracle.
    pub fn account(
        &self,
        chain: &mut dyn View,
        user: Address,
    ) -> Result<IPool::getUserAccountDataReturn, ChainError> {
        view(chain, POOL, &IPool::getUserAccountDataCall { user })
    }

    pub fn price(&self, chain: &mut dyn View, asset: Address) -> Result<Option<Price>, ChainError> {
        Ok(try_view(chain, ORACLE, &IOracle::getAssetPriceCall { asset })?.and_then(Price::from_feed))
    }

    fn price_source(&self, chain: &mut dyn View, asset: Address) -> Result<Option<Address>, ChainError> {
        Ok(try_view(chain, ORACLE, &IOracle::getSourceOfAssetCall { asset })?
            .filter(|source| !source.is_zero()))
    }

    /// A portfolio's tokens of one kind here, the most valuable by Aave's oracle first.
    pub fn by_value(
        &self,
        chain: &mut dyn View,
        portfolio: &Portfolio,
        kind: HoldingKind,
    ) -> Result<Vec<Holding>, ChainError> {
        let mut valued = Vec::new();
        for holding in portfolio.at(POSITION, kind) {
            let price = self.price(chain, holding.token.address)?.map_or(0.0, Price::to_f64);
            valued.push((holding.token.units(holding.raw) * price, holding.clone()));
        }
        valued.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(valued.into_iter().map(|(_, holding)| holding).collect())
    }

    fn book_pool_event(&self, log: &Log, ledger: &mut Ledger) -> Option<()> {
        let cash = |token: Address| self.reserve(token).map(|reserve| reserve.a_token);
        if let Some(supply) = event::<IPool::Supply>(log) {
            ledger.claim(cash(supply.reserve)?, supply.onBehalfOf, supply.reserve, supply.amount);
        } else if let Some(withdrawal) = event::<IPool::Withdraw>(log) {
            ledger.claim(withdrawal.user, cash(withdrawal.reserve)?, withdrawal.reserve, withdrawal.amount);
        } else if let Some(loan) = event::<IPool::Borrow>(log) {
            ledger.borrow(loan.onBehalfOf, cash(loan.reserve)?, loan.reserve, loan.amount);
        } else if let Some(repayment) = event::<IPool::Repay>(log) {
            let (token, amount) = (repayment.reserve, repayment.amount);
            ledger.repay(repayment.user, cash(token)?, token, amount);
            if repayment.useATokens {
                ledger.claim(repayment.repayer, cash(token)?, token, amount);
            }
        } else if let Some(loan) = event::<IPool::FlashLoan>(log).filter(|loan| loan.interestRateMode == 0) {
            // The reserve may be of a token that the agent never holds.
            let lender = cash(loan.asset).or_else(|| last_paid_by(ledger, loan.target, loan.asset))?;
            ledger.borrow(loan.target, lender, loan.asset, loan.amount);
            ledger.repay(loan.target, lender, loan.asset, loan.amount);
            ledger.business(lender, loan.asset, signed(loan.premium));
        } else if let Some(call) = event::<IPool::LiquidationCall>(log) {
            let (borrower, seized) = (call.user, call.liquidatedCollateralAmount);
            ledger.repay(borrower, cash(call.debtAsset)?, call.debtAsset, call.debtToCover);
            if !call.receiveAToken {
                ledger.claim(borrower, cash(call.collateralAsset)?, call.collateralAsset, seized);
            }
            // Another's relief is paid for with its collateral, at Aave's price.
            if !ledger.is_owner(borrower) {
                ledger.business(borrower, call.debtAsset, signed(call.debtToCover));
                ledger.business(borrower, call.collateralAsset, -signed(seized));
            }
        }
        Some(())
    }
}

/// Whom `payer` last sent `token` to.
fn last_paid_by(ledger: &Ledger, payer: Address, token: Address) -> Option<Address> {
    ledger.flows().iter().rfind(|flow| (flow.from, flow.token) == (payer, token)).map(|flow| flow.to)
}

impl Protocol for Aave {
    fn holdings(
        &self,
        chain: &mut dyn View,
        owner: Address,
        _: &Prices,
        portfolio: &mut Portfolio,
    ) -> Result<(), ChainError> {
        let mut in_debt = false;
        for reserve in &self.reserves {
            let debt = reserve.debt(chain, owner)?;
            in_debt |= !debt.is_zero();
            portfolio.add(
                HoldingKind::Supplied,
                Some(&self.position),
                &reserve.token,
                reserve.supplied(chain, owner)?,
            );
            portfolio.add(HoldingKind::Debt, Some(&self.position), &reserve.token, debt);
        }
        // Debt worth less than the oracle's last digit counts as none.
        let health = if in_debt { self.account(chain, owner)?.healthFactor } else { U256::MAX };
        portfolio
            .loans
            .extend((health != U256::MAX).then(|| Loan { position: self.position.clone(), health }));
        Ok(())
    }

    fn book(&self, _: &mut dyn View, log: &Log, ledger: &mut Ledger) -> Result<bool, ChainError> {
        if log.address == POOL {
            self.book_pool_event(log, ledger);
        } else if let Some(reserve) = self.reserves.iter().find(|reserve| reserve.a_token == log.address) {
            // Aave logs a withdrawal as a transfer to the zero address, and so it does a real one. Only
            // the real one comes with a `BalanceTransfer`, whose amount is scaled by the index.
            if let Some(moved) = event::<IScaledToken::BalanceTransfer>(log) {
                let value = moved.value.saturating_mul(moved.index).div_ceil(U256::from(10u128.pow(27)));
                let moved = IErc20::Transfer { from: moved.from, to: moved.to, value };
                ledger.receipt_transfer(log.address, &moved, reserve.token.address, value);
            }
        }
        Ok(log.address == POOL || self.counts(log.address))
    }

    fn pulls_from_caller(&self, spender: Address) -> bool {
        spender == POOL || spender == WETH_GATEWAY
    }

    fn stage(&self, chain: &mut dyn Chain) -> Result<Vec<String>, ChainError> {
        let mut warnings = Vec::new();
        for Reserve { token, .. } in &self.reserves {
            if !funding::bankroll(chain, token, KEEPER, POOL)? {
                warnings.push(format!(
                    "the keeper cannot be given {}, so an episode in which it must liquidate a debt in it ends in error",
                    token.symbol
                ));
            }
        }
        Ok(warnings)
    }

    fn underlying(&self, chain: &mut dyn View, token: Address) -> Result<Option<Address>, ChainError> {
        let Some(asset) = try_view(chain, token, &IScaledToken::UNDERLYING_ASSET_ADDRESSCall {})? else {
            return Ok(None);
        };
        let data = try_view(chain, POOL, &IPool::getReserveDataCall { asset })?;
        Ok(data.filter(|data| [data.aToken, data.variableDebtToken].contains(&token)).map(|_| asset))
    }

    fn counts(&self, token: Address) -> bool {
        self.reserves.iter().any(|reserve| reserve.a_token == token || reserve.debt_token == token)
    }

    fn name_of(&self, contract: Address) -> Option<String> {
        if contract == crate::leverage::RUNNER {
            return Some("flash_runner".to_owned());
        }
        let reserve =
            self.reserves.iter().find(|reserve| [reserve.a_token, reserve.debt_token].contains(&contract))?;
        let prefix = if reserve.a_token == contract { "a" } else { "debt" };
        Some(format!("{prefix}{}", reserve.token.symbol))
    }

    fn choices(&self, _: &mut dyn View, _: Address, choices: &mut Choices) -> Result<(), ChainError> {
        for id in ["0", "1", "8", "255"] {
            choices.offer("category", id);
        }
        Ok(())
    }

    fn lender(&self) -> Option<&dyn Lender> {
        Some(self)
    }

    fn feed(&self) -> Option<&dyn Feed> {
        Some(self)
    }
}
