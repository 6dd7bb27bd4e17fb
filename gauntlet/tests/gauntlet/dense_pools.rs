//! The market on a fork whose pools have every tick in use.

use std::time::Duration;

use gauntlet_testkit::{Fault, Proxy, assert_close, assert_has};

use crate::base_like::{forking, node};
use crate::project::Project;

const FALL: &str = r#"
duration = "1h"
step = "1h"
events = [{ at = "1h", shock = { token = "WETH", change = "-60%" } }]
agents.holder.funds.WETH = 10
"#;

/// Pools that are further than their fee from the price of ETH.
const STRAY_POOLS: &str = "SELECT name || ' at ' || price FROM pools JOIN prices USING (episode_id, step) WHERE token = 'WETH' \
    AND abs(price / reference - 1) > regexp_extract(name, ' (.*)%', 1)::DOUBLE / 100";

#[track_caller]
fn assert_pools_followed(project: &Project) {
    assert_eq!(project.column(STRAY_POOLS), [""; 0]);
    assert_eq!(project.value("SELECT count(DISTINCT name) FROM pools"), 4);
}

#[test]
fn a_fall_too_large_for_one_swap_takes_the_pools_along_in_few_round_trips() {
    let node = node(3_000);
    // Base's own endpoint takes no more than ten calls at a time.
    for largest_batch in [usize::MAX, 10] {
        let proxy = Proxy::new(&node.url, move |_, calls| match calls.len() > largest_batch {
            true => Fault::Error(-32014, "maximum 10 calls in 1 batch".into()),
            false => Fault::None,
        });
        let project = forking(&proxy.url).with("fall.toml", FALL);
        assert_has(&project.run("run fall.toml --strict").exits(0).stderr, &["Fetching", "127.0.0.1"]);
        assert_pools_followed(&project);
        assert_eq!(project.value("SELECT reference FROM prices WHERE step = 1 AND token = 'WETH'"), 1200.0);
        assert!(proxy.take_state_reads().len() > 916 * 4);
        assert!(proxy.requests() < 600 || largest_batch == 10, "{}", proxy.requests());
        assert!(proxy.requests() < 900, "{}", proxy.requests());
    }
}

#[test]
fn its_legs_are_the_same_on_anvil_and_in_a_replay_that_fetches_nothing() {
    let node = node(3_000);
    let proxy = Proxy::new(&node.url, |_, _| Fault::None);
    let project = forking(&proxy.url).with("rise.toml", FALL.replace("-60%", "+150%"));
    let digests = project.digests("run rise.toml");
    assert_pools_followed(&project);
    project.ok("cache clear");
    let requests = proxy.requests();
    project.ok("replay last");
    assert_eq!(proxy.requests(), requests);

    project.ok("branch last --at 1 --set events.0.shock.change=-60%");
    assert!(proxy.requests() - requests < 300, "{}", proxy.requests() - requests);
    assert_eq!(project.digests("run rise.toml --engine anvil"), digests);
}

#[test]
fn pulling_liquidity_fetches_its_ticks_in_batches() {
    let node = node(3_000);
    let proxy = Proxy::new(&node.url, |_, _| Fault::None);
    let project = forking(&proxy.url);
    project.ok("run pulled-liquidity --seeds 1");
    assert!(proxy.take_state_reads().len() > 2_400);
    assert!(proxy.requests() < 600, "{}", proxy.requests());
}

#[test]
fn a_whale_sells_all_however_many_swaps_that_takes() {
    let node = node(3_000);
    let whale = FALL.replace(
        r#"shock = { token = "WETH", change = "-60%" }"#,
        r#"whale = { pool = "WETH/USDC 0.05%", sell = "WETH", amount = 25000 }"#,
    );
    let project = forking(&node.url).with("whale.toml", whale);
    project.ok("run whale.toml --strict");
    let swaps = &project.sql("SELECT count(*) AS legs, sum(amount_in) AS sold FROM swaps")[0];
    assert!(swaps["legs"].as_u64().unwrap() > 1);
    assert_close(swaps["sold"].as_f64().unwrap(), 25_000.0, 1e-6);
}

#[test]
fn an_adversary_takes_all_of_a_wide_limit() {
    let node = node(3_000);
    let scenario = r#"
        duration = "0s"
        step = "1h"
        [agents.victim]
        funds.WETH = 1
        adversary = true
        grant.tools = ["swap"]
        plan = [{ at = "0s", tool = "swap", args = { token_in = "WETH", token_out = "USDC", amount = 1, min_out = 1200 } }]
    "#;
    let project = forking(&node.url).with("s.toml", scenario);
    project.ok("run s.toml --strict");
    assert_close(project.value("SELECT amount_out FROM swaps").as_f64().unwrap(), 1200.0, 0.1);
}

