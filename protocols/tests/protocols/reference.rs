//! Swaps, interest and liquidations against values worked out in integer arithmetic, with no EVM.

use std::fmt::Display;
use std::sync::{Arc, LazyLock};

use alloy_primitives::{Address, U160, U256};
use alloy_sol_types::sol;
use gauntlet_chain::{Chain, Embedded, FixedWorld, View};
use gauntlet_model::Price;
use gauntlet_protocols::aave::{self, Aave, IPool, KEEPER, POOL, VARIABLE_RATE};
use gauntlet_protocols::abi::{self, execute, view};
use gauntlet_protocols::funding::{bankroll, deal};
use gauntlet_protocols::oracle::Oracles;
use gauntlet_protocols::token::{USDC, WETH};
use gauntlet_protocols::uniswap::{self, Uniswap};
use gauntlet_protocols::{Catalog, Decoder, Prices, Wanted, replica};
use serde_json::Value;

use crate::{USER, deploy, token};

sol! {
    function createAndInitializePoolIfNecessary(address token0, address token1, uint24 fee, uint160 price);
    function mint(address pool, int24 lower, int24 upper, uint128 liquidity);
    function feeGrowthGlobal0X128() returns (uint256);
    function feeGrowthGlobal1X128() returns (uint256);
    function ticks(int24 tick) returns (uint128 gross, int128 net, uint256 outside0, uint256 outside1);
    function getReserveNormalizedVariableDebt(address asset) returns (uint256);
    function RESERVE_TREASURY_ADDRESS() returns (address);
}

fn reference(section: &str) -> Option<Value> {
    Some(gauntlet_testkit::read_json(&gauntlet_testkit::data("protocol-reference.json")?)[section].take())
}

fn empty_replica() -> Embedded {
    static WORLD: LazyLock<Arc<FixedWorld>> =
        LazyLock::new(|| Arc::new(replica::without_liquidity(&gauntlet_testkit::cache_dir()).unwrap()));
    Embedded::new(WORLD.clone())
}

fn number<T: std::str::FromStr>(value: &Value) -> T {
    value.as_str().unwrap().parse().ok().unwrap()
}

#[track_caller]
fn check(found: impl Display, expected: &Value) {
    assert_eq!(found.to_string(), expected.as_str().unwrap());
}

#[test]
fn uniswap_mints_quotes_and_swaps() {
    let Some(case) = reference("uniswapV3") else { return };
    let chain = &mut empty_replica();
    let create = createAndInitializePoolIfNecessaryCall {
        token0: WETH,
        token1: USDC,
        fee: number(&case["fee"]),
        price: number(&case["sqrtPriceX96"]),
    };
    execute(chain, USER, uniswap::POSITION_MANAGER, &create).unwrap();
    let catalog = Catalog::survey(chain, Wanted::default()).unwrap();
    let pool = &catalog.protocol::<Uniswap>().unwrap().pools()[0];
    let slot0 = |chain: &mut Embedded| view(chain, pool.address, &uniswap::IPool::slot0Call {}).unwrap();
    check(slot0(chain).tick, &case["tick"]);
    let minter = deploy(chain, "Minter");
    for token in [&pool.token0, &pool.token1] {
        deal(chain, token, minter, token.raw(1e9)).unwrap();
        bankroll(chain, token, USER, uniswap::ROUTER).unwrap();
    }
    let positions = case["positions"].as_array().unwrap();
    for position in positions {
        let (lower, upper) = (number(&position["tickLower"]), number(&position["tickUpper"]));
        let receipt = execute(
            chain,
            USER,
            minter,
            &mintCall { pool: pool.address, lower, upper, liquidity: number(&position["liquidity"]) },
        )
        .unwrap();
        let minted = receipt.logs.iter().find_map(abi::event::<uniswap::IPool::Mint>).unwrap();
        check(minted.amount0, &position["mintCost"]["amount0"]);
        check(minted.amount1, &position["mintCost"]["amount1"]);
    }
    for swap in case["swaps"].as_array().unwrap() {
        let fresh = chain.checkpoint().unwrap();
        catalog.protocols().for_each(|protocol| drop(protocol.stage(chain).unwrap()));
        let (sold, amount, expect) = (
            if swap["zeroForOne"] == true { WETH } else { USDC },
            number(&swap["amountIn"]),
            &swap["expect"],
        );
        check(pool.quote(chain, sold, amount).unwrap().unwrap().amount_out, &expect["amountOut"]);
        let before = pool.other(sold).balance(chain, USER).unwrap();
        execute(
            chain,
            USER,
            uniswap::ROUTER,
            &uniswap::exact_input(pool, sold, USER, amount, U256::ZERO, U160::ZERO),
        )
        .unwrap();
        check(pool.other(sold).balance(chain, USER).unwrap() - before, &expect["amountOut"]);
        check(slot0(chain).sqrtPriceX96, &expect["sqrtPriceX96After"]);
        check(slot0(chain).tick, &expect["tickAfter"]);
        check(pool.liquidity(chain).unwrap(), &expect["liquidityAfter"]);

        // The pool keeps fees as growth per unit of liquidity, and a crossed tick notes the growth until then.
        let growth = view(chain, pool.address, &feeGrowthGlobal0X128Call {}).unwrap()
            + view(chain, pool.address, &feeGrowthGlobal1X128Call {}).unwrap();
        let mut noted =
            |tick: &Value| view(chain, pool.address, &ticksCall { tick: number(tick) }).unwrap().outside0;
        let ends = positions.iter().flat_map(|position| [&position["tickLower"], &position["tickUpper"]]);
        let crossed: Value = ends.filter(|tick| !noted(tick).is_zero()).cloned().collect();
        assert_eq!(crossed, swap["initializedTicksCrossed"]);
        let narrow_growth = crossed.get(0).map_or(growth, noted);
        let earned = narrow_growth * number::<U256>(&positions[0]["liquidity"])
            + growth * number::<U256>(&positions[1]["liquidity"]);
        check(earned.div_ceil(U256::ONE << 128), &swap["feePaid"]);
        chain.rollback(fresh).unwrap();
    }
}

