//! The loans of `[borrowers]`, as their lenders tell of them, and the keeper's delay.

use std::collections::BTreeSet;

use alloy_primitives::{Address, B256, address};
use gauntlet::{Engine, Episode, EpisodeRecord, LogEntry};
use gauntlet_testkit::{assert_close, assert_has, assert_within_share, root};

use crate::base_like::{forking, node};
use crate::harness::{ask, caveat_kinds, episode, outcome, record, stage};
use crate::project::Project;

const POOL: Address = address!("0xA238Dd80C259a72e81d7e4664a9801593F98d1c5");
const MORPHO: Address = address!("0xBBBBBbbBBb9cC5e90e3b3Af64bdAF62C37EEFFCb");

/// At 1h it takes a health of 1.1 to 0.968, where Aave lets half a loan be liquidated.
const FALL: &str = "events = [{ at = '1h', shock = { token = 'WETH', change = '-12%' } }]";
const THREE_ALIKE: &str = "count = 3\nsize = 10_000\nhealth = 1.1";
const LIQUIDATOR: &str =
    "[agents.bot]\nbuiltin = 'liquidator'\nparams.sell = false\nfunds.USDC = 100_000\ngrant.tools = ['*']";

/// Six hours, with an agent that only holds.
fn scenario(keys: &str, borrowers: &str) -> String {
    format!(
        "edition = 2\nduration = '6h'\nstep = '1h'\n{keys}\n[borrowers]\n{borrowers}\n[agents.idle]\nfunds.USDC = 1\n"
    )
}

fn is_event(entry: &LogEntry, start: &str) -> bool {
    entry.decoded.as_ref().is_some_and(|(name, _)| name.starts_with(start))
}

/// The first two topics of each `Borrow` log: with both lenders, where it was and whose loan it is.
fn borrowed(episode: &Episode) -> Vec<(B256, Address)> {
    let logs = episode.history().logs.iter().filter(|entry| is_event(entry, "Borrow"));
    let of_lenders = logs.filter(|entry| [POOL, MORPHO].contains(&entry.log.address));
    of_lenders.map(|entry| (entry.log.topics()[1], Address::from_word(entry.log.topics()[2]))).collect()
}

/// Each loan's dollars and health as the episode opens, by Aave's own view.
fn loans_on_aave(scenario: &str, seed: u64) -> Vec<(f64, f64)> {
    let mut episode = Episode::new(stage(scenario), seed, &Engine::Embedded).unwrap();
    episode.run_until(0).unwrap();
    let mut loans = Vec::new();
    for (_, borrower) in borrowed(&episode) {
        let data = ask(episode.view(), POOL, "getUserAccountData(address)", &[&borrower]);
        loans.push((f64::from(data[1]) / 1e8, f64::from(data[5]) / 1e18));
    }
    loans
}

/// The step and the sender of each liquidation's log.
fn liquidations(record: &EpisodeRecord) -> Vec<(i32, &str)> {
    let logs = record.history.logs.iter().filter(|entry| is_event(entry, "Liquidat"));
    logs.map(|entry| (entry.step, &*entry.source)).collect()
}

#[test]
fn an_empty_table_makes_twenty_loans_of_many_sizes_and_healths() {
    for replica in [1, 2] {
        let loans = loans_on_aave(&scenario(&format!("world.replica = {replica}"), ""), 0);
        assert_eq!(loans.len(), 20);
        for (usd, health) in &loans {
            assert!((1_999.0..50_001.0).contains(usd) && (1.0499..1.5001).contains(health), "{loans:?}");
        }
        assert!(loans.iter().any(|loan| loan.0 < 10_000.0) && loans.iter().any(|loan| loan.0 > 10_000.0));
        assert!(loans.iter().any(|loan| loan.1 < 1.275) && loans.iter().any(|loan| loan.1 > 1.275));
    }
}

