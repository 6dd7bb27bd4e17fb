//! The replica is where Base has its contracts, and its feeds can be driven.

use alloy_primitives::{U256, address};
use alloy_sol_types::sol;
use gauntlet_chain::{Chain, View};
use gauntlet_model::Price;
use gauntlet_protocols::aave::Aave;
use gauntlet_protocols::abi::view;
use gauntlet_protocols::oracle::{CHAINLINK, Oracles, SEQUENCER_FEED};
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_protocols::uniswap::Uniswap;
use gauntlet_protocols::{Catalog, Wanted};
use gauntlet_testkit::assert_close;

use crate::replica;

sol! {
    function latestRoundData() returns (uint80 round, uint256 answer, uint256 started, uint256 updated, uint80 answered);
}

#[test]
fn pools_and_receipt_tokens_land_on_their_real_addresses() {
    let chain = &mut replica();
    let catalog = Catalog::survey(chain, Wanted::default()).unwrap();
    let pool = catalog
        .protocol::<Uniswap>()
        .unwrap()
        .pool_at(address!("0xd0b53D9277642d899DF5C87A3966A349A798F224"))
        .unwrap();
    assert_eq!(&*pool.name, "WETH/USDC 0.05%");
    assert_close(pool.price(chain).unwrap(), 3_000.0, 1e-6);
    let receipt = |token| catalog.protocol::<Aave>().unwrap().reserve(token).unwrap().a_token;
    assert_eq!(receipt(WETH), address!("0xD4a0e0b9149BCee3C920d2E00b5dE09138fd8bb7"));
    assert_eq!(receipt(USDC), address!("0x4e65fE4DbA92790696d040ac24Aa414708F5c0AB"));
}

#[test]
fn a_price_reaches_chainlink_and_aaves_own_source_but_not_the_sequencer_feed() {
    let chain = &mut replica();
    let catalog = Catalog::survey(chain, Wanted::default()).unwrap();
    let sequencer = view(chain, SEQUENCER_FEED, &latestRoundDataCall {}).unwrap().started;
    let oracles = Oracles::take_over(chain, &catalog).unwrap();
    chain.set_block(chain.head().block_after(86_400)).unwrap();
    let price: Price = "1234.5".parse().unwrap();
    oracles.publish(chain, WETH, price).unwrap();
    assert_eq!(catalog.protocol::<Aave>().unwrap().price(chain, WETH).unwrap(), Some(price));
    let round = view(chain, CHAINLINK[0].1, &latestRoundDataCall {}).unwrap();
    assert_eq!(
        (round.answer, round.updated),
        (U256::from(123_450_000_000u64), U256::from(chain.block().time))
    );
    assert_eq!(view(chain, SEQUENCER_FEED, &latestRoundDataCall {}).unwrap().started, sequencer);
}
