// For compound-v3.toml. Written from github.com/compound-finance/comet at d5a30b0, and NOT run against the real contracts on Base.

fn comet() { "0xb125e6687d4313864e53df431d5425969c15eb2f" }

fn price(feed) { read(comet(), "getPrice(address) returns (uint256)", [feed]) }

// Collateral at its liquidation factors, over debt. It rounds as `isLiquidatable` does, so it is under 1 just when that is true.
fn health(account) {
    let one = big("1e18");
    let owed = read(comet(), "borrowBalanceOf(address) returns (uint256)", [account]);
    let base_feed = read(comet(), "baseTokenPriceFeed() returns (address)", []);
    let debt = owed * price(base_feed) / big("1e6");
    if debt == 0 { return big("1e36"); }

    let cover = big("0");
    for i in 0..read(comet(), "numAssets() returns (uint8)", []).to_int() {
        // Offset, asset, feed, scale, borrow factor, liquidate factor, what is credited in a liquidation, cap
        let asset = read(comet(), "getAssetInfo(uint8) returns (uint8,address,address,uint64,uint64,uint64,uint64,uint128)", [i]);
        let held = read(comet(), "collateralBalanceOf(address,address) returns (uint128)", [account, asset[1]]);
        if held > 0 { cover += held * price(asset[2]) / asset[3] * asset[5] / one; }
    }
    cover * one / debt
}
