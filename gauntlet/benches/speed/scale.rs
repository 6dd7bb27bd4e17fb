//! How time and memory go with cores and with the size of the work.

use gauntlet_testkit::Node;

use crate::{Workshop, medians, seconds};

/// Each agent buys WETH at each step.
pub fn buyers(agents: usize) -> String {
    let agent = |number| {
        format!(
            "[agents.a{number}]\nfunds.USDC = 1e6\ngrant.tools = ['swap']\nplan = [{{ every = '1h', tool = 'swap', args = {{ token_in = 'USDC', token_out = 'WETH', amount = 10 }} }}]\n"
        )
    };
    let scenario = "duration = '9h'\nstep = '1h'\nmarket.WETH = { model = 'gbm', volatility = '80%' }\nproperties.solvent.always = 'net_worth_usd > 0'\n";
    (0..agents).map(agent).fold(scenario.to_owned(), |text, agent| text + agent.as_str())
}

pub fn cores() {
    let (shop, batch) = (Workshop::new(), "leveraged-crash --seeds 200");
    let [one, two] = medians(3, |_| {
        [shop.on_cores("0", &format!("{batch} -j 1")), shop.on_cores("0,1", &format!("{batch} -j 2"))]
    });
    println!("  one worker on one core {one:.2} s, two on two {two:.2} s, ratio {:.2}", one / two);
}

pub fn start() {
    let shop = Workshop::new().with("s.toml", &buyers(1));
    let anvils = || seconds(|| drop([(); 2].map(|()| Node::start("--chain-id 8453", None))));
    let [ours, anvils] = medians(21, |_| [shop.on_cores("0,1", "s.toml --set duration=0s"), anvils()]);
    println!(
        "  one episode into a new grimoire {:.0} ms, starting two anvils {:.0} ms, ratio {:.2}",
        ours * 1e3,
        anvils * 1e3,
        ours / anvils
    );
}

pub fn growth() {
    let shop = Workshop::new().with("10.toml", &buyers(10)).with("100.toml", &buyers(100));
    let runs = [
        "10.toml --seeds 40",
        "10.toml --seeds 400",
        "10.toml --seeds 40 --set duration=99h",
        "100.toml --seeds 40",
    ];
    let [usual, larger @ ..] = medians(3, |_| runs.map(|run| shop.on_cores("0,1", run)));
    for (what, seconds) in ["seeds", "steps", "agents"].iter().zip(larger) {
        println!("  ten times the {what}: {seconds:.2} s against {usual:.2} s, ratio {:.1}", seconds / usual);
    }
}

pub fn size() {
    let shop = Workshop::new().with("s.toml", &buyers(1).replace("'9h'", "'1h'"));
    for seeds in [10_000, 30_000, 100_000] {
        println!(
            "  peak memory at {seeds} episodes: {:.0} MB",
            shop.peak_memory(&format!("run s.toml --seeds {seeds} --db {seeds}.duckdb"))
        );
    }
    let append =
        |db: String| seconds(|| shop.gauntlet(&format!("run s.toml --seeds 1000000..1002000 --db {db}")));
    let [empty, full] =
        medians(5, |round| [append(format!("empty-{round}.duckdb")), append("100000.duckdb".to_owned())]);
    println!(
        "  2,000 more: into an empty grimoire {empty:.2} s, into that of 100,000 {full:.2} s, ratio {:.2}",
        full / empty
    );
}