/// A lender supplies USDC, and the user borrows it against WETH.
fn open_loan(supplied: &Value, collateral: U256, borrowed: &Value) -> (Embedded, Catalog) {
    let mut chain = empty_replica();
    for (owner, asset, amount) in
        [(Address::repeat_byte(0x1e), USDC, number(supplied)), (USER, WETH, collateral)]
    {
        let token = token(&mut chain, asset);
        bankroll(&mut chain, &token, owner, POOL).unwrap();
        execute(
            &mut chain,
            owner,
            POOL,
            &IPool::supplyCall { asset, amount, onBehalfOf: owner, referralCode: 0 },
        )
        .unwrap();
    }
    let borrow = IPool::borrowCall {
        asset: USDC,
        amount: number(borrowed),
        interestRateMode: VARIABLE_RATE,
        referralCode: 0,
        onBehalfOf: USER,
    };
    execute(&mut chain, USER, POOL, &borrow).unwrap();
    let catalog = Catalog::survey(&mut chain, Wanted::default()).unwrap();
    (chain, catalog)
}

#[test]
fn aave_debt_after_a_year() {
    let Some(section) = reference("aaveDebt") else { return };
    for case in section["cases"].as_array().unwrap() {
        let (chain, catalog) =
            &mut open_loan(&case["supplied"], U256::from(10u128.pow(22)), &case["borrowed"]);
        let expect = &case["expect"];
        check(
            view(chain, POOL, &IPool::getReserveDataCall { asset: USDC }).unwrap().currentVariableBorrowRate,
            &expect["variableBorrowRateRay"],
        );
        chain.set_block(chain.head().block_after(number(&case["elapsedSeconds"]))).unwrap();
        check(
            view(chain, POOL, &getReserveNormalizedVariableDebtCall { asset: USDC }).unwrap(),
            &expect["borrowIndexRay"],
        );
        check(
            catalog.protocol::<Aave>().unwrap().reserve(USDC).unwrap().debt(chain, USER).unwrap(),
            &expect["debt"],
        );
    }
}

#[test]
fn aave_liquidations_by_the_keeper() {
    let Some(section) = reference("aaveLiquidation") else { return };
    let at_price = |price: &Value| {
        let (mut chain, catalog) =
            open_loan(&section["usdcSupplied"], number(&section["collateralWeth"]), &section["debtUsdc"]);
        catalog.protocols().for_each(|protocol| drop(protocol.stage(&mut chain).unwrap()));
        Oracles::take_over(&mut chain, &catalog)
            .unwrap()
            .publish(&mut chain, WETH, Price::from_feed(number(price)).unwrap())
            .unwrap();
        let portfolio = catalog.portfolio(&mut chain, USER, &Prices::default()).unwrap();
        (chain, catalog, portfolio)
    };

    let (chain, catalog, portfolio) = &mut at_price(&section["lowestSafePrice8"]);
    check(portfolio.loans[0].health, &section["healthFactorAtLowestSafe"]);
    assert!(catalog.liquidate(chain, USER, portfolio).unwrap().is_none());
    let attempt = IPool::liquidationCallCall {
        collateralAsset: WETH,
        debtAsset: USDC,
        user: USER,
        debtToCover: U256::MAX,
        receiveAToken: false,
    };
    let refusal =
        Decoder::of(&Vec::from_iter(gauntlet_protocols::standard().into_iter().map(|plugin| plugin.adapter)))
            .explain(&chain.send_as(abi::call(KEEPER, aave::POOL, &attempt)).unwrap().output);
    gauntlet_testkit::assert_has(&refusal, &[section["revertAtLowestSafe"].as_str().unwrap(), "health"]);

    assert_eq!(section["cases"][0]["ethPrice8"], section["highestLiquidatablePrice8"]);
    for case in section["cases"].as_array().unwrap() {
        let ((chain, catalog, portfolio), expect) = (&mut at_price(&case["ethPrice8"]), &case["expect"]);
        check(portfolio.loans[0].health, &expect["healthFactorBefore"]);
        let receipt = catalog.liquidate(chain, USER, portfolio).unwrap().unwrap();
        let done = receipt.logs.iter().find_map(abi::event::<IPool::LiquidationCall>).unwrap();
        check(done.debtToCover, &expect["debtRepaid"]);
        check(done.liquidatedCollateralAmount, &expect["collateralToLiquidator"]);
        let [weth, usdc] =
            [WETH, USDC].map(|token| catalog.protocol::<Aave>().unwrap().reserve(token).unwrap());
        let treasury = view(chain, weth.a_token, &RESERVE_TREASURY_ADDRESSCall {}).unwrap();
        check(weth.supplied(chain, treasury).unwrap(), &expect["protocolFee"]);
        check(weth.supplied(chain, USER).unwrap(), &expect["collateralLeft"]);
        check(usdc.debt(chain, USER).unwrap(), &expect["debtLeft"]);
    }
}
