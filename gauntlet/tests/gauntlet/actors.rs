//! The contracts of `Actor.sol`, and the steps that make one play a part.

use alloy_primitives::{Address, Bytes, I256, U256, address, aliases::U24, hex};
use alloy_sol_types::{SolCall, SolValue, sol};
use gauntlet::Episode;
use gauntlet_protocols::morpho::MORPHO;
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_protocols::{aave, uniswap};
use gauntlet_testkit::compile;
use serde_json::{Value, json};

use crate::calls::tool;

sol! {
    struct Step { address to; uint256 value; bytes data; address token; uint256 percent; uint256 word; }
    struct Market { address loan; address collateral; address oracle; address irm; uint256 lltv; }
    struct Trade { address sold; address bought; uint24 fee; address to; uint256 amount; uint256 least; uint160 limit; }

    interface IActor {
        function run(Step[] steps);
        function takeStock();
        function restock(address token, int256 change);
        function burn(uint256 wrapped);
        function mintNewCoin(address to, uint256 amount);
    }
    interface IAsset {
        function transfer(address to, uint256 amount);
        function transferFrom(address from, address to, uint256 amount);
        function approve(address spender, uint256 amount);
        function mint(address to, uint256 amount);
        function vanish(address from, uint256 amount);
        function deposit(uint256 assets, address receiver);
    }
    interface IAave {
        function supply(address token, uint256 amount, address owner, uint16 referral);
        function withdraw(address token, uint256 amount, address to);
        function borrow(address token, uint256 amount, uint256 mode, uint16 referral, address owner);
        function repay(address token, uint256 amount, uint256 mode, address owner);
        function repayWithATokens(address token, uint256 amount, uint256 mode);
        function flashLoanSimple(address receiver, address token, uint256 amount, bytes steps, uint16 referral);
    }
    interface IMorpho {
        function createMarket(Market market);
        function supply(Market market, uint256 assets, uint256 shares, address owner, bytes data);
        function supplyCollateral(Market market, uint256 assets, address owner, bytes data);
        function flashLoan(address token, uint256 amount, bytes steps);
    }
    function exactInputSingle(Trade trade);
}

const RATE_MODEL: Address = address!("0x46415998764C29aB2a25CbeA6254146D50D22687");

pub fn dollars(usdc: u64) -> U256 {
    U256::from(usdc) * U256::from(1_000_000)
}

pub fn ether(amount: f64) -> U256 {
    U256::from((amount * 1e9).round() as u128) * U256::from(1_000_000_000)
}

/// Lends USDC on WETH.
pub fn market(oracle: Address, lltv: f64) -> Market {
    Market { loan: USDC, collateral: WETH, oracle, irm: RATE_MODEL, lltv: ether(lltv) }
}

impl Step {
    pub fn new(to: Address, function: &impl SolCall) -> Self {
        Self { data: function.abi_encode().into(), ..Self::send_ether(to, U256::ZERO) }
    }

    pub fn send_ether(to: Address, value: U256) -> Self {
        Self { to, value, data: Bytes::new(), token: Address::ZERO, percent: U256::ZERO, word: U256::ZERO }
    }

    pub fn run(actor: Address, steps: Vec<Self>) -> Self {
        Self::new(actor, &IActor::runCall { steps })
    }

    pub fn pay(token: Address, to: Address, amount: U256) -> Self {
        Self::new(token, &IAsset::transferCall { to, amount })
    }

    pub fn pull(token: Address, from: Address, to: Address, amount: U256) -> Self {
        Self::new(token, &IAsset::transferFromCall { from, to, amount })
    }

    pub fn approve(token: Address, spender: Address, amount: U256) -> Self {
        Self::new(token, &IAsset::approveCall { spender, amount })
    }

    /// Between WETH and USDC, in the 0.05% pool.
    pub fn swap(sold: Address, amount: U256, to: Address) -> Self {
        let bought = if sold == USDC { WETH } else { USDC };
        let (fee, least, limit) = (U24::from(500), U256::ZERO, Default::default());
        let trade = Trade { sold, bought, fee, to, amount, least, limit };
        Self::new(uniswap::ROUTER, &exactInputSingleCall { trade })
    }

    pub fn supply(token: Address, amount: U256, owner: Address) -> Self {
        Self::new(aave::POOL, &IAave::supplyCall { token, amount, owner, referral: 0 })
    }

    pub fn withdraw(token: Address, amount: U256, to: Address) -> Self {
        Self::new(aave::POOL, &IAave::withdrawCall { token, amount, to })
    }

    pub fn borrow(amount: U256, owner: Address) -> Self {
        let mode = U256::from(2);
        Self::new(aave::POOL, &IAave::borrowCall { token: USDC, amount, mode, referral: 0, owner })
    }

    pub fn repay(amount: U256, owner: Address) -> Self {
        Self::new(aave::POOL, &IAave::repayCall { token: USDC, amount, mode: U256::from(2), owner })
    }

    pub fn repay_from_supply(amount: U256) -> Self {
        Self::new(aave::POOL, &IAave::repayWithATokensCall { token: USDC, amount, mode: U256::from(2) })
    }

    pub fn deposit(vault: Address, assets: U256, receiver: Address) -> Self {
        Self::new(vault, &IAsset::depositCall { assets, receiver })
    }

    pub fn flash_on_aave(receiver: Address, token: Address, amount: U256, steps: Vec<Self>) -> Self {
        let steps = steps.abi_encode().into();
        Self::new(aave::POOL, &IAave::flashLoanSimpleCall { receiver, token, amount, steps, referral: 0 })
    }

    pub fn flash_on_morpho(token: Address, amount: U256, steps: Vec<Self>) -> Self {
        Self::new(MORPHO, &IMorpho::flashLoanCall { token, amount, steps: steps.abi_encode().into() })
    }

    pub fn restock(actor: Address, token: Address, change: I256) -> Self {
        Self::new(actor, &IActor::restockCall { token, change })
    }

    /// Has the argument numbered `word` be a share of what the actor carries of `token`.
    pub fn carrying(self, token: Address, percent: u8, word: u8) -> Self {
        Self { token, percent: U256::from(percent), word: U256::from(word), ..self }
    }

    pub fn with_value(self, value: U256) -> Self {
        Self { value, ..self }
    }

    /// As the agent's own call.
    pub fn call(&self) -> Value {
        let value = gauntlet_model::format_units(self.value, 18);
        let mut args = json!({ "to": self.to, "value": value });
        if !self.data.is_empty() {
            args["function"] = hex::encode_prefixed(&self.data).into();
        }
        tool("call", args)
    }
}

/// Gives a scenario the artifacts of the contracts that it names, such as `Actor.json`.
pub fn with_artifacts(mut scenario: Value) -> Value {
    let contracts = scenario["contracts"].as_object().cloned().unwrap_or_default();
    for file in contracts.values().filter_map(|contract| contract["artifact"].as_str()) {
        scenario["files"][file] = artifact(file.trim_end_matches(".json")).to_string().into();
    }
    scenario
}

pub fn artifact(contract: &str) -> Value {
    compile(include_str!("Actor.sol"), contract)
}

pub fn address_of(episode: &Episode, name: &str) -> Address {
    episode.names().address(name).unwrap()
}
