//! Batches through a real Temporal server.

#![allow(clippy::unwrap_used, clippy::disallowed_methods)]

#[allow(dead_code, reason = "the top crate's tests use the rest")]
#[path = "../../gauntlet/tests/gauntlet/project.rs"]
mod project;

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Stdio;

use gauntlet_testkit::{Node, assert_has, on_path};

use crate::project::{Project, Running, eventually};

const BINARY: &str = env!("CARGO_BIN_EXE_gauntlet-with-temporal");
const RISKY: &str = include_str!("../../gauntlet/tests/gauntlet/risky.toml");
const ROWS: &str = "SELECT scenario, variant, seed, digest, status, input_key FROM episodes WHERE run_id = (SELECT max(run_id) FROM runs) ORDER BY ALL";

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn quietly(project: &Project, program: &str, args: &str) -> Running {
    Running(
        project
            .program(program)
            .args(args.split_whitespace())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    )
}

/// The server, and the flag that names it.
fn temporal(project: &Project) -> Option<(Running, String)> {
    let (program, port) = (on_path(&["temporal"])?, free_port());
    let server =
        quietly(project, &program, &format!("server start-dev --ip 127.0.0.1 --port {port} --headless"));
    let probe = format!("operator namespace describe --namespace default --address 127.0.0.1:{port}");
    eventually(|| quietly(project, &program, &probe).0.wait().unwrap().success().then_some(()));
    Some((server, format!("--temporal 127.0.0.1:{port}")))
}

fn worker(project: &Project, flag: &str) -> Running {
    Running(project.command(&format!("worker -j 1 {flag}")).stderr(Stdio::piped()).spawn().unwrap())
}

#[test]
fn a_worker_is_killed_mid_batch_and_the_digests_are_a_local_runs() {
    let project =
        Project::new().with("risky.toml", format!("{RISKY}\n[sweep]\n'agents.holder.funds.WETH' = [1, 2]"));
    let Some((_server, flag)) = temporal(&project) else { return };
    let batch = "run risky.toml leveraged-crash --seeds 211";
    let local = (project.run(batch).exits(1).stdout, project.sql(ROWS));
    let machines = [Project::new(), Project::new()];
    let [mut doomed, _survivor] = machines.each_ref().map(|machine| worker(machine, &flag));
    let ran = std::thread::scope(|scope| {
        let run = scope.spawn(|| project.run(&format!("{batch} {flag} --store shared")));
        let mut news = BufReader::new(doomed.0.stderr.take().unwrap()).lines();
        news.by_ref().filter(|line| line.as_ref().unwrap().ends_with("begun")).nth(2).unwrap().unwrap();
        doomed.0.kill().unwrap();
        run.join().unwrap().exits(1)
    });
    assert_eq!(project.sql(ROWS), local.1);
    assert_eq!(ran.stdout.split("First: ").next(), local.0.split("First: ").next());
    assert_eq!(
        project.value("SELECT count(DISTINCT episode_id) = count(*) AND count(*) = 2 * 633 FROM episodes"),
        true
    );
    assert_eq!(std::fs::read_dir(project.path("shared")).unwrap().count(), 0);
    assert_has(&project.ok("replay last-failed"), &["matches"]);
}

#[test]
fn a_state_file_travels_through_s3_and_a_forks_key_comes_from_the_worker() {
    const SECRET: &str = "not-to-be-seen";
    let with_keys = |project: Project| {
        project.with_env("AWS_ACCESS_KEY_ID", "ours").with_env("AWS_SECRET_ACCESS_KEY", SECRET)
    };
    let ([s3, master, volume, filer], home) = ([(); 4].map(|()| free_port()), with_keys(Project::new()));
    let (Some(weed), Some((_server, flag))) = (on_path(&["weed"]), temporal(&home)) else { return };
    let rpc_ports: String = ["s3", "master", "volume", "filer"]
        .iter()
        .map(|part| format!(" -{part}.port.grpc={}", free_port()))
        .collect();
    let ports =
        format!("-s3.port={s3} -master.port={master} -volume.port={volume} -filer.port={filer}{rpc_ports}");
    let _bucket = quietly(
        &home,
        &weed,
        &format!(
            "server -s3 -s3.port.iceberg=0 -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=16 {ports}"
        ),
    );
    let make_bucket = format!(
        "--fail --noproxy * -X PUT --aws-sigv4 aws:amz:us-east-1:s3 -u ours:{SECRET} http://127.0.0.1:{s3}/runs"
    );
    eventually(|| quietly(&home, "curl", &make_bucket).0.wait().unwrap().success().then_some(()));
    let machine = || {
        let variables =
            [("AWS_ENDPOINT", format!("http://127.0.0.1:{s3}")), ("AWS_ALLOW_HTTP", "true".into())];
        variables
            .into_iter()
            .fold(with_keys(Project::uncached()), |project, (name, value)| project.with_env(name, value))
    };
    home.ok("cache export --out state.json");
    let node = Node::start(
        "--chain-id 8453 --number 40218126 --timestamp 1767225600",
        Some(&home.path("state.json")),
    );
    let proxy = gauntlet_testkit::Proxy::new(&node.url, |_, _| gauntlet_testkit::Fault::None);
    let url = format!("{}/{SECRET}", proxy.url);
    let (project, other) = (
        machine().with("state.json", home.read("state.json")),
        machine().with_env("GAUNTLET_FORK_URL", &url),
    );
    let _worker = worker(&other, &flag);
    for world in ["--state state.json".to_owned(), format!("--fork-url {url}")] {
        let batch = format!("run whale-impact --seeds 2 {world}");
        assert_eq!(
            project.digests(&format!("{batch} {flag} --store s3://runs/ours")),
            project.digests(&batch)
        );
    }
    [&project, &other].iter().for_each(|machine| machine.assert_never_stores(SECRET));
}