/// Aave lends against cbBTC only down to a health of 78 / 73, and against WETH to 83 / 80.
#[test]
fn a_loan_has_the_size_and_health_asked_for_even_where_aave_would_not_lend_that_much() {
    for tokens in ["", "collateral = 'cbBTC'", "market = 'USDC/ETH'"] {
        for wanted in [1.001, 1.3] {
            let table = format!("count = 2\nsize = 7_000\nhealth = {wanted}\n{tokens}");
            let loans = loans_on_aave(&scenario("", &table), 0);
            assert_eq!(loans.len(), 2);
            for (usd, health) in loans {
                assert_close(usd, 7_000.0, 0.01);
                assert_close(health, wanted, 1e-5);
            }
        }
    }
}

#[test]
fn morpho_has_each_loan_in_the_market_that_is_named() {
    let mut episode = episode(&scenario("", &format!("protocol = 'morpho'\n{THREE_ALIKE}")));
    episode.run_until(0).unwrap();
    let loans = borrowed(&episode);
    assert_eq!(loans.len(), 3);
    for (id, borrower) in &loans {
        let position = ask(episode.view(), MORPHO, "position(bytes32,address)", &[id, borrower]);
        // A million shares to the unit, ether at $3,000, and a limit of 86%.
        let debt = f64::from(position[1]) / 1e12;
        assert_close(debt, 10_000.0, 0.01);
        assert_close(f64::from(position[2]) / 1e18 * 3_000.0 * 0.86 / debt, 1.1, 1e-5);
    }
    let by_id = format!("protocol = 'morpho'\nmarket = '{}'\n{THREE_ALIKE}", loans[0].0);
    assert_eq!(liquidations(&record(&scenario(FALL, &by_id))), [(1, "keeper"); 3]);
}

#[test]
fn a_seed_has_one_crowd_and_a_smaller_crowd_is_its_start() {
    let loans = |count: u32, seed| loans_on_aave(&scenario("", &format!("count = {count}")), seed);
    assert_eq!(loans(5, 7), loans(5, 7));
    assert_ne!(loans(5, 7), loans(5, 8));
    assert_eq!(loans(2, 7), loans(5, 7)[..2]);
}

#[test]
fn the_keeper_takes_the_loans_that_a_fall_opens_and_they_are_no_agents() {
    let text = scenario(FALL, "health = '1.05..1.25'");
    let opened = loans_on_aave(&text, 0).iter().filter(|(_, health)| health * 0.88 < 1.0).count();
    assert!((1..20).contains(&opened));

    let project = Project::new().with("s.toml", text);
    assert_has(
        &project.run("run s.toml --strict --set agents.idle.grant.tools=['swap']").exits(0).stderr,
        &["`keeper_delay`"],
    );
    assert_eq!(project.value("SELECT count(DISTINCT borrower) FROM liquidations WHERE step = 1"), opened);
    assert_eq!(project.column("SELECT DISTINCT liquidator FROM liquidations"), ["keeper"]);
    assert_eq!(project.column("SELECT DISTINCT source FROM logs WHERE step = -1"), ["borrowers"]);
    assert_eq!(project.value("SELECT liquidations FROM outcomes"), 0);
    assert_close(project.value("SELECT pnl_usd FROM outcomes").as_f64().unwrap(), 0.0, 1e-9);
}

#[test]
fn a_bot_beats_a_keeper_with_a_delay_and_earns_the_bonus() {
    // Aave pays 5% on half the loan, and keeps a tenth of that. Morpho pays its incentive on all of it.
    let bonuses = [("aave", 5_000.0 * 0.045), ("morpho", 10_000.0 * (1.0 / (1.0 - 0.3 * 0.14) - 1.0))];
    for (protocol, bonus) in bonuses {
        let run = |keys: &str| {
            let table = format!("protocol = '{protocol}'\n{THREE_ALIKE}");
            record(&(scenario(&format!("{FALL}\n{keys}"), &table) + LIQUIDATOR))
        };
        assert_eq!(liquidations(&run("")), [(1, "keeper"); 3]);

        let record = run("keeper_delay = '1h'");
        assert_eq!(liquidations(&record), [(1, "bot"); 3]);
        let bot = outcome(&record, "bot");
        assert_eq!((bot.liquidations, bot.bad_debt_usd), (0, Some(0.0)));
        assert_within_share(bot.pnl_usd.unwrap(), 3.0 * bonus, 0.002);
        assert_eq!(caveat_kinds(&record), [""; 0]);
    }
}

