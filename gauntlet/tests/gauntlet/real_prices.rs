//! Price files through the binary: their dates, their formats, and what seeds that share one are worth.

use gauntlet_testkit::{assert_close, assert_has, compile};
use serde_json::{Value, json};

use crate::project::{Project, Ran};

/// A hundred days from 2024-01-01, whose prices swing.
fn days() -> String {
    let row = |day: u32| {
        let open = 2_000 + 10 * day + day * day % 7 * 30;
        format!("{},{open},{},{},{open}\n", 1_704_067_200 + day * 86_400, open + 5, open - 5)
    };
    format!("time,open,high,low,close\n{}", (0..100).map(row).collect::<String>())
}

fn project(from: &str) -> Project {
    let scenario = format!(
        "edition = 2\nseeds = 10\nduration = '10d'\nstep = '1d'\npools = 'free'\n\
         market.WETH = {{ model = 'file', file = 'p.csv', from = '{from}' }}\n\
         agents.cash.funds.USDC = 3000\nagents.long.funds.WETH = 1"
    );
    Project::new().with("p.csv", days()).with("s.toml", scenario)
}

fn comparison(project: &Project, sides: &str) -> Value {
    serde_json::from_str::<Value>(&project.ok(&format!("compare {sides} --json"))).unwrap()["comparisons"][0]
        .take()
}

#[test]
fn seeds_that_share_one_history_count_as_one() {
    let project = project("2024-01-01");
    project.ok("run s.toml");
    assert_has(&project.ok("compare cash long"), &["Cannot tell", "one history", "2024-01-01"]);
    assert_eq!(comparison(&project, "cash long")["verdict"], "cannot_tell_yet");
    project.ok("compare cash long --fail-on-regression");
    project.run("compare long cash --fail-on-regression").exits(1);
    assert_has(
        &project.ok("report --format text"),
        &["All 10 seeds share one history", "100.0% (20.7% to 100.0%)"],
    );
}

#[test]
fn overlapping_windows_widen_the_interval_by_what_they_share() {
    let project = project("2024-01-01..2024-01-30");
    project.ok("run s.toml --seeds 30");
    assert_eq!(project.value("SELECT count(DISTINCT starts) FROM histories"), 30);
    let worth = "SELECT 900 / sum(greatest(0, 1 - abs(date_diff('day', a.starts, b.starts)) / 10)) FROM histories a, histories b";
    let worth = project.value(worth).as_f64().unwrap();
    let found = comparison(&project, "cash long");
    assert_close(found["independent_seeds"].as_f64().unwrap(), worth, 1e-9);
    // Student's 97.5th percentile, at the 2.37 degrees of freedom that 3.37 windows give.
    let spread =
        project.value("SELECT stddev_pop(pnl_usd) FROM outcomes WHERE agent = 'long'").as_f64().unwrap();
    let reach =
        found["difference"]["interval"][1].as_f64().unwrap() - found["difference"]["value"].as_f64().unwrap();
    assert_close(reach / (spread / (worth - 1.0).sqrt()), 3.72, 0.01);
    assert_has(
        &project.ok("report --format text"),
        &["30 windows of p.csv overlap", "about 3.4 independent"],
    );
}

#[test]
fn the_files_own_dates_and_its_scale_are_told_and_can_be_used() {
    let project = project("2024-01-03");
    assert_has(&project.ok("validate s.toml"), &["at 2140 on 2024-01-03", "scaled to open at 3000"]);
    project.ok("run s.toml --seeds 1");
    assert_has(
        &project.ok("show last"),
        &["scaled from $2,140.00 to $3,000.00", "step 10, +10d (2024-01-13 00:00:00)"],
    );
    assert_has(&project.ok("show last --at 2024-01-05"), &["step 2, +2d (2024-01-05 00:00:00)"]);
    assert_has(&project.run("show last --at 2024-02-05").exits(2).stderr, &["10d from 2024-01-03"]);
    assert_has(&project.ok("report --format md"), &["2024-01-03", "scaled from"]);
}

#[test]
fn a_branch_that_runs_longer_reads_the_file_again_or_says_what_it_lacks() {
    let project = project("2024-01-01");
    project.ok("run s.toml --seeds 1 --set market.WETH.scaled=false");
    let parent = project.value("SELECT episode_id FROM episodes");
    let branch = format!("branch {} --at 2 --set duration=20d", parent.as_str().unwrap());
    project.write("elsewhere/note", "");
    Ran::of(
        project.command(&format!("{branch} --db ../grimoire.duckdb")).current_dir(project.path("elsewhere")),
    )
    .exits(0);
    assert_eq!(project.value("SELECT reference FROM prices WHERE token = 'WETH' AND step = 20"), 2_230.0);
    project.write("p.csv", days().replace(",2140,", ",2141,"));
    assert_has(&project.run(&branch).exits(2).stderr, &["p.csv has changed"]);
    std::fs::remove_file(project.path("p.csv")).unwrap();
    project.ok("replay last");
    assert_has(&project.run(&branch).exits(2).stderr, &["p.csv", "cover 10d", "market.WETH.file"]);
}

