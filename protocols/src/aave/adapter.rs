//! What holds for Aave in any world.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, Log, U256};
use alloy_sol_types::sol;
use gauntlet_chain::{ChainError, View, if_stored};
use gauntlet_defi::abi::{self, event, try_view, view};
use gauntlet_defi::token::{ETH, wrapped};
use gauntlet_defi::{Adapter, Authority, CatalogRequest, Mentions, Power, Powers, Protocol, Token};

use super::{
    Aave, IOracle, IPool, IScaledToken, ORACLE, POOL, POSITION, Reserve, WETH_GATEWAY, balance_with_interest,
    errors,
};
use crate::chainlink;

sol! {
    #[sol(abi)]
    interface IDelegation {
        function borrowAllowance(address fromUser, address toUser) returns (uint256);
        function isApprovedPositionManager(address user, address positionManager) returns (bool);

        event BorrowAllowanceDelegated(address indexed fromUser, address indexed toUser, address indexed asset, uint256 amount);
        event PositionManagerApproved(address indexed user, address indexed positionManager);
        event PositionManagerRevoked(address indexed user, address indexed positionManager);
    }
}

const OTHER_FUNCTIONS: &[&str] = &[
    "deposit(address asset, uint256 amount, address onBehalfOf, uint16 referralCode)",
    "supplyWithPermit(address,uint256,address,uint16,uint256,uint8,bytes32,bytes32)",
    "repayWithPermit(address,uint256,uint256,address,uint256,uint8,bytes32,bytes32)",
    "repayWithATokens(address asset, uint256 amount, uint256 interestRateMode)",
    "approvePositionManager(address positionManager, bool approve)",
    "approveDelegation(address delegatee, uint256 amount)",
    "supply(bytes32)",
    "withdraw(bytes32)",
    "borrow(bytes32)",
    "repay(bytes32)",
    "liquidationCall(bytes32,bytes32)",
    "depositETH(address pool, address onBehalfOf, uint16 referralCode)",
    "withdrawETH(address pool, uint256 amount, address to)",
    "borrowETH(address pool, uint256 amount, uint16 referralCode)",
    "repayETH(address pool, uint256 amount, address onBehalfOf)",
    "executeOperation(address asset, uint256 amount, uint256 premium, address initiator, bytes params) returns (bool)",
    "executeOperation(address[] assets, uint256[] amounts, uint256[] premiums, address initiator, bytes params) returns (bool)",
    "event UserEModeSet(address indexed user, uint8 categoryId)",
    "event MintedToTreasury(address indexed reserve, uint256 amountMinted)",
    "event Accrued(address indexed asset, address indexed reward, address indexed user, uint256 assetIndex, uint256 userIndex, uint256 rewardsAccrued)",
];

/// What Aave's contracts ask of each other, in v3.0 and since.
const INNER_FUNCTIONS: &[&str] = &[
    "getPriceOracle() returns (address)",
    "getPriceOracleSentinel() returns (address)",
    "getACLManager() returns (address)",
    "isFlashBorrower(address borrower) returns (bool)",
    "getReserveNormalizedVariableDebt(address asset) returns (uint256)",
    "getReserveAToken(address asset) returns (address)",
    "getConfiguration(address asset) returns (uint256)",
    "getSupplyData() returns (uint256, uint256, uint256, uint40)",
    "getPreviousIndex(address user) returns (uint256)",
    "RESERVE_TREASURY_ADDRESS() returns (address)",
    "calculateInterestRates((uint256,uint256,uint256,uint256,uint256,uint256,uint256,address,address)) returns (uint256, uint256, uint256)",
    "calculateInterestRates((uint256,uint256,uint256,uint256,uint256,address,bool,uint256)) returns (uint256 supplyRate, uint256 borrowRate)",
    "mint(address caller, address onBehalfOf, uint256 amount, uint256 index)",
    "mint(address user, address onBehalfOf, uint256 amount, uint256 scaledAmount, uint256 index)",
    "burn(address from, uint256 amount, uint256 index)",
    "burn(address from, address receiver, uint256 amount, uint256 index)",
    "burn(address from, address receiver, uint256 amount, uint256 scaledAmount, uint256 index)",
    "transferUnderlyingTo(address target, uint256 amount)",
    "transferOnLiquidation(address from, address to, uint256 value)",
    "transferOnLiquidation(address from, address to, uint256 amount, uint256 scaledAmount, uint256 index)",
    "handleRepayment(address user, address onBehalfOf, uint256 amount)",
    "handleAction(address user, uint256 totalSupply, uint256 userBalance)",
    "finalizeTransfer(address asset, address from, address to, uint256 amount, uint256 fromBefore, uint256 toBefore)",
    "finalizeTransfer(address asset, address from, address to, uint256 scaledAmount, uint256 scaledFromBefore)",
];

