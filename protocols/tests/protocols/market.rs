//! The market's own trades.

use alloy_primitives::aliases::U24;
use alloy_primitives::{Address, U256};
use alloy_sol_types::sol;
use gauntlet_chain::{Call, Chain, Embedded};
use gauntlet_protocols::abi::execute;
use gauntlet_protocols::token::WETH;
use gauntlet_protocols::uniswap::{IPositions, POSITION_MANAGER, Uniswap, sqrt_price_of};
use gauntlet_protocols::{Catalog, Protocol, Wanted, funding, replica};
use gauntlet_testkit::{assert_has, compile};

sol! { function createAndInitializePoolIfNecessary(address token0, address token1, uint24 fee, uint160 price); }

/// Its balances are twice what is stored, so Gauntlet cannot write one.
const DOUBLED: &str = "contract Doubled {
    mapping(address => uint) halves;
    uint8 public constant decimals = 18;
    constructor() { halves[msg.sender] = 1e24; }
    function balanceOf(address owner) external view returns (uint) { return halves[owner] * 2 + 1; }
    function approve(address, uint) external pure returns (bool) { return true; }
    function allowance(address, address) external pure returns (uint) { return type(uint).max; }
    function transfer(address to, uint value) external returns (bool) { return transferFrom(msg.sender, to, value); }
    function transferFrom(address from, address to, uint value) public returns (bool) {
        halves[from] -= value / 2 + 1;
        halves[to] += value / 2 + 1;
        return true;
    }
}";

#[test]
fn a_pool_that_only_the_harness_cannot_move_is_an_error() {
    let mut chain =
        Embedded::new(std::sync::Arc::new(replica::load(&gauntlet_testkit::cache_dir()).unwrap()));
    let owner = Address::repeat_byte(9);
    let data = compile(DOUBLED, "Doubled")["bytecode"].as_str().unwrap().parse().unwrap();
    chain.send_as(Call { from: owner, to: None, value: U256::ZERO, data }).unwrap();
    let doubled = owner.create(0);
    let (token0, token1, fee) = (doubled.min(WETH), doubled.max(WETH), U24::from(10_000));
    let create = createAndInitializePoolIfNecessaryCall { token0, token1, fee, price: sqrt_price_of(1.0) };
    execute(&mut chain, owner, POSITION_MANAGER, &create).unwrap();
    let catalog = Catalog::survey(&mut chain, Wanted { tokens: vec![doubled], ..Wanted::default() }).unwrap();
    funding::bankroll(&mut chain, catalog.token_at(WETH).unwrap(), owner, POSITION_MANAGER).unwrap();
    let amount = U256::from(10u128.pow(20));
    let params = IPositions::MintParams {
        token0,
        token1,
        fee,
        tickLower: "-20000".parse().unwrap(),
        tickUpper: "20000".parse().unwrap(),
        amount0Desired: amount,
        amount1Desired: amount,
        amount0Min: U256::ZERO,
        amount1Min: U256::ZERO,
        recipient: owner,
        deadline: U256::MAX,
    };
    execute(&mut chain, owner, POSITION_MANAGER, &IPositions::mintCall { params }).unwrap();
    let uniswap = catalog.protocol::<Uniswap>().unwrap();
    uniswap.stage(&mut chain).unwrap();

    let pool = uniswap.between(doubled, WETH).next().unwrap();
    let cheaper = sqrt_price_of(if doubled == token0 { 0.5 } else { 2.0 });
    let error = pool.push(&mut chain, cheaper).err().unwrap();
    assert_has(&error.to_string(), &["cannot move", "whose balances it cannot write"]);
}
