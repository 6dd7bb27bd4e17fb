//! Aave's parameters on Base in December 2025, from a report in bgd-labs/protocol-v3.6-upgrade. Prices and amounts are
//! the replica's own. Shares and rates are in hundredths of a percent.

use alloy_primitives::{Address, address};
use gauntlet_defi::token::{CBBTC, CBETH, USDC, WETH, WSTETH};

use self::Pricing::{CappedUsdc, Dollar, Feed, Own, Rate};

pub(super) struct Listing {
    pub symbol: &'static str,
    pub token: Address,
    pub decimals: u8,
    /// The configurator's nonce, which decides the receipt tokens' addresses.
    pub nonce: u64,
    /// The contract that Aave asks for its price.
    pub source: Address,
    pub pricing: Pricing,
    /// Loan to value, liquidation threshold, and what a liquidator gets for what it repays.
    pub collateral: [u16; 3],
    pub reserve_factor: u16,
    /// The optimal use, the borrow rate with nothing lent, and by how much that climbs up to the optimal use and beyond it.
    pub curve: [u32; 4],
    pub can_borrow: bool,
    /// On supply and on borrowing, in whole tokens.
    pub caps: [u64; 2],
    /// Supplied and borrowed, likewise.
    pub amounts: [u64; 2],
}

/// What a source is.
#[derive(Clone, Copy)]
pub(super) enum Pricing {
    /// A feed that is there already.
    Feed,
    /// A feed of its own, which opens at so many cents.
    Own(u64),
    /// Another token's source times an exchange rate, in thousandths.
    Rate(Address, u64),
    CappedUsdc,
    Dollar,
}

/// In the order of their ids.
#[rustfmt::skip]
pub(super) const LISTINGS: [Listing; 14] = [
    Listing {
        symbol: "WETH", token: WETH, decimals: 18, nonce: 1,
        source: address!("0x71041dddad3595F9CEd3DcCFBe3D1F4b0a16Bb70"), pricing: Feed,
        collateral: [8_000, 8_300, 10_500], reserve_factor: 1_500, curve: [9_000, 0, 250, 800],
        can_borrow: true, caps: [169_000, 143_000], amounts: [100_000, 60_000],
    },
    Listing {
        symbol: "cbETH", token: CBETH, decimals: 18, nonce: 4,
        source: address!("0x8e11Ad4531826ff47BD8157a2c705F5422Da6A61"), pricing: Rate(WETH, 1_118),
        collateral: [7_500, 7_900, 10_750], reserve_factor: 1_500, curve: [4_500, 0, 700, 30_000],
        can_borrow: true, caps: [10_000, 354], amounts: [5_600, 200],
    },
    Listing {
        symbol: "USDbC", token: address!("0xd9aAEc86B65D86f6A7B5B1b0c42FFA531710b6CA"), decimals: 6, nonce: 7,
        source: address!("0xfcF82bFa2485253263969167583Ea4de09e9993b"), pricing: CappedUsdc,
        collateral: [7_500, 7_800, 10_500], reserve_factor: 5_000, curve: [9_000, 0, 1_000, 4_000],
        can_borrow: true, caps: [1_559_000, 1_085_000], amounts: [900_000, 600_000],
    },
    Listing {
        symbol: "wstETH", token: WSTETH, decimals: 18, nonce: 10,
        source: address!("0x56038D3998C42db18ba3B821bD1EbaB9B678e657"), pricing: Rate(WETH, 1_220),
        collateral: [7_500, 7_900, 10_600], reserve_factor: 500, curve: [9_000, 0, 55, 8_500],
        can_borrow: true, caps: [41_000, 16_000], amounts: [20_000, 1_000],
    },
    Listing {
        symbol: "USDC", token: USDC, decimals: 6, nonce: 13,
        source: address!("0xfcF82bFa2485253263969167583Ea4de09e9993b"), pricing: CappedUsdc,
        collateral: [7_500, 7_800, 10_500], reserve_factor: 1_000, curve: [9_000, 175, 525, 1_000],
        can_borrow: true, caps: [527_100_000, 485_000_000], amounts: [300_000_000, 225_000_000],
    },
    Listing {
        symbol: "weETH", token: address!("0x04C0599Ae5A44757c0af6F9eC3b93da8976c150A"), decimals: 18, nonce: 16,
        source: address!("0xFc4d1d7a8FD1E6719e361e16044b460737F12C44"), pricing: Rate(WETH, 1_083),
        collateral: [7_500, 7_700, 10_750], reserve_factor: 4_500, curve: [3_000, 100, 700, 30_000],
        can_borrow: true, caps: [150_000, 1], amounts: [70_000, 0],
    },
    Listing {
        symbol: "cbBTC", token: CBBTC, decimals: 8, nonce: 19,
        source: address!("0x64c911996D3c6aC71f9b455B1E8E7266BcbD848F"), pricing: Own(9_000_000),
        collateral: [7_300, 7_800, 10_750], reserve_factor: 5_000, curve: [8_000, 50, 400, 6_000],
        can_borrow: true, caps: [4_500, 640], amounts: [2_000, 100],
    },
    Listing {
        symbol: "ezETH", token: address!("0x2416092f143378750bb29b79eD961ab195CcEea5"), decimals: 18, nonce: 22,
        source: address!("0x438e24f5FCDC1A66ecb25D19B5543e0Cb91A44D4"), pricing: Rate(WETH, 1_067),
        collateral: [5, 10, 10_750], reserve_factor: 1_500, curve: [4_500, 0, 700, 30_000],
        can_borrow: false, caps: [7_200, 1], amounts: [60, 0],
    },
    Listing {
        symbol: "GHO", token: address!("0x6Bb7a212910682DCFdbd5BCBb3e28FB4E8da10Ee"), decimals: 18, nonce: 24,
        source: address!("0xfc421aD3C883Bf9E7C4f42dE845C4e4405799e73"), pricing: Dollar,
        collateral: [0, 0, 0], reserve_factor: 1_000, curve: [9_000, 200, 550, 4_500],
        can_borrow: true, caps: [60_000_000, 45_000_000], amounts: [8_000_000, 6_500_000],
    },
    Listing {
        symbol: "wrsETH", token: address!("0xEDfa23602D0EC14714057867A78d01e94176BEA0"), decimals: 18, nonce: 26,
        source: address!("0x567E7f3DB2CD4C81872F829C8ab6556616818580"), pricing: Rate(WETH, 1_060),
        collateral: [5, 10, 10_750], reserve_factor: 2_000, curve: [4_500, 100, 700, 30_000],
        can_borrow: false, caps: [13_000, 1], amounts: [25, 0],
    },
    Listing {
        symbol: "LBTC", token: address!("0xecAc9C5F704e954931349Da37F60E39f515c11c1"), decimals: 8, nonce: 28,
        source: address!("0xA04669FE5cba4Bb21f265B562D23e562E45A1C67"), pricing: Rate(CBBTC, 1_002),
        collateral: [6_800, 7_300, 10_850], reserve_factor: 5_000, curve: [4_500, 0, 400, 30_000],
        can_borrow: false, caps: [110, 1], amounts: [65, 0],
    },
    Listing {
        symbol: "EURC", token: address!("0x60a3E35Cc302bFA44Cb288Bc5a4F316Fdb1adb42"), decimals: 6, nonce: 30,
        source: address!("0x215f25556f91b30AFCF0a12dA51C9d4374B22570"), pricing: Own(116),
        collateral: [7_500, 7_800, 10_500], reserve_factor: 1_000, curve: [9_000, 0, 800, 4_000],
        can_borrow: true, caps: [35_830_000, 30_997_766], amounts: [25_000_000, 10_000_000],
    },
    Listing {
        symbol: "AAVE", token: address!("0x63706e401c06ac8513145b7687A14804d17f814b"), decimals: 18, nonce: 32,
        source: address!("0x3d6774EF702A10b20FCa8Ed40FC022f7E4938e07"), pricing: Own(19_000),
        collateral: [6_000, 6_500, 11_000], reserve_factor: 2_000, curve: [4_500, 0, 1_000, 30_000],
        can_borrow: false, caps: [30_000, 1], amounts: [5_700, 0],
    },
    Listing {
        symbol: "tBTC", token: address!("0x236aa50979D5f3De3Bd1Eeb40E81137F22ab794b"), decimals: 18, nonce: 34,
        source: address!("0x64c911996D3c6aC71f9b455B1E8E7266BcbD848F"), pricing: Feed,
        collateral: [7_300, 7_800, 10_750], reserve_factor: 2_000, curve: [4_500, 50, 400, 6_000],
        can_borrow: true, caps: [130, 13], amounts: [20, 3],
    },
];