#[test]
fn the_keeper_waits_for_its_delay_and_afresh_once_a_loan_has_recovered() {
    for (delay, step) in [("0s", 1), ("1s", 2), ("2h", 3), ("121m", 4)] {
        for order in ["first", "last"] {
            let keys = format!("{FALL}\nkeeper = '{order}'\nkeeper_delay = '{delay}'");
            let record = record(&scenario(&keys, THREE_ALIKE));
            assert_eq!(liquidations(&record), [(step, "keeper"); 3], "{keys}");
        }
    }
    let keys = "keeper_delay = '2h'\nwithin_step = 'none'\n[market.WETH]\nmodel = 'points'\nbetween = 'hold'\n\
                points = [['0h', 3000], ['1h', 2640], ['2h', 3000], ['3h', 2640]]";
    assert_eq!(liquidations(&record(&scenario(keys, THREE_ALIKE))), [(5, "keeper"); 3]);
}

#[test]
fn a_checkpoint_has_how_long_each_loan_has_waited() {
    let mut episode = episode(&scenario(&format!("{FALL}\nkeeper_delay = '3h'"), THREE_ALIKE));
    episode.run_until(3).unwrap();
    let resumed = episode.checkpoint().unwrap().resume(&Engine::Embedded).unwrap().finish();
    assert_eq!(liquidations(&resumed), [(4, "keeper"); 3]);
    assert_eq!(resumed.digest, episode.finish().digest);
}

#[test]
fn the_delay_never_spares_an_agents_loan() {
    let agent = "[agents.a]\nfunds.WETH = 10\nsetup = [{ tool = 'aave_supply', args = { token = 'WETH', amount = 10 } },\n\
                 { tool = 'aave_borrow', args = { token = 'USDC', amount = 22_600 } }]";
    let record = record(&(scenario(&format!("{FALL}\nkeeper_delay = '1d'"), THREE_ALIKE) + agent));
    assert_eq!(liquidations(&record), [(1, "keeper")]);
    assert_eq!(outcome(&record, "a").liquidations, 1);
}

#[test]
fn a_declared_lender_opens_loans_by_its_own_tools() {
    let file = root().join("examples/protocols/aave.toml");
    let keys = format!("{FALL}\nkeeper_delay = '1h'\nprotocols.aave.file = '{}'", file.display());
    for (_, health) in loans_on_aave(&scenario(&keys, "count = 2\nhealth = 1.01"), 0) {
        assert_close(health, 1.01, 1e-5);
    }
    for (agents, liquidator) in [("", "keeper"), (LIQUIDATOR, "bot")] {
        let project = Project::new().with("s.toml", scenario(&keys, THREE_ALIKE) + agents);
        project.ok("run s.toml");
        assert_eq!(project.column("SELECT liquidator FROM liquidations"), [liquidator; 3]);
        assert_eq!(project.value("SELECT max(liquidations) FROM outcomes"), 0);
    }
}

#[test]
fn a_fork_has_them_too_on_either_engine() {
    let node = node(3_000);
    let text = scenario(&format!("{FALL}\npools = 'free'\nkeeper_delay = '1h'"), THREE_ALIKE);
    let project = forking(&node.url).with("s.toml", text);
    let digests = project.digests("run s.toml");
    assert_eq!(project.column("SELECT step FROM liquidations"), [2; 3]);
    project.ok("replay last");
    assert_eq!(project.digests("run s.toml --engine anvil"), digests);
}

