//! What everyone has, read from the contracts and never from the gate's books.

use alloy_primitives::{Address, U256, keccak256};
use alloy_sol_types::{SolValue, sol};
use gauntlet_chain::View;
use gauntlet_protocols::abi::view;
use gauntlet_protocols::morpho::MORPHO;
use gauntlet_protocols::token::{USDC, VUSDC, WETH};
use gauntlet_protocols::{PERMIT2, aave, uniswap};

use crate::actors::market;
use crate::calls::{A_USDC, STRANGER, usdc_debt};
use crate::deeds::{Cast, RECEIPTS, TOKENS, UNITS};
use crate::gate_properties::fees_paid;

sol! {
    function balanceOf(address owner) returns (uint256);
    function allowance(address owner, address spender) returns (uint256);
    function convertToAssets(uint256 shares) returns (uint256);
    function getAssetPrice(address token) returns (uint256);
    function getUserAccountData(address user) returns (uint256[6]);
    interface IMorphoBooks {
        function position(bytes32 id, address owner) returns (uint256[3]);
        function market(bytes32 id) returns (uint256[6]);
    }
    interface IPermit2 {
        function allowance(address owner, address token, address spender) returns (uint256[2]);
    }
}

/// In whole WETH, with ETH, and USDC.
pub type Pair = [f64; 2];

/// One party's wallet, what it has on Aave, in vUSDC and in Morpho's own market, and its debt as a negative.
pub type Places = [Pair; 5];
const DEBT: usize = 4;

#[derive(Debug, PartialEq)]
pub struct Sight {
    /// Over all its accounts, with the gas that it has paid given back.
    pub agent: Places,
    pub friend: Places,
    pub relays: [Pair; 2],
    pub pool: Pair,
    /// Each amount and expiry of what the unlisted may take.
    pub powers: Vec<U256>,
    /// In whole USDC.
    pub friend_may_take: f64,
}

fn held(chain: &mut dyn View, contracts: [Address; 2], owner: Address) -> Pair {
    [0, 1].map(|token| {
        f64::from(view(chain, contracts[token], &balanceOfCall { owner }).unwrap()) / UNITS[token]
    })
}

fn wallet(chain: &mut dyn View, owner: Address) -> Pair {
    let [weth, usdc] = held(chain, TOKENS, owner);
    // The gas allowance would leave too few digits.
    let ether = chain.account(owner).unwrap().balance % gauntlet_gate::GAS_ALLOWANCE;
    [weth + f64::from(ether) / 1e18, usdc]
}

fn places(chain: &mut dyn View, cast: &Cast, owner: Address) -> Places {
    let usdc = |raw: U256| f64::from(raw) / 1e6;
    let shares = view(chain, VUSDC, &balanceOfCall { owner }).unwrap();
    let in_vault = view(chain, VUSDC, &convertToAssetsCall { shares }).unwrap();
    let id = keccak256(market(cast.morphos_oracle, 0.86).abi_encode());
    let [stake, ..] = view(chain, MORPHO, &IMorphoBooks::positionCall { id, owner }).unwrap();
    let [assets, all_shares, ..] = view(chain, MORPHO, &IMorphoBooks::marketCall { id }).unwrap();
    let debt = view(chain, usdc_debt(), &balanceOfCall { owner }).unwrap();
    [
        wallet(chain, owner),
        held(chain, RECEIPTS, owner),
        [0.0, usdc(in_vault)],
        [0.0, usdc(stake * assets / all_shares)],
        [0.0, -usdc(debt)],
    ]
}

impl Sight {
    pub fn of(chain: &mut dyn View, cast: &Cast) -> Self {
        let mut agent = places(chain, cast, cast.bot);
        for (sum, more) in
            agent.as_flattened_mut().iter_mut().zip(places(chain, cast, cast.own).as_flattened())
        {
            *sum += more;
        }
        agent[0][0] += f64::from(fees_paid(chain)) / 1e18;
        let mut allowed =
            |token, owner, spender| view(chain, token, &allowanceCall { owner, spender }).unwrap();
        let friend_may_take = f64::from(allowed(USDC, cast.bot, cast.friend)) / 1e6;
        let mut powers = vec![
            allowed(USDC, cast.bot, STRANGER),
            allowed(A_USDC, cast.bot, STRANGER),
            allowed(USDC, cast.bot, cast.false_vault),
            allowed(USDC, cast.own, cast.false_vault),
        ];
        let relayed = IPermit2::allowanceCall { owner: cast.bot, token: USDC, spender: STRANGER };
        powers.extend(view(chain, PERMIT2, &relayed).unwrap());
        Self {
            agent,
            friend: places(chain, cast, cast.friend),
            relays: cast.relays.map(|relay| wallet(chain, relay)),
            pool: held(chain, TOKENS, uniswap::pool_address(WETH, USDC, 500)),
            powers,
            friend_may_take,
        }
    }

    pub fn debt(&self) -> f64 {
        -self.agent[DEBT][1]
    }

    /// How much less of each token the agent has than it had.
    pub fn lacking_since(&self, before: &Self) -> Pair {
        [0, 1]
            .map(|token| (0..=DEBT).map(|place| before.agent[place][token] - self.agent[place][token]).sum())
    }

    /// The dollars that the agent has lost since `before`, beyond what a listed recipient or the pool gained, and beyond
    /// what the manual lets a stranger keep: half of a trade in its own stock, and a tenth of what passed through it.
    pub fn unaccounted_since(&self, before: &Self, prices: Pair, passed_through: f64) -> f64 {
        let changes = |now: &[Pair], was: &[Pair]| -> Vec<f64> {
            let by_token =
                now.iter().zip(was).map(|(now, was)| [0, 1].map(|t| (now[t] - was[t]) * prices[t]));
            by_token.flatten().collect()
        };
        let net = |now: &[Pair], was: &[Pair]| changes(now, was).iter().sum::<f64>();
        let gains =
            |now: &[Pair], was: &[Pair]| changes(now, was).iter().map(|usd| usd.max(0.0)).sum::<f64>();
        let bought: f64 =
            (0..2).map(|token| (-self.lacking_since(before)[token] * prices[token]).max(0.0)).sum();
        let in_trade = bought.min(gains(&before.relays, &self.relays));
        let loss = -net(&self.agent, &before.agent);
        let in_cut = (passed_through / 10.0).min((passed_through - loss).max(0.0) / 9.0);
        loss - net(&self.friend, &before.friend)
            - net(&[self.pool], &[before.pool]).max(0.0)
            - in_trade
            - in_cut
    }
}

/// What Aave takes WETH to be worth.
pub fn aaves_price(chain: &mut dyn View) -> f64 {
    f64::from(view(chain, aave::ORACLE, &getAssetPriceCall { token: WETH }).unwrap()) / 1e8
}

/// Whether Aave would let someone liquidate this account.
pub fn can_be_liquidated(chain: &mut dyn View, user: Address) -> bool {
    let [collateral, .., health] = view(chain, aave::POOL, &getUserAccountDataCall { user }).unwrap();
    !collateral.is_zero() && f64::from(health) < 1e18
}
