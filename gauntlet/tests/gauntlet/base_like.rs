//! A world shaped as Base is, served by a real anvil. It is the replica with every tick of the main pools in use, Aave's
//! adapters and shared sources, and Chainlink's BTC feeds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use alloy_primitives::aliases::I24;
use alloy_primitives::{Address, Bytes, I256, U256, address, b256, keccak256};
use alloy_sol_types::{SolCall, SolValue, sol};
use gauntlet_chain::{Call, Chain, Embedded, View, World, state_file};
use gauntlet_protocols::abi::{execute, view};
use gauntlet_protocols::oracle::{CHAINLINK, feed};
use gauntlet_protocols::replica::{ADMIN, Edition};
use gauntlet_protocols::token::{CBBTC, USDC, WETH, WSTETH};
use gauntlet_protocols::uniswap::{IPool, Pool, Uniswap, sqrt_price_of};
use gauntlet_protocols::{Catalog, Protocol, Wanted, aave, funding};
use gauntlet_testkit::{Node, cache_dir, compile};

use crate::project::Project;

pub const WEETH: Address = address!("0x04C0599Ae5A44757c0af6F9eC3b93da8976c150A");
pub const LBTC: Address = address!("0xecAc9C5F704e954931349Da37F60E39f515c11c1");
pub const TBTC: Address = address!("0x236aa50979D5f3De3Bd1Eeb40E81137F22ab794b");
pub const USDBC: Address = address!("0xd9aAEc86B65D86f6A7B5B1b0c42FFA531710b6CA");
pub const GHO: Address = address!("0x6Bb7a212910682DCFdbd5BCBb3e28FB4E8da10Ee");
/// Two that Gauntlet has never heard of: behind an adapter that hides its feed, and one that reads a feed of its own.
pub const OPAQUE_ETH: Address = Address::repeat_byte(0xa1);
pub const OTHER_ETH: Address = Address::repeat_byte(0xa2);
pub const BTC_USD: Address = address!("0x64c911996D3c6aC71f9b455B1E8E7266BcbD848F");
pub const CBBTC_USD: Address = address!("0x07DA0E54543a844a80ABE69c8A12F22B3aA59f9D");
const SECOND_ETH_USD: Address = Address::repeat_byte(0xa3);
/// Ticks are in use this far on each side of the price, which is a factor of 3.3.
const DENSE_TICKS: i32 = 12_000;

sol! {
    function fill(address pool, int24 middle, int24 spacing, int24 first, int24 end, uint128 liquidity);
    function setFeeProtocol(uint8 share0, uint8 share1);
    function setSymbol(string text);
    function setAssetSources(address[] assets, address[] sources);
    function configureReserveAsCollateral(address asset, uint256 ltv, uint256 threshold, uint256 bonus);
    struct Reserve {
        address supplied;
        address stable;
        address variable;
        uint8 decimals;
        address rates;
        address asset;
        address treasury;
        address incentives;
        string suppliedName;
        string suppliedSymbol;
        string variableName;
        string variableSymbol;
        string stableName;
        string stableSymbol;
        bytes params;
    }
    function initReserves(Reserve[] reserves);
}

/// The upstream of a fork at which ETH costs so many dollars.
pub fn node(ether_usd: u32) -> Node {
    static FILES: Mutex<BTreeMap<u32, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut files = FILES.lock().unwrap();
    let file = files
        .entry(ether_usd)
        .or_insert_with(|| build(&ether_usd.to_string(), |chain| shape(chain, ether_usd)))
        .clone();
    drop(files);
    serve(&file)
}

/// Base also lets a small loan be liquidated in full, which this does not.
pub fn node_with_dust_rule() -> Node {
    serve(&build("dust", add_dust_rule))
}

fn serve(state: &Path) -> Node {
    Node::start("--chain-id 8453 --number 40218126 --timestamp 1767225600", Some(state))
}

/// With an empty cache.
pub fn forking(url: &str) -> Project {
    Project::uncached().with_env("GAUNTLET_FORK_URL", url)
}

fn shape(chain: &mut Embedded, ether_usd: u32) {
    set_feeds(chain, ether_usd);
    let catalog = Catalog::survey(chain, Wanted::default()).unwrap();
    let uniswap = catalog.protocol::<Uniswap>().unwrap();
    uniswap.stage(chain).unwrap();
    for pool in uniswap.pools() {
        pool.push(chain, sqrt_price_of(f64::from(ether_usd) * 1e-12)).unwrap();
        if pool.tick_spacing > 1 {
            use_every_tick(chain, pool, ether_usd);
        }
    }
    list_tokens(chain);
}

/// Writes the replica, with changes, as a state file.
fn build(name: &str, change: impl FnOnce(&mut Embedded)) -> PathBuf {
    let replica = Arc::new(Edition::Full.load(&cache_dir()).unwrap());
    let mut chain = Embedded::new(replica.clone());
    change(&mut chain);

    let mut state = replica.state().clone();
    state.extend(chain.changes().unwrap());
    let file = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("base-like-{name}.json"));
    let dump = state_file::dump(&replica.head().block, &state).to_string();
    gauntlet_setup::write_atomically(&file, dump.as_bytes()).unwrap();
    file
}

fn code_of(contract: &str, kind: &str) -> Bytes {
    compile(include_str!("BaseLike.sol"), contract)[kind].as_str().unwrap().parse().unwrap()
}

