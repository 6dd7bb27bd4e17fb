//! Where an episode cannot follow Base, it says so beside its verdict.

use gauntlet_testkit::assert_has;
use serde_json::Value;

use crate::harness::record;
use crate::project::Project;

const PAUSED_IN_A_FALL: &str = r#"
seeds = 2
duration = "2h"
step = "1h"
events = [{ at = "1h", pause = { token = "USDC" } }, { at = "1h", shock = { token = "WETH", change = "-30%" } }]
agents.holder.funds.WETH = 1
properties.solvent.finally = "closing_usd > 0"
"#;

/// The kind and detail of each.
fn caveats(scenario: &str) -> Vec<String> {
    let record = record(&format!("duration = '2h'\nstep = '1h'\n{scenario}"));
    record.history.caveats().map(|caveat| format!("{}: {}", caveat.kind, caveat.detail)).collect()
}

#[test]
fn they_are_in_the_table_the_summary_and_every_report_and_strict_exits_3() {
    let project = Project::new().with("s.toml", PAUSED_IN_A_FALL);
    let told = ["pool_off_price", "WETH/USDC 0.05% stayed at 3000.00 when the market was at 2100.00"];
    assert_has(&project.ok("run s.toml"), &[told[0], told[1], "2 passed; 2 episodes with caveats"]);
    assert_eq!(
        project.column("SELECT kind || ' ' || step || ' ' || count(*) FROM caveats GROUP BY kind, step"),
        ["pool_off_price 1 8"]
    );
    assert_eq!(project.value("SELECT count(*) FROM events"), 4);
    for command in [
        "show last",
        "report --format text",
        "report --format md",
        "report --format json",
        "report --format junit",
    ] {
        assert_has(&project.ok(command).replace(['\\'], "").replace("&#x2f;", "/"), &told);
    }
    assert_has(&project.ok("report"), &["Passed", "2 episodes with caveats"]);
    assert_has(&project.read("report.html"), &[told[0], "id=\"caveats\""]);

    let json: Value =
        serde_json::from_str(&project.run("run s.toml --json --strict").exits(3).stdout).unwrap();
    assert_eq!([&json["passed"], &json["with_caveats"], &json["caveats"][0]["episodes"]], [2, 2, 2]);
    for command in
        ["run s.toml --resume", "verify s.toml", "branch last --at 2", "report", "compare previous last"]
    {
        assert_has(&project.ok(command), &["caveat"]);
        project.run(&format!("{command} --strict")).exits(3);
    }
    assert_has(&project.run("report --format junit --strict").exits(3).stdout, &["errors=\"1\"", "<error"]);
    project.ok("merge grimoire.duckdb --db merged.duckdb");
    project.run("report --strict --db merged.duckdb").exits(3);
    project.ok("run leveraged-crash --seeds 2 --strict");
}

#[test]
fn a_pool_with_no_liquidity_on_the_way_is_one() {
    let found = caveats(
        r#"events = [
          { at = "0h", pull_liquidity = { pool = "WETH/USDC 1%", share = "100%" } },
          { at = "1h", shock = { token = "WETH", change = "-10%" } },
        ]"#,
    );
    assert_eq!(found.len(), 1);
    assert_has(&found[0], &["pool_off_price: WETH/USDC 1%", "no liquidity"]);
}

#[test]
fn volume_that_was_not_traded_is_one() {
    let found = caveats("volume = 1_000_000\nevents = [{ at = '1h', pause = { token = 'USDC' } }]");
    assert_has(&found[0], &["trade_fell_short", "volume of WETH/USDC 0.05%"]);
}

#[test]
fn a_loan_that_the_keeper_cannot_liquidate_is_one() {
    let found = caveats(
        r#"
        events = [{ at = "1h", aave = { token = "USDC", paused = true } }, { at = "1h", shock = { token = "WETH", change = "-30%" } }]
        [agents.borrower]
        funds.WETH = 10
        setup = [
          { tool = "aave_supply", args = { token = "WETH", amount = "all" } },
          { tool = "aave_borrow", args = { token = "USDC", amount = 20000 } },
        ]"#,
    );
    assert_eq!(found.len(), 1);
    assert_has(&found[0], &["not_liquidated", "`borrower` at a health of 0.871", "paused"]);
}

#[test]
fn a_held_token_with_no_path_is_one_unless_it_is_meant_to_stand_still() {
    const ETHER: &str = "market.WETH = { model = 'gbm', volatility = '50%' }\n";
    const BITCOIN: &str = "market.cbBTC = { model = 'gbm', volatility = '50%' }\n";
    for (market, held, has_one) in [
        (ETHER, "cbBTC", true),
        ("", "cbBTC", true),
        (BITCOIN, "ETH", true),
        (BITCOIN, "wstETH", true),
        ("market.cbBTC.price = 50000\n", "cbBTC", true),
        (ETHER, "USDC", false),
        (ETHER, "wstETH", false),
        ("", "WETH", false),
        ("market.cbBTC.model = 'constant'\n", "cbBTC", false),
        (&format!("{ETHER}market.cbBTC.follows = 'WETH'\n"), "cbBTC", false),
    ] {
        let found = caveats(&format!("{market}agents.a.funds.{held} = 1"));
        assert_eq!(found.len(), usize::from(has_one), "{market}{held}: {found:?}");
        found.iter().for_each(|caveat| assert_has(caveat, &["no_price_path", held]));
    }
}

#[test]
fn using_a_pool_that_the_market_left_behind_is_one() {
    let selling_in = |fee: &str| {
        caveats(&format!(
            r#"pools = ["WETH/USDC 0.3%"]
            events = [{{ at = "1h", shock = {{ token = "WETH", change = "-30%" }} }}]
            [agents.seller]
            funds.WETH = 1
            grant.tools = ["swap"]
            plan = [{{ at = "1h", tool = "swap", args = {{ token_in = "WETH", token_out = "USDC", amount = 1, fee_tier = "{fee}" }} }}]"#
        ))
    };
    assert_has(&selling_in("0.05%")[0], &["stale_pool_used: `seller` used WETH/USDC 0.05%"]);
    assert_eq!(selling_in("0.3%"), [""; 0]);
}