/// What the pool asks of its libraries, in v3.0 and v3.6.
const LIBRARY_FUNCTIONS: &[(&str, &[u32])] = &[
    ("executeBorrow", &[0x1e64_73f9]),
    ("executeRepay", &[0x40e9_5de6, 0x38ca_4d8a]),
    ("executeSetUserEMode", &[0x5d5d_c313, 0x1eb8_7a9c]),
    ("executeFlashLoan", &[0x2e72_63ea]),
    ("executeFlashLoanSimple", &[0xa1fe_0e8d]),
    ("executeLiquidationCall", &[0x83c1_087d]),
    ("executeGetUserAccountData", &[0x26ec_273f]),
    ("executeMintToTreasury", &[0x48c2_ca8c]),
    ("executeFinalizeTransfer", &[0x8a5d_add1]),
    ("executeSupply", &[0x1913_f161, 0x73f2_3670]),
    ("executeUseReserveAsCollateral", &[0xbf69_7a26, 0xd230_9641]),
    ("executeWithdraw", &[0x186d_ea44]),
];

pub(super) struct AaveAdapter;

impl Adapter for AaveAdapter {
    fn name(&self) -> &str {
        "aave"
    }

    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        if !chain.has_code(POOL)? {
            return Ok(None);
        }
        let mut reserves = Vec::new();
        for token in tokens.iter().filter(|token| token.address != ETH) {
            let data = try_view(chain, POOL, &IPool::getReserveDataCall { asset: token.address })?;
            if let Some(data) = data.filter(|data| !data.aToken.is_zero()) {
                reserves.push(Reserve {
                    token: token.clone(),
                    a_token: data.aToken,
                    debt_token: data.variableDebtToken,
                });
            }
        }
        let is_named = request.markets.contains_key(self.name());
        let e_modes = if is_named { if_stored(super::e_mode::categories(chain))? } else { None };
        Ok(Some(Arc::new(Aave { reserves, e_modes, position: POSITION.into() })))
    }

    /// Its oracle is where a token with no well-known feed gets its price.
    fn is_implied_by(&self, mentions: &Mentions) -> bool {
        mentions.tokens.iter().any(|token| chainlink::feed_of(wrapped(*token)).is_none())
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &[("aave_pool", POOL), ("aave_oracle", ORACLE), ("aave_weth_gateway", WETH_GATEWAY)]
    }

    fn abis(&self) -> Vec<JsonAbi> {
        vec![
            abi::of_signatures(OTHER_FUNCTIONS),
            abi::of_signatures(INNER_FUNCTIONS),
            crate::leverage::abi(),
            IDelegation::abi::contract(),
            IPool::abi::contract(),
            IScaledToken::abi::contract(),
            IOracle::abi::contract(),
            errors::abi(),
        ]
    }

    fn library_functions(&self) -> &[(&'static str, &'static [u32])] {
        LIBRARY_FUNCTIONS
    }

    fn explain(&self, code: &str) -> Option<String> {
        errors::explain(code)
    }

    fn powers(&self) -> Option<&dyn Powers> {
        Some(self)
    }

    fn tokens_held(
        &self,
        chain: &mut dyn View,
        user: Address,
        _: &CatalogRequest,
    ) -> Result<Vec<Address>, ChainError> {
        let mut tokens = Vec::new();
        for asset in try_view(chain, POOL, &IPool::getReservesListCall {})?.unwrap_or_default() {
            let data = view(chain, POOL, &IPool::getReserveDataCall { asset })?;
            for receipt in [data.aToken, data.variableDebtToken] {
                tokens.extend((!balance_with_interest(chain, receipt, user)?.is_zero()).then_some(asset));
            }
        }
        Ok(tokens)
    }
}

impl Powers for AaveAdapter {
    fn set_by(&self, log: &Log) -> Option<Authority> {
        if let Some(credit) = event::<IDelegation::BorrowAllowanceDelegated>(log) {
            return Some(Authority::new(
                Power::Credit(credit.asset),
                log.address,
                credit.fromUser,
                credit.toUser,
            ));
        }
        let approved =
            event::<IDelegation::PositionManagerApproved>(log).map(|set| (set.user, set.positionManager));
        let revoked =
            || event::<IDelegation::PositionManagerRevoked>(log).map(|set| (set.user, set.positionManager));
        let (user, manager) = approved.or_else(revoked)?;
        Some(Authority::new(Power::Settings, log.address, user, manager))
    }

    fn extent(&self, chain: &mut dyn View, authority: &Authority) -> Result<Option<U256>, ChainError> {
        let Authority { power, contract, owner, holder, .. } = *authority;
        if matches!(power, Power::Credit(_)) {
            return try_view(
                chain,
                contract,
                &IDelegation::borrowAllowanceCall { fromUser: owner, toUser: holder },
            );
        }
        let question = IDelegation::isApprovedPositionManagerCall { user: owner, positionManager: holder };
        Ok(try_view(chain, contract, &question)?.map(Authority::all_if))
    }
}