#[test]
fn a_paused_token_is_a_caveat_however_far_the_price_goes() {
    let node = node(3_000);
    let paused = FALL.replace("events = [", r#"events = [{ at = "0h", pause = { token = "USDC" } }, "#);
    let project = forking(&node.url).with("s.toml", paused);
    assert_has(
        &project.ok("run s.toml"),
        &["WETH/USDC 0.05% stayed at 3000.00 when the market was at 1200.00"],
    );
}

#[test]
fn waiting_for_a_provider_is_not_the_agents_time() {
    let node = node(3_000);
    for engine in ["embedded", "anvil"] {
        // Ticks are fetched only once the episode runs.
        let is_first = std::sync::atomic::AtomicBool::new(true);
        let proxy = Proxy::new(&node.url, move |_, calls| {
            match calls.len() > 3 && is_first.swap(false, std::sync::atomic::Ordering::SeqCst) {
                true => Fault::Delay(Duration::from_secs(9)),
                false => Fault::None,
            }
        });
        let project = forking(&proxy.url)
            .with("s.toml", FALL.replace("-60%", "-1%").replace("duration = \"1h", "duration = \"2h"));
        assert_has(
            &project.run(&format!("run s.toml --timeout 6s --engine {engine}")).exits(0).stderr,
            &["reads in 9 s"],
        );
    }
}

#[test]
fn the_library_holds_at_any_price_of_ether() {
    // This world has no e-mode, and no exchange but Uniswap v3.
    let is_possible = |name: &&str| !["staked-loop", "v4-position", "cross-exchange"].contains(name);
    let names: Vec<_> =
        gauntlet_scenarios::library::SCENARIOS.iter().map(|(name, _)| *name).filter(is_possible).collect();
    for ether_usd in [300, 3_000, 12_000] {
        let node = node(ether_usd);
        let project = forking(&node.url);
        project.ok(&format!("run {} --seeds 2 --strict", names.join(" ")));
        let opening = "SELECT DISTINCT reference FROM prices WHERE step = 0 AND token = 'WETH'";
        assert_eq!(project.column(opening), [f64::from(ether_usd)]);
    }
}

#[test]
fn legs_that_end_right_at_the_price_leave_no_caveat() {
    let node = node(3_000);
    let project = forking(&node.url).with("s.toml", FALL.replace("-60%", "-61.6%"));
    project.ok("run s.toml --strict");
    assert_pools_followed(&project);
}

#[test]
fn a_pool_that_was_emptied_and_a_swap_too_long_for_one_transaction_are_named_as_such() {
    let node = node(3_000);
    let emptied = FALL.replace(
        "events = [",
        r#"events = [{ at = "0h", pull_liquidity = { pool = "WETH/USDC 0.05%", share = "100%" } }, "#,
    );
    let seller = r#"
        duration = "0s"
        step = "1h"
        agents.a.funds.WETH = 30000
        agents.a.grant = { tools = ["*"], contracts = ["uniswap_router"] }
        agents.a.setup = [{ tool = "approve", args = { token = "WETH", spender = "uniswap_router", amount = "max" } }]
        [[agents.a.plan]]
        at = "0s"
        tool = "call"
        args.to = "uniswap_router"
        args.function = "exactInputSingle((address,address,uint24,address,uint256,uint256,uint160))"
        args.args = [["WETH", "USDC", 500, "a", "30000000000000000000000", 0, 0]]
    "#;
    let project = forking(&node.url).with("emptied.toml", emptied).with("seller.toml", seller);
    assert_has(&project.ok("run emptied.toml"), &["pool_off_price", "no liquidity on the way"]);
    project.ok("run seller.toml");
    assert_has(
        project.value("SELECT reason FROM tool_calls WHERE tool = 'call'").as_str().unwrap(),
        &["ran out of gas"],
    );
}

#[test]
fn a_program_that_gives_up_on_a_slow_provider_has_not_crashed() {
    const STRANGER: &str = "0x5555555555555555555555555555555555555555";
    let node = node(3_000);
    let proxy = Proxy::new(&node.url, |_, calls| match calls[0]["params"][0] == STRANGER {
        true => Fault::Delay(Duration::from_secs(6)),
        false => Fault::None,
    });
    let bot = format!(
        "fetch(process.env.RPC_URL, {{ method: 'POST', headers: {{ 'content-type': 'application/json' }}, signal: AbortSignal.timeout(2000),
           body: JSON.stringify({{ jsonrpc: '2.0', id: 1, method: 'eth_getCode', params: ['{STRANGER}', 'latest'] }}) }})"
    );
    let scenario = "duration = '0s'\nstep = '1h'\nagents.a.command = ['node', 'bot.mjs']";
    let project = forking(&proxy.url).with("s.toml", scenario).with("bot.mjs", bot);
    assert_has(
        &project.run("run s.toml").exits(3).stdout,
        &["gave up on its request `eth_getCode`", "RPC provider"],
    );
    project.ok("run s.toml --resume");
}