#[test]
fn an_episode_with_borrowers_replays_branches_and_shrinks() {
    let property = "[properties.none-left-to-the-keeper]\n\
                    sql = \"SELECT episode_id, step FROM liquidations WHERE liquidator = 'keeper'\"";
    let text = scenario(&format!("{FALL}\nkeeper_delay = '2h'"), "health = '1.05..1.12'") + property;
    let project = Project::new().with("s.toml", text);
    project.run("run s.toml").exits(1);
    let parent = project.value("SELECT episode_id FROM episodes");
    let parent = parent.as_str().unwrap();
    project.ok(&format!("replay {parent}"));

    project.run(&format!("branch {parent} --at 2")).exits(1);
    assert_eq!(project.value("SELECT count(DISTINCT digest) FROM episodes"), 1);
    project.ok(&format!("branch {parent} --at 2 --set keeper_delay=1d"));
    let refused = project.run(&format!("branch {parent} --at 2 --set borrowers.count=3")).exits(2);
    assert_has(&refused.stderr, &["a branch cannot change `borrowers`"]);

    project.ok(&format!("shrink {parent} --out small.toml"));
    let small: toml::Table = project.read("small.toml").parse().unwrap();
    assert_eq!(small["borrowers"]["count"].as_integer(), Some(1));
    assert!(!small.contains_key("keeper_delay"));
    project.run("run small.toml").exits(1);
}

#[test]
fn bad_values_are_refused_before_anything_runs() {
    let id = format!("market = '{}'", B256::repeat_byte(1));
    let cases = [
        ("count = 0", "from 1 to the limit of 1000"),
        ("count = 1001", "from 1 to the limit of 1000"),
        ("health = '0.9..1.2'", "from 1.001 to 100"),
        ("health = '1.5..1.2'", "ends below its start"),
        ("size = 'large'", "neither a positive number"),
        ("size = 0", "from $10"),
        ("helth = 1.2", "did you mean `health`?"),
        ("keeper_delay = '1h'", "move it to the top"),
        ("protocol = 'morfo'", "did you mean `morpho`?"),
        ("protocol = 'uniswap-v3'", "lends nothing"),
        ("collateral = 'WEHT'", "unknown token `WEHT`"),
        ("debt = 'ETH'", "both collateral and debt"),
        ("market = 'WETH'", "neither a pair"),
        ("market = 'WETH/USDC'\ndebt = 'USDC'", "give either"),
        ("protocol = 'morpho'\nmarket = 'USDC/WETH'", "unknown market `USDC/WETH`"),
        (id.as_str(), "have no ids"),
    ];
    let project = Project::new();
    for (table, message) in cases {
        project.write("s.toml", scenario("", table));
        assert_has(&project.run("validate s.toml").exits(2).all(), &[message]);
    }
    project.write("s.toml", "duration = '1h'\nstep = '1h'\nkeeper_delay = '1h'\n[agents.idle]");
    assert_has(&project.run("validate s.toml").exits(2).all(), &["for the loans of [borrowers]"]);
}

/// The market has 5,000,000 USDC left to lend.
#[test]
fn a_crowd_that_the_market_cannot_fund_is_an_error_that_names_the_loan() {
    let record = episode(&scenario("", "protocol = 'morpho'\ncount = 3\nsize = 2_000_000")).finish();
    assert_has(&record.error.unwrap(), &["borrowers", "loan 3 of 3", "lent out too much", "lower `count`"]);
}

#[test]
fn each_borrower_has_an_address_of_its_own() {
    let mut episode = episode(&scenario("", "count = 200\nsize = 100"));
    episode.run_until(0).unwrap();
    assert_eq!(BTreeSet::from_iter(borrowed(&episode)).len(), 200);
}

#[test]
fn the_report_says_what_is_assumed_of_others() {
    let text = scenario("keeper_delay = '30m'", &format!("protocol = 'morpho'\n{THREE_ALIKE}"));
    let project = Project::new().with("s.toml", text);
    project.ok("run s.toml");
    project.ok("report --format html --out report.html");
    assert_has(
        &project.read("report.html"),
        &["3 loans of USDC against WETH", "unhealthy for 30m", "take out up to 2%"],
    );
}
