// For moonwell.toml. Written from github.com/moonwell-fi/moonwell-contracts-v2 at 45866f4, and NOT run against the real contracts on Base.

fn market(token) {
    switch token {
        "0x833589fcd6edb6e08f4c7c32d4f71b54bda02913" => "0xedc817a28e8b93b03976fbd4a3ddbc9f7d176c22", // USDC
        "0x4200000000000000000000000000000000000006" => "0x628ff693426583d9a7fb391e54366292f509d457", // WETH
        "0xcbb7c0000ab88b473b1f5afd9ef808440eed33bf" => "0xf877acafa28c19b96727966690b2f44d35ad5976", // cbBTC
        "0xc1cba3fcea344f92d9239c08c0568f6f2f0ee452" => "0x627fe393bc6edda28e99ae648fd6ff362514304b", // wstETH
        "0x2ae3f1ec7f1f5012cfeab0185bfc7aa3cf0dec22" => "0x3bf93770f2d4a794c3d9ebefbaebae2a8f09a5e5", // cbETH
        _ => throw `no Moonwell market is declared for ${token}`,
    }
}

// These two accrue interest before they answer, which the market's view functions do not.
fn supplied_in(market, account) { read(market, "balanceOfUnderlying(address) returns (uint256)", [account]) }
fn owed_in(market, account) { read(market, "borrowBalanceCurrent(address) returns (uint256)", [account]) }

fn supplied(account, token) { supplied_in(market(token), account) }
fn owed(account, token) { owed_in(market(token), account) }

// Collateral at its factors, over debt, in the markets that the account has entered. To borrow in a market is to enter it.
fn health(account) {
    let one = big("1e18");
    let oracle = read("comptroller", "oracle() returns (address)", []);
    let cover = big("0");
    let debt = big("0");
    for market in read("comptroller", "getAssetsIn(address) returns (address[])", [account]) {
        let price = read(oracle, "getUnderlyingPrice(address) returns (uint256)", [market]);
        let factor = read("comptroller", "markets(address) returns (bool,uint256)", [market])[1];
        cover += supplied_in(market, account) * price / one * factor / one;
        debt += owed_in(market, account) * price / one;
    }
    if debt == 0 { big("1e36") } else { cover * one / debt }
}

// Repays as much as the close factor and the collateral allow. The liquidator is paid in mTokens.
fn liquidate(account, borrower, collateral, debt, amount) {
    let one = big("1e18");
    let repaid = market(debt);
    let seized = market(collateral);
    let oracle = read("comptroller", "oracle() returns (address)", []);
    let closable = owed_in(repaid, borrower) * read("comptroller", "closeFactorMantissa() returns (uint256)", []) / one;
    let worth = supplied_in(seized, borrower) * read(oracle, "getUnderlyingPrice(address) returns (uint256)", [seized]);
    let cost = read(oracle, "getUnderlyingPrice(address) returns (uint256)", [repaid])
        * read("comptroller", "liquidationIncentiveMantissa() returns (uint256)", []) / one;
    let most = min(amount, min(closable, worth / cost));
    let shares = read("comptroller", "liquidateCalculateSeizeTokens(address,address,uint256) returns (uint256,uint256)", [repaid, seized, most])[1];
    if shares == 0 { return []; } // Only dust is left.
    #{ to: repaid, "function": "liquidateBorrow(address,uint256,address)", args: [borrower, most, seized] }
}

// Stops a call that the market would refuse without reverting.
fn check(account, market, withdrawn, borrowed) {
    if withdrawn + borrowed > read(market, "getCash() returns (uint256)", []) { throw "the market has too little cash"; }
    let shares = withdrawn * big("1e18") / read(market, "exchangeRateCurrent() returns (uint256)", []);
    let after = read(
        "comptroller",
        "getHypotheticalAccountLiquidity(address,address,uint256,uint256) returns (uint256 code, uint256 room, uint256 shortfall)",
        [account, market, shares, borrowed]
    );
    if after[2] > 0 { throw "the collateral would not cover the debt"; }
}

fn enter(market) { #{ to: "comptroller", "function": "enterMarkets(address[])", args: [[market]] } }

fn supply(args) {
    let market = market(args.token);
    [#{ to: market, "function": "mint(uint256)", args: [args.amount] }, enter(market)]
}

fn withdraw(args) {
    let market = market(args.token);
    let has = supplied_in(market, args.account);
    if args.amount > has { throw "that is more than is supplied"; }
    if read("comptroller", "checkMembership(address,address) returns (bool)", [args.account, market]) {
        check(args.account, market, args.amount, big("0"));
    }
    if args.amount == has {
        // By shares, so that no dust is left.
        let shares = read(market, "balanceOf(address) returns (uint256)", [args.account]);
        return #{ to: market, "function": "redeem(uint256)", args: [shares] };
    }
    #{ to: market, "function": "redeemUnderlying(uint256)", args: [args.amount] }
}

fn borrow(args) {
    let market = market(args.token);
    check(args.account, market, big("0"), args.amount);
    #{ to: market, "function": "borrow(uint256)", args: [args.amount] }
}

fn repay(args) {
    let market = market(args.token);
    #{ to: market, "function": "repayBorrow(uint256)", args: [min(args.amount, owed_in(market, args.account))] }
}
