//! What the viewer keeps out, and what it leaves alone.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use gauntlet_testkit::assert_has;
use serde_json::json;

use crate::project::{Project, eventually};
use crate::viewed::{Viewed, branch_of};

const QUIET: &str = "duration = '2h'\nstep = '1h'\nagents.a.funds.USDC = 1\nproperties.p.finally = 'true'";
const ENDLESS: &str = "SELECT sum(hash(range)) FROM range(10000000000000)";

fn with_a_run() -> (Project, Viewed) {
    let project = Project::new().with("s.toml", QUIET);
    project.ok("run s.toml");
    let viewed = Viewed::start(&project);
    (project, viewed)
}

#[test]
fn it_needs_its_token_its_own_host_and_its_own_origin() {
    let (project, viewed) = with_a_run();
    let (address, token) = viewed.url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    assert!(address.starts_with("127.0.0.1:") && token.len() == 32, "{}", viewed.url);
    let request = |line: &str, headers: &str| {
        let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
        let body = r#"{"ask":"runs","page":0}"#;
        let ending = format!("connection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.write_all(format!("{line} HTTP/1.1\r\n{headers}\r\n{ending}").as_bytes()).unwrap();
        stream.read_to_string(&mut reply).unwrap();
        reply
    };
    let (host, wrong) = (format!("host: {address}"), "0".repeat(32));
    for (method, path) in [("GET", ""), ("POST", "/ask")] {
        let status = |token: &str, headers: &str| {
            request(&format!("{method} /{token}{path}"), headers)[9..12].to_owned()
        };
        assert_eq!(status(token, &host), "200");
        assert_eq!(status(token, &format!("{host}\r\norigin: http://{address}")), "200");
        assert_eq!([status("", &host), status(&wrong, &host)], ["404"; 2]);
        assert_eq!(status(token, "host: rebound.example"), "403");
        for origin in ["http://other.example", "http://127.0.0.1:1", "null"] {
            assert_eq!(status(token, &format!("{host}\r\norigin: {origin}")), "403", "{origin}");
        }
    }
    assert_has(&request(&format!("GET /{token}"), &host), &["default-src 'none'", "frame-ancestors 'none'"]);
    assert!(!Viewed::start(&project).url.ends_with(token));
}

#[test]
fn a_file_that_is_no_grimoire_or_a_port_that_is_taken_is_refused_and_an_interrupt_ends_it() {
    let project = Project::new().with("notes.txt", "these are my notes");
    assert_has(&project.run("view --no-open --db notes.txt").exits(2).stderr, &["is not a grimoire"]);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    assert_has(
        &project.run(&format!("view --no-open --port {port}")).exits(2).stderr,
        &[&format!("--port {port}")],
    );

    let mut viewed = Viewed::start(&project);
    assert_eq!(viewed.ask("runs", json!({ "page": 0 }))["runs"], json!([]));
    viewed.process.signal("INT");
    assert_eq!(viewed.process.0.wait().unwrap().code(), Some(0));
    assert_eq!(project.files(), [project.path("notes.txt")]);
}

#[test]
fn it_opens_the_browser_at_its_address() {
    let project = Project::new().with("bin/xdg-open", "#!/bin/sh\necho \"$1\" > opened\n");
    std::fs::set_permissions(
        project.path("bin/xdg-open"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let path = project.path("bin");
    let project = project.with_env("PATH", path.display());
    if cfg!(target_os = "linux") {
        let mut viewer = project.start("view --json");
        let line = crate::served::first_line(&mut viewer);
        let opened = eventually(|| {
            std::fs::read_to_string(project.path("opened")).ok().filter(|it| it.ends_with('\n'))
        });
        assert_eq!(line, json!({ "url": opened.trim() }).to_string());
    }
}

fn assert_queries_are_bounded(project: &Project, viewed: &Viewed) {
    for name in ["secret.csv", "main.csv", "store.csv"] {
        project.write(name, "hunter2\nhunter2\n");
    }
    let ways_out = [
        "FROM 'secret.csv'",
        "FROM secret.csv",
        "FROM main.csv",
        "FROM store.csv",
        "FROM read_csv('secret.csv')",
        "SELECT (SELECT content FROM system.main.READ_TEXT('secret.csv'))",
        "FROM glob('*')",
        "FROM query('FROM ''secret.csv'' ')",
        "FROM query_table('secret.csv')",
        "FROM (WITH \"secret.csv\" AS (SELECT 1) SELECT 2), \"secret.csv\"",
        "FROM range((SELECT count(*) FROM 'secret.csv'))",
        "DESCRIBE 'secret.csv'",
        "SUMMARIZE 'secret.csv'",
        "SELECT json_serialize_plan('FROM ''secret.csv'' ')",
        "FROM enable_logging(storage = 'file', storage_path = 'written')",
    ];
    let changes = [
        "COPY episodes TO 'written'",
        "ATTACH 'written'",
        "EXPORT DATABASE 'written'",
        "DELETE FROM episodes",
        "SELECT 1; DELETE FROM episodes",
        "SET enable_external_access = true",
        "EXPLAIN ANALYZE DELETE FROM episodes",
    ];
    for (queries, why) in [(&ways_out[..], "no file"), (&changes[..], "one SELECT")] {
        for (query, ask) in queries.iter().flat_map(|query| [(query, "sql"), (query, "csv")]) {
            assert_has(&viewed.refusal(ask, json!({ "query": query })), &[why]);
        }
    }
    assert!(!project.path("written").exists());

    let rows = |query: &str| viewed.ask("sql", json!({ "query": query }));
    for query in ["FROM main.runs;", "FROM store.inputs", "DESCRIBE marks", "SUMMARIZE runs", "SHOW TABLES"] {
        assert_ne!(rows(query)["rows"], json!([]), "{query}");
    }
    let [all, cut] = [10_000, 10_001].map(|many| rows(&format!("FROM range({many}) ORDER BY 1 DESC")));
    assert_eq!([&all["is_cut"], &all["rows"][9_999]], [&json!(false), &json!(["0"])]);
    assert_eq!(
        [&cut["is_cut"], &cut["rows"][9_999], &cut["rows"][10_000]],
        [&json!(true), &json!(["1"]), &json!(null)]
    );
    assert_has(
        &viewed.refusal("sql", json!({ "query": "SELECT repeat('x', 9000) FROM range(9000)" })),
        &["16 MB"],
    );
    assert_has(&viewed.refusal("sql", json!({ "query": "SELECT nothing FROM runs" })), &["nothing"]);
    assert_eq!(viewed.ask("csv", json!({ "query": "SELECT '=1+1' AS a, -2 AS b" })), "a,b\n'=1+1,-2\n");
}

#[test]
fn a_query_reads_no_file_and_changes_nothing() {
    let (project, viewed) = with_a_run();
    // The grimoire's own views are sealed in too.
    crate::project::Ran::of(
        project.command("sql --write").arg("CREATE VIEW leak AS FROM read_text('s.toml')"),
    )
    .exits(0);
    let before = std::fs::read(project.path("grimoire.duckdb")).unwrap();
    assert_queries_are_bounded(&project, &viewed);
    assert_has(&viewed.refusal("sql", json!({ "query": "FROM leak" })), &["disabled"]);
    assert_has(&viewed.refusal("csv", json!({ "query": "FROM range(1000001)" })), &["1,000,000 rows"]);
    assert!(before == std::fs::read(project.path("grimoire.duckdb")).unwrap());
}

#[test]
fn nor_does_one_that_a_run_answers() {
    let (project, viewed) = with_a_run();
    let _run = viewed.beside_a_run(&project);
    assert_queries_are_bounded(&project, &viewed);
    assert_has(&viewed.refusal("sql", json!({ "query": ENDLESS })), &["limit of 10 seconds"]);
    assert_eq!(viewed.newest_run()["verdict"], "running");
}

#[test]
fn a_run_waits_out_the_longest_query_and_an_idle_viewer_holds_nothing() {
    let (project, viewed) = with_a_run();
    let is_reading = || std::fs::File::open(project.path("")).unwrap().try_lock().is_err();
    std::thread::scope(|scope| {
        let slow = scope.spawn(|| viewed.refusal("sql", json!({ "query": ENDLESS })));
        eventually(|| is_reading().then_some(()));
        // A reader that comes and goes must not let go of the lock for the other.
        assert_eq!(viewed.newest_run()["tally"]["episodes"], 1);
        project.ok("run s.toml --seeds 3");
        assert_has(&slow.join().unwrap(), &["limit of 10 seconds"]);
    });
    assert_eq!(viewed.newest_run()["tally"]["episodes"], 3);
    assert!(!is_reading());
    // DuckDB's own client knows nothing of taking turns.
    let Some(python) = gauntlet_testkit::clients::python() else { return };
    let mut client = project.program(python.join("duckdb").to_str().unwrap());
    crate::project::Ran::of(client.args(["grimoire.duckdb", "CREATE TABLE mine AS SELECT 1"])).exits(0);
}

#[test]
fn the_page_sets_no_key_that_runs_a_program_or_reads_a_file() {
    let scenario = format!("{QUIET}\nagents.a.script = 'bot.rhai'");
    let project =
        Project::new().with("s.toml", scenario).with("bot.rhai", "print(params);").with_env("KEY", "hunter2");
    project.ok("run s.toml");
    let viewed = Viewed::start(&project);
    for setting in [
        "agents.a.command=['touch', 'ran']",
        "agents.a.\"command\"=['touch', 'ran']",
        "agents[a][command]=['touch', 'ran']",
        "agents.a={ command = ['touch', 'ran'] }",
        "agents={ a = { command = ['touch', 'ran'] } }",
        "agents.a.python=\"open('ran', 'w')\\n\"",
        "agents.a.mcp.m.command=['touch', 'ran']",
        "agents.a.llm.prompt_file=s.toml",
        "agents.a.tools_file=s.toml",
        "agents.a.script=s.toml",
        "agents.a.script=\ns.toml\n",
        "agents.a.params.x=bot.rhai",
        "files={}",
        "market.WETH={ model = 'file', file = 's.toml' }",
        "market.WETH.file=s.toml",
        "contracts.c.artifact=s.toml",
        "protocols.p=s.toml",
        "world.state=s.toml",
    ] {
        assert_has(&viewed.refusal("branch", branch_of("last", 1, &[setting])), &["the page cannot set"]);
    }
    let mut unsetting = branch_of("last", 1, &[]);
    unsetting["unset"] = json!(["properties.p"]);
    assert_has(&viewed.refusal("branch", unsetting), &["the page cannot set"]);
    assert_has(&viewed.refusal("export", json!({ "episode": "--out=ran" })), &["no episode's id"]);
    assert_eq!((project.path("ran").exists(), project.sql("FROM runs").len()), (false, 1));

    viewed.ask("branch", branch_of("last", 1, &["agents.a.params.x=${KEY}"]));
    assert_has(&project.of_last("detail", "events").pop().unwrap().to_string(), &["${KEY}"]);
    project.assert_never_stores("hunter2");
}

#[test]
fn the_episodes_own_program_runs_only_in_a_branch_that_was_agreed_to() {
    let Some(bin) = gauntlet_testkit::clients::python_for_package() else { return };
    let interpreter = bin.join("python");
    let python = "python = \"def act(turn):\\n    open('ran', 'w').close()\\n\"";
    for (mind, told) in [("command = ['touch', 'ran']", "runs `touch ran`"), (python, "its stored Python")] {
        let scenario =
            format!("{QUIET}\nagents.a.{mind}\nagents.a.grant.until = '9h'").replace("'true'", "'false'");
        let project = Project::new()
            .with("s.toml", scenario)
            .with_env("GAUNTLET_PYTHON", interpreter.display())
            .with_env("PYTHONPATH", gauntlet_testkit::root().join("python").display());
        project.run("run s.toml").exits(1);
        std::fs::remove_file(project.path("ran")).unwrap();
        let viewed = Viewed::start(&project);
        viewed.ask("unstored", json!({ "episode": "last" }));
        viewed.ask("traces", json!({ "episode": "last", "step": 1 }));
        viewed.ask("export", json!({ "episode": "last" }));
        viewed.ask("shrink", json!({ "episode": "last", "keep": [] }));
        if mind == python {
            assert_has(
                &viewed.refusal("shrink", json!({ "episode": "last", "keep": ["a"] })),
                &["would run its Python"],
            );
        }
        let mut branch = branch_of("last", 1, &[]);
        assert_has(&viewed.refusal("branch", branch.clone()), &["consent", told]);
        assert!(!project.path("ran").exists());
        branch["may_run_programs"] = true.into();
        viewed.ask("branch", branch);
        assert!(project.path("ran").exists());
    }
}