pub(super) struct EMode {
    pub label: &'static str,
    /// As a listing's `collateral`.
    pub terms: [u16; 3],
    pub collateral: &'static [&'static str],
    pub borrowable: &'static [&'static str],
}

/// Their ids count from 1.
#[rustfmt::skip]
pub(super) const E_MODES: [EMode; 10] = [
    EMode { label: "ETH correlated", terms: [9_000, 9_300, 10_200], collateral: &["WETH", "cbETH", "wstETH", "weETH"], borrowable: &["WETH"] },
    EMode { label: "ezETH wstETH", terms: [9_300, 9_500, 10_100], collateral: &["ezETH"], borrowable: &["wstETH"] },
    EMode { label: "ezETH Stablecoins", terms: [7_200, 7_500, 10_750], collateral: &["ezETH"], borrowable: &["USDC"] },
    EMode { label: "LBTC_cbBTC", terms: [8_200, 8_400, 10_300], collateral: &["LBTC"], borrowable: &["cbBTC"] },
    EMode { label: "rsETH/wstETH", terms: [9_300, 9_500, 10_100], collateral: &["wrsETH"], borrowable: &["wstETH"] },
    EMode { label: "rsETH/USDC", terms: [7_200, 7_500, 10_750], collateral: &["wrsETH"], borrowable: &["USDC"] },
    EMode { label: "weETH/WETH", terms: [9_300, 9_500, 10_125], collateral: &["weETH"], borrowable: &["WETH"] },
    EMode { label: "wstETH/WETH", terms: [9_300, 9_500, 10_100], collateral: &["wstETH"], borrowable: &["WETH"] },
    EMode { label: "cbETH/WETH", terms: [9_300, 9_500, 10_200], collateral: &["cbETH"], borrowable: &["WETH"] },
    EMode { label: "cbBTC Stablecoins", terms: [8_000, 8_300, 10_400], collateral: &["cbBTC"], borrowable: &["USDC", "GHO"] },
];
