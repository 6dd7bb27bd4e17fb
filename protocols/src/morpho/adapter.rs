//! What holds for Morpho in any world.

use std::sync::Arc;

use alloy_json_abi::JsonAbi;
use alloy_primitives::{Address, B256, Log, U256};
use alloy_sol_types::sol;
use gauntlet_chain::{ChainError, View};
use gauntlet_defi::abi::{self, event, try_view};
use gauntlet_defi::{Adapter, Authority, CatalogRequest, Mentions, Power, Powers, Protocol, Token};

use super::market::Standing;
use super::{IMorpho, MORPHO, Market, Morpho, NAME, market_used, usual_markets};

sol! {
    #[sol(abi)]
    interface IAuthorization {
        function isAuthorized(address authorizer, address authorized) returns (bool);

        function setAuthorization(address authorized, bool newIsAuthorized);

        event SetAuthorization(address indexed caller, address indexed authorizer, address indexed authorized, bool newIsAuthorized);
    }
}

const OTHER_SIGNATURES: &[&str] = &[
    "setAuthorizationWithSig((address,address,bool,uint256,uint256),(uint8,bytes32,bytes32))",
    "extSloads(bytes32[] slots) returns (bytes32[])",
    "borrowRate((address,address,address,address,uint256) params, (uint128,uint128,uint128,uint128,uint128,uint128) totals) returns (uint256)",
    "rateAtTarget(bytes32 id) returns (int256)",
    "onMorphoFlashLoan(uint256 assets, bytes data)",
    "onMorphoSupply(uint256 assets, bytes data)",
    "onMorphoSupplyCollateral(uint256 assets, bytes data)",
    "onMorphoRepay(uint256 assets, bytes data)",
    "onMorphoLiquidate(uint256 repaidAssets, bytes data)",
    "event BorrowRateUpdate(bytes32 indexed id, uint256 avgBorrowRate, uint256 rateAtTarget)",
];

pub(super) struct MorphoAdapter;

impl Adapter for MorphoAdapter {
    fn name(&self) -> &str {
        NAME
    }

    fn find(
        &self,
        chain: &mut dyn View,
        tokens: &[Token],
        request: &CatalogRequest,
    ) -> Result<Option<Arc<dyn Protocol>>, ChainError> {
        let wanted = request.markets_of(NAME);
        if wanted.is_empty() || !chain.has_code(MORPHO)? {
            return Ok(None);
        }
        let usual = usual_markets();
        let mut markets: Vec<Market> = Vec::new();
        for id in wanted.iter().copied() {
            let Some(params) = params_of(chain, id)?.filter(|_| markets.iter().all(|market| market.id != id))
            else {
                continue;
            };
            let token = |address| tokens.iter().find(|token| token.address == address).cloned();
            // A market with no collateral only holds idle funds.
            let Some(loan) = token(params.loanToken) else { continue };
            let Some(collateral) =
                token(params.collateralToken).or(params.collateralToken.is_zero().then(|| loan.clone()))
            else {
                continue;
            };
            let pair = format!("{}/{}", collateral.symbol, loan.symbol);
            let name = if markets.iter().any(|market| *market.name == pair) { id.to_string() } else { pair };
            markets.push(Market {
                id,
                position: format!("morpho {name}").into(),
                name: name.into(),
                params,
                collateral,
                loan,
                standing: match id {
                    _ if request.trust.made_markets.contains(&id) => Standing::Made,
                    _ if usual.contains(&id) => Standing::Usual,
                    _ if request.trust.declared_markets.contains(&id) => Standing::Declared,
                    _ => Standing::Learned,
                },
            });
        }
        Ok(Some(Arc::new(Morpho { markets, learned_tokens: request.trust.learned_tokens.clone() })))
    }

    /// The replica's vault lends there.
    fn is_implied_by(&self, mentions: &Mentions) -> bool {
        let is_its_own = |word: &String| [NAME, "vUSDC"].iter().any(|own| word.eq_ignore_ascii_case(own));
        // The only vault that a scenario can have without bringing its own is Morpho's.
        let wants_a_vault =
            mentions.protocols.iter().any(|name| name == "vault") && mentions.contracts.is_empty();
        wants_a_vault || mentions.words.iter().any(is_its_own)
    }

    fn contracts(&self) -> &[(&'static str, Address)] {
        &[("morpho", MORPHO)]
    }

    fn abis(&self) -> Vec<JsonAbi> {
        vec![
            IAuthorization::abi::contract(),
            IMorpho::abi::contract(),
            abi::of_signatures(OTHER_SIGNATURES),
            crate::leverage::abi(),
        ]
    }

    fn explain(&self, reason: &str) -> Option<String> {
        let words = match reason {
            "insufficient collateral" => "the collateral would not cover the loan",
            "insufficient liquidity" => "the market has lent out too much to pay this",
            "position is healthy" => "the borrower's health factor is not below 1",
            "inconsistent input" => "exactly one of assets and shares must be above zero",
            "transferFrom reverted" | "transfer reverted" => {
                "the token would not move: it is paused, or a balance or allowance is too low"
            }
            _ => return None,
        };
        Some(format!("{words} (Morpho: {reason})"))
    }

    fn powers(&self) -> Option<&dyn Powers> {
        Some(self)
    }

    fn tokens_held(
        &self,
        chain: &mut dyn View,
        user: Address,
        request: &CatalogRequest,
    ) -> Result<Vec<Address>, ChainError> {
        let mut tokens = Vec::new();
        for id in request.markets_of(NAME).iter().copied() {
            let held = try_view(chain, MORPHO, &IMorpho::positionCall { id, user })?;
            if held.is_some_and(|held| !held.supplyShares.is_zero() || held.collateral > 0) {
                tokens.extend(self.market_tokens(chain, id)?);
            }
        }
        Ok(tokens)
    }

    fn usual_markets(&self) -> Vec<B256> {
        usual_markets()
    }

    fn market_tokens(&self, chain: &mut dyn View, id: B256) -> Result<Vec<Address>, ChainError> {
        Ok(params_of(chain, id)?.map_or(Vec::new(), |params| vec![params.collateralToken, params.loanToken]))
    }

    fn market_in(&self, log: &Log) -> Option<B256> {
        market_used(log)
    }

    fn market_made_in(&self, log: &Log) -> Option<B256> {
        market_used(log).filter(|_| event::<IMorpho::CreateMarket>(log).is_some())
    }
}

impl Powers for MorphoAdapter {
    fn set_by(&self, log: &Log) -> Option<Authority> {
        let set = event::<IAuthorization::SetAuthorization>(log)?;
        Some(Authority::new(Power::Control, log.address, set.authorizer, set.authorized))
    }

    fn extent(&self, chain: &mut dyn View, authority: &Authority) -> Result<Option<U256>, ChainError> {
        let question =
            IAuthorization::isAuthorizedCall { authorizer: authority.owner, authorized: authority.holder };
        Ok(try_view(chain, authority.contract, &question)?.map(Authority::all_if))
    }
}

fn params_of(chain: &mut dyn View, id: B256) -> Result<Option<IMorpho::Params>, ChainError> {
    Ok(try_view(chain, MORPHO, &IMorpho::idToMarketParamsCall { id })?
        .filter(|params| !params.loanToken.is_zero()))
}
