//! Reports, in a real browser and real parsers.

use gauntlet_testkit::{assert_has, clients, on_path, root};
use serde_json::{Value, json};

use crate::project::{Project, Ran};

const HOSTILE: &str = "<script>alert(1)</script><img src=x>]]>|[a](b)&";

/// Its name, its agent's and its words would all do harm if they were taken for markup.
fn hostile_project() -> Project {
    let script =
        format!("print(\"{HOSTILE}\\x1b[2J\");\nif step == 1 {{ throw \"{HOSTILE}\\x1b\\x01\"; }}\n");
    let agents = json!({ HOSTILE: { "script": script, "funds": { "WETH": 1 } } });
    let scenario =
        json!({ "name": HOSTILE, "description": HOSTILE, "duration": "1h", "step": "1h", "agents": agents });
    Project::new().with("hostile.toml", crate::harness::to_toml(&scenario))
}

#[test]
fn the_page_draws_its_charts_in_both_themes_with_no_error_or_request() {
    let Some(chromium) = on_path(&["chromium", "google-chrome", "chromium-browser"]) else { return };
    let project = hostile_project().with_node_modules().with("look.mjs", include_str!("report_page.mjs"));
    Ran::of(
        project
            .command("run --seeds 8 hostile.toml rogue-agent")
            .arg(root().join("examples/crash-sweep.toml")),
    )
    .exits(1);
    project.run("branch last-failed --at 1 --seeds 2");
    project.ok("report");
    let found = Ran::of(project.program("node").args(["look.mjs", &chromium, "report.html"])).exits(0).stdout;
    let found: Value = serde_json::from_str(&found).unwrap();
    assert_eq!([&found["errors"], &found["requests"]], [&json!([]); 2]);
    assert_ne!(found["themes"][0]["ink"], found["themes"][1]["ink"]);
    for theme in found["themes"].as_array().unwrap() {
        assert_eq!([&theme["injected"], &theme["overflows"]], [&json!(0), &json!(false)]);
        assert_has(
            &theme["drawn"].to_string(),
            &["Net worth of guard", "PnL of guard", "Price of WETH", "Health of guard"],
        );
        let parts = [
            "Failed: ",
            HOSTILE,
            "mean PnL of guard",
            "recipients",
            "from step 1",
            "gauntlet replay ",
            "never-liquidated",
            "64 episodes",
        ];
        assert_has(theme["text"].as_str().unwrap(), &parts);
    }
    assert_has(&project.read("report.html"), &["geometric Brownian motion", "the replica of Base"]);
}

#[test]
fn text_stays_text_in_every_format() {
    let project = hostile_project();
    project.run("run hostile.toml").exits(1);
    for format in ["html", "md", "junit", "text"] {
        project.ok(&format!("report --format {format} --out {format}"));
        let text = project.read(format);
        assert!(
            !text.contains(['\x1b', '\x01']) && (format == "text" || !text.contains("<script")),
            "{text}"
        );
    }
    assert_has(&project.read("md"), &["\\|\\[a\\](b)"]);
    let Some(python) = clients::python() else { return };
    let parse = "import xml.etree.ElementTree as t; s = t.parse('junit').find('testsuite'); print(s.get('failures'), s.get('name'), s.find('.//failure').text)";
    assert_has(
        &Ran::of(project.program(python.join("python").to_str().unwrap()).args(["-c", parse]))
            .exits(0)
            .stdout,
        &[&format!("1 {HOSTILE}"), "seed 0"],
    );
}

#[test]
fn no_episodes_one_seed_a_constant_series_or_an_error_is_told_plainly() {
    let flat = "duration = '1h'\nstep = '1h'\n[agents.a]\nfunds.USDC = 5\n[agents.broke]\n[properties.p]\nfinally = 'true'";
    let project = Project::new().with("flat.toml", flat);
    let all_forms = || {
        ["html", "md", "json", "junit", "text"]
            .map(|format| project.ok(&format!("report --format {format} --out /dev/stdout")))
            .concat()
    };
    for (seeds, told) in [(1, "With 1 seed"), (30, "30 episodes")] {
        project.ok(&format!("run flat.toml --seeds {seeds}"));
        let text = all_forms();
        assert!(text.contains(told) && !text.contains("NaN") && !text.contains("-$0.00 "));
    }
    project.run("run flat.toml --seeds 4 --set properties.p.finally=nullif(1,1)=1").exits(3);
    assert_has(
        &all_forms(),
        &["Incomplete: 4 of 4 episodes could not be run", r#""pass_rate": null"#, r#"errors="2""#],
    );
    (0..3).for_each(|_| drop(project.ok("runs delete last")));
    assert_has(&all_forms(), &["There are no episodes"]);
}