#[test]
fn scripts_see_the_rows_before_the_start_in_edition_2() {
    let project = project("2024-01-04");
    project.write("s.rhai", r#"print(prices("WETH", 9));"#);
    for (edition, seen) in [(1, "[2090]"), (2, "[2000, 2040, 2140, 2090]")] {
        project.ok(&format!("run s.toml --seeds 1 --set market.WETH.scaled=false --set agents.cash.script=s.rhai --set edition={edition}"));
        assert_has(&project.ok("show last --at 0"), &[&format!("cash says: {seen}")]);
    }
}

#[test]
fn a_window_that_is_not_scaled_has_its_pools_and_oracles_at_its_own_price() {
    let project = project("2024-01-01..2024-03-01");
    project.ok("run s.toml --seeds 4 --set market.WETH.scaled=false --set pools=tracked --set volume=1000");
    let off = "SELECT count(DISTINCT h.price), max(greatest(abs(reference / h.price - 1), abs(oracle / h.price - 1), abs(p.price / h.price - 1))) < 0.001 \
        FROM histories h JOIN prices USING (episode_id, step, token) JOIN pools p USING (episode_id, step) WHERE name = 'WETH/USDC 0.05%'";
    assert_eq!(
        project.sql(off)[0].as_object().unwrap().values().collect::<Vec<_>>(),
        [&json!(4), &json!(true)]
    );
}

#[test]
fn parquet_as_duckdb_writes_it_gives_the_prices_of_its_rows() {
    let project = project("2024-01-01");
    let digest = project.digests("run s.toml --seeds 1");
    for (index, time) in
        ["to_timestamp(time)", "epoch_ms(time * 1000)::DATE", "epoch_ms(time * 1000)::TIMESTAMP_NS", "time"]
            .into_iter()
            .enumerate()
    {
        let query = format!(
            "SELECT [1] AS list, low::FLOAT AS Low, high::DECIMAL(18, 2) AS High, open::DOUBLE AS Open, close, {time} AS \"Date\" FROM 'p.csv'"
        );
        Ran::of(project.command("sql --out p.parquet").arg(query)).exits(0);
        let other = Project::new().with("s.toml", project.read("s.toml").replace("p.csv", "p.parquet"));
        std::fs::rename(project.path("p.parquet"), other.path("p.parquet")).unwrap();
        assert_eq!(other.digests("run s.toml --seeds 1"), digest, "{index}");
        assert_eq!(
            other.value("SELECT min(low) FROM extremes"),
            project.value("SELECT min(low) FROM extremes")
        );
    }
}

#[test]
fn an_abi_or_a_dump_loads_with_its_wrapping() {
    let [one, two] = [1, 2].map(|number| {
        let source = format!("contract C {{ function totalSupply() external pure returns (uint) {{ return {number}; }} }}");
        let artifact = compile(&source, "C");
        json!({ "abi": artifact["abi"], "evm": { "bytecode": { "object": artifact["bytecode"].as_str().unwrap()[2..] } } })
    });
    let scenario = r#"
        duration = "0s"
        step = "1m"
        contracts.dollar = { address = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", abi = "explorer.json" }
        contracts.one.artifact = "solc.json"
        contracts.two.artifact = "solc.json"
        agents.a.plan = [
            { at = "0s", tool = "read", args = { to = "one", function = "totalSupply" } },
            { at = "0s", tool = "read", args = { to = "two", function = "totalSupply" } },
            { at = "0s", tool = "read", args = { to = "dollar", function = "totalSupply" } },
        ]
    "#;
    let project = Project::new()
        .with("s.toml", scenario)
        .with(
            "explorer.json",
            json!({ "status": "1", "message": "OK", "result": one["abi"].to_string() }).to_string(),
        )
        .with(
            "solc.json",
            json!({ "contracts": { "A.sol": { "Two": two }, "B.sol": { "One": one } }, "sources": {} })
                .to_string(),
        );
    project.ok("run s.toml");
    assert_eq!(
        project.column("SELECT result->>'$.values[0]' FROM tool_calls WHERE status = 'ok' ORDER BY seq")[..2],
        ["1", "2"]
    );
    assert_eq!(project.value("SELECT count(*) FROM tool_calls WHERE status = 'ok'"), 3);
    project.ok("replay last");
    assert_has(
        &project.run("run s.toml --set contracts.three.artifact=solc.json").exits(2).all(),
        &["Two, One"],
    );
    project.write(
        "explorer.json",
        r#"{"status":"0","message":"NOTOK","result":"Contract source code not verified"}"#,
    );
    assert_has(&project.run("run s.toml").exits(2).all(), &["not verified"]);

    let node = gauntlet_testkit::Node::start("", None);
    node.rpc("anvil_setBalance", json!([alloy_primitives::Address::repeat_byte(1), "0x1"]));
    let reply = json!({ "jsonrpc": "2.0", "id": 1, "result": node.rpc("anvil_dumpState", json!([])) });
    let (_, state) = gauntlet_chain::state_file::parse(reply.to_string().as_bytes()).unwrap();
    assert!(state.accounts.contains_key(&alloy_primitives::Address::repeat_byte(1)));
}