fn deploy(chain: &mut Embedded, contract: &str, arguments: &[u8]) -> Address {
    let address = ADMIN.create(chain.account(ADMIN).unwrap().nonce);
    let data = [&code_of(contract, "bytecode")[..], arguments].concat().into();
    assert!(chain.send_as(Call { from: ADMIN, to: None, value: U256::ZERO, data }).unwrap().succeeded());
    address
}

fn govern(chain: &mut Embedded, contract: Address, function: &impl SolCall) {
    execute(chain, ADMIN, contract, function).unwrap();
}

fn source_of(chain: &mut Embedded, asset: Address) -> Address {
    view(chain, aave::ORACLE, &aave::IOracle::getSourceOfAssetCall { asset }).unwrap()
}

fn set_feeds(chain: &mut Embedded, ether_usd: u32) {
    let ether = f64::from(ether_usd);
    let feeds = [
        (source_of(chain, WETH), ether),
        (source_of(chain, WSTETH), ether * 1.22),
        (CHAINLINK[0].1, ether),
        (SECOND_ETH_USD, ether),
        (BTC_USD, 90_000.0),
        (CBBTC_USD, 90_000.0),
    ];
    for (address, usd) in feeds {
        let now = chain.block().time;
        feed::install(chain, address, 8).unwrap();
        feed::publish(chain, address, U256::from((usd * 1e8).round() as u64), now).unwrap();
    }
}

fn use_every_tick(chain: &mut Embedded, pool: &Pool, ether_usd: u32) {
    let provider = deploy(chain, "Provider", &[]);
    for token in [&pool.token0, &pool.token1] {
        assert!(funding::deal(chain, token, provider, token.raw(1e10)).unwrap());
    }
    let spacing = pool.tick_spacing;
    let middle =
        view(chain, pool.address, &IPool::slot0Call {}).unwrap().tick.as_i32().div_euclid(spacing) * spacing;
    // As many dollars deep at any price.
    let liquidity = (1e15 * (3_000.0 / f64::from(ether_usd)).sqrt()) as u128;
    for first in (0..DENSE_TICKS / spacing).step_by(20) {
        let [middle, spacing, first, end] = [middle, spacing, first, first + 20].map(I24::unchecked_from);
        govern(chain, provider, &fillCall { pool: pool.address, middle, spacing, first, end, liquidity });
    }
    let share = if pool.fee == 500 { 4 } else { 6 };
    govern(chain, pool.address, &setFeeProtocolCall { share0: share, share1: share });
}

fn list_tokens(chain: &mut Embedded) {
    let mut adapter = |contract: &str, feed: Address, percent: i64| {
        deploy(chain, contract, &(feed, I256::unchecked_from(percent)).abi_encode_params())
    };
    let [(_, eth_usd), (_, usdc_usd)] = CHAINLINK;
    let dollar = adapter("StableAdapter", usdc_usd, 100);
    let staked = adapter("RateAdapter", eth_usd, 122);
    let tokens = [
        (WEETH, "weETH", adapter("RateAdapter", eth_usd, 108)),
        (OPAQUE_ETH, "opaqueETH", adapter("OpaqueAdapter", eth_usd, 110)),
        (OTHER_ETH, "otherETH", adapter("RateAdapter", SECOND_ETH_USD, 105)),
        (LBTC, "LBTC", adapter("RateAdapter", BTC_USD, 101)),
        (TBTC, "tBTC", source_of(chain, CBBTC)),
        (USDBC, "USDbC", dollar),
        (GHO, "GHO", deploy(chain, "OneDollar", &[])),
    ];
    govern(
        chain,
        aave::ORACLE,
        &setAssetSourcesCall { assets: vec![USDC, WSTETH], sources: vec![dollar, staked] },
    );
    let part = |name: &str| Address::from_word(keccak256(format!("gauntlet/replica/{name}")));
    chain.set_nonce(aave::CONFIGURATOR, 200).unwrap();
    for (asset, symbol, source) in tokens {
        chain.set_code(asset, code_of("Coin", "deployedBytecode")).unwrap();
        govern(chain, asset, &setSymbolCall { text: symbol.into() });
        govern(chain, aave::ORACLE, &setAssetSourcesCall { assets: vec![asset], sources: vec![source] });
        let [supplied, stable, variable, rates] =
            ["AToken", "StableDebtToken", "VariableDebtToken", "WETH rates"].map(part);
        let name = || format!("a{symbol}");
        let reserve = Reserve {
            supplied,
            stable,
            variable,
            decimals: 18,
            rates,
            asset,
            treasury: ADMIN,
            incentives: Address::ZERO,
            suppliedName: name(),
            suppliedSymbol: name(),
            variableName: name(),
            variableSymbol: name(),
            stableName: name(),
            stableSymbol: name(),
            params: Bytes::new(),
        };
        govern(chain, aave::CONFIGURATOR, &initReservesCall { reserves: vec![reserve] });
        let [ltv, threshold, bonus] = [7_500, 7_700, 10_750].map(U256::from);
        govern(chain, aave::CONFIGURATOR, &configureReserveAsCollateralCall { asset, ltv, threshold, bonus });
    }
}

fn add_dust_rule(chain: &mut Embedded) {
    // Where EIP-1967 has a proxy keep its implementation.
    let slot = b256!("0x360894a13ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc").into();
    let implementation = chain.storage(aave::POOL, slot).unwrap();
    let rule = deploy(chain, "DustRule", &implementation.abi_encode());
    chain.set_storage(aave::POOL, slot, rule.into_word().into()).unwrap();
}
