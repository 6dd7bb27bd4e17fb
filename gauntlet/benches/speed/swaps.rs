//! The whole process on one core, beside op-revm alone and the peers.

use gauntlet::{Document, Engine, Episode};
use gauntlet_testkit::cache_dir;

use crate::bare::Workload;
use crate::{Workshop, medians};

const ROUNDS: usize = 5;
const SEEDS: u64 = 60;
const SWAPS_AN_EPISODE: u64 = 600;

fn scenario(a_step: u64) -> String {
    let there_and_back = r#"
  { every = "2s", tool = "swap", args = { token_in = "WETH", token_out = "USDC", amount = "0.1" } },
  { every = "2s", tool = "swap", args = { token_in = "USDC", token_out = "WETH", amount = "300" } },"#;
    format!(
        r#"
edition = 2
seeds = {SEEDS}
duration = "{}s"
step = "2s"
pools = "free"
[agents.trader]
funds = {{ WETH = 100, USDC = 300_000 }}
setup = [
  {{ tool = "approve", args = {{ token = "WETH", spender = "uniswap_router", amount = "max" }} }},
  {{ tool = "approve", args = {{ token = "USDC", spender = "uniswap_router", amount = "max" }} }},
]
grant = {{ tools = ["swap"], max_loss_per_call = "1%" }}
plan = [{}]
[properties.all-landed]
finally = "calls = {SWAPS_AN_EPISODE} AND denied + reverted + invalid = 0"
"#,
        2 * (SWAPS_AN_EPISODE / a_step - 1),
        there_and_back.repeat(a_step as usize / 2)
    )
}

pub fn run() {
    let (shop, workload) =
        (Workshop::new().with("50.toml", &scenario(50)).with("2.toml", &scenario(2)), Workload::new());
    let state = shop.path("state.json");
    workload.write_state(&state);
    let ours = |file| (SEEDS * SWAPS_AN_EPISODE) as f64 / shop.on_cores("0", file);
    let [full, sparse, peers @ ..] = medians(ROUNDS, |_| {
        [
            ours("50.toml"),
            ours("2.toml"),
            workload.bare()[0],
            workload.verbs(&state),
            workload.anvil(&state, 3_000, 50),
            workload.anvil(&state, 300, 1),
        ]
    });
    println!("  swaps a second, and Gauntlet's ratio at 50 swaps a step and at 2");
    println!("  {:<22} {full:>7.0}\n  {:<22} {sparse:>7.0}", "Gauntlet, 50 a step", "Gauntlet, 2 a step");
    for (name, speed) in
        ["bare op-revm loop", "VERBS", "anvil at its fastest", "anvil with defaults"].iter().zip(peers)
    {
        println!("  {name:<22} {speed:>7.0} {:>7.2} {:>7.2}", full / speed, sparse / speed);
    }
}

pub fn gas() {
    const SEEDS: u64 = 200;
    let mut document =
        Document::parse("leveraged-crash", gauntlet_scenarios::library::text("leveraged-crash").unwrap())
            .unwrap();
    document.set("pools=tracked".parse().unwrap()).unwrap();
    let batch = crate::gauntlet(cache_dir()).prepare(&[document]).unwrap();
    let gas_of = |seed| {
        let mut episode =
            Episode::new(batch.stages().next().unwrap().clone(), seed, &Engine::Embedded).unwrap();
        episode.run_until(u64::MAX).map(|()| episode.gas_used()).unwrap()
    };
    let (gas, shop, workload) =
        ((0..SEEDS).map(gas_of).sum::<u64>() as f64, Workshop::new(), Workload::new());
    let [ours, bare] = medians(ROUNDS, |_| {
        [
            gas / shop.on_cores("0", &format!("leveraged-crash --seeds {SEEDS} --set pools=tracked")),
            workload.bare()[1],
        ]
    });
    println!(
        "  million gas a second: leveraged-crash {:.0}, bare loop {:.0}, ratio {:.2}",
        ours / 1e6,
        bare / 1e6,
        ours / bare
    );
}
