import os
import threading
from datetime import timedelta
from decimal import Decimal
from pathlib import Path

import numpy
import polars
import pytest
from helpers import cli, digests, in_python, scenario, wait_until, write

import gauntlet

LOAN = {
    "funds": {"WETH": 10},
    "setup": [
        {"tool": "aave_supply", "args": {"token": "WETH", "amount": "all"}},
        {"tool": "aave_borrow", "args": {"token": "USDC", "amount": 20_000}},
    ],
}
SAFE = {"safe": {"always": "min_health_factor >= 1"}}


def test_a_path_a_name_and_a_dict_run_as_the_command_line_does():
    write(
        "s.toml",
        "edition = 2\nduration = '6h'\nstep = '1h'\nmarket.WETH = { model = 'gbm', volatility = '80%' }\nagents.a.funds.WETH = 1.5",
    )
    assert cli("run", "s.toml", "--seeds", "2..5").returncode == 0
    typed = digests(gauntlet.open(run="last"))
    assert digests(gauntlet.run(Path("s.toml"), seeds=range(2, 5))) == typed and len(typed) == 3
    for amount in (1.5, "1.5", Decimal("1.5"), numpy.float32(1.5)):
        written = scenario(
            {"funds": {"WETH": 7}, "grant": None}, duration=timedelta(hours=6), description='"a"\n\x7f\\ 😀'
        )
        assert digests(gauntlet.run(written, seeds="2..5", set={"agents.a.funds": {"WETH": amount}})) == typed
    assert gauntlet.run("leveraged-crash", seeds=2).summary["passed"] == 2


def test_each_table_is_a_frame_of_that_run_alone():
    first, second = (gauntlet.run("leveraged-crash", seeds=seeds) for seeds in (2, 3))
    whole = gauntlet.open()
    tables = {line.split(",")[0] for line in cli("sql", "--schema", "--format", "csv").stdout.splitlines()[1:]}
    assert len(tables) > 30
    for table in tables:
        assert len(getattr(first, table)) + len(getattr(second, table)) == len(getattr(whole, table)), table
    assert (len(first.outcomes), len(second.marks), list(first.runs.run_id)) == (4, 3 * 2 * 49, [first.run_id])
    assert second.sql("with it as (from swaps) select count(distinct episode_id) as n from it; -- all").n[0] == 3
    assert gauntlet.open(run="previous").summary["episodes"] == 2 and "Passed" in str(whole)


def test_amounts_are_exact_in_every_kind_of_frame():
    raw = 123_456_789_012_345_678_901_234_567
    results = gauntlet.run(scenario({"funds": {"WETH": "123456789.012345678901234567"}}))
    query = "SELECT amount_raw, sum(step) AS steps, sum(amount_raw::HUGEINT) AS total FROM holdings WHERE token = 'WETH' GROUP BY ALL"
    frame = results.sql(query)
    assert frame.to_numpy().tolist() == [[raw, 21, 7 * raw]]
    assert results.sql("SELECT 5e18::HUGEINT AS wide FROM range(2)").wide.sum() == 10**19
    assert results.sql("SELECT max(time) - min(time) AS length FROM marks").length[0] == timedelta(hours=6)
    assert results.sql(query, frames="polars").row(0) == (raw, 21, 7 * raw)
    assert results.sql(query, frames="arrow").to_pylist() == [{"amount_raw": raw, "steps": 21, "total": 7 * raw}]
    widest = f"SELECT unnest(['{2**256 - 1}', NULL]) AS most_wei"
    assert list(results.sql(widest).most_wei) == [2**256 - 1, None]
    assert results.sql(widest, frames="polars")["most_wei"].to_list() == [str(2**256 - 1), None]
    episodes = gauntlet.open(frames="polars").episodes
    assert episodes["variant"].dtype == polars.String and results.marks.time[1].hour == 1


def test_it_holds_no_lock_and_works_during_a_run():
    opened = gauntlet.run(scenario({}))
    source = (
        "import os, time\ndef act(turn):\n    while turn.params['waits'] and not os.path.exists('go'): time.sleep(0.05)"
    )
    written = in_python(source, {"params": {"waits": False}}, sweep={"agents.a.params.waits": [False, True]})
    runner = threading.Thread(target=gauntlet.run, args=[written], kwargs={"seeds": 3, "jobs": 1})
    runner.start()
    try:
        whole = gauntlet.open()
        wait_until(lambda: len(whole.episodes) == 4)
        assert runner.is_alive() and len(opened.marks) == 7
    finally:
        Path("go").touch()
        runner.join()
    assert len(whole.episodes) == 7


def test_a_failure_is_shown_with_users_text_as_text():
    results = gauntlet.run(in_python("def act(turn): raise ValueError('<script>')", name="<b>"))
    page = results._repr_html_()
    assert not results and "ValueError: &lt;script&gt;" in page and "<script>" not in page and "&lt;b&gt;" in page
    passed = gauntlet.run("leveraged-crash", seeds=3)
    mean = passed.outcomes.query("agent == 'guarded'").pnl_usd.mean()
    assert f"<td>-${-mean:,.2f}</td>" in passed._repr_html_() and passed.write_report().read_text().startswith("<!")


def test_bad_input_raises_with_its_cause():
    cases = {
        "did you mean `duration`": lambda: gauntlet.run(scenario({}, durration="1h")),
        "not a file, a folder or a scenario": lambda: gauntlet.run("-no-such"),
        "save a strategy as a file": lambda: gauntlet.run(scenario({"python": write})),
        "a range with no step": lambda: gauntlet.run(scenario({}), seeds=range(0, 9, 2)),
        r"not \[5, 9\]": lambda: gauntlet.run(scenario({}), seeds=[5, 9]),
        "with the key `python`": lambda: gauntlet.run(scenario({"script": "s.py"}, files={"s.py": "pass"})),
        "--seads": lambda: gauntlet.run(scenario({}), seads=3),
        "one of pandas": lambda: gauntlet.run(scenario({}), frames="spark"),
        "other.duckdb": lambda: gauntlet.open("other.duckdb"),
        '"nope" not found': lambda: gauntlet.run(scenario({})).sql("SELECT nope FROM marks"),
    }
    for cause, call in cases.items():
        with pytest.raises(gauntlet.BadInput, match=cause):
            call()


def test_a_binary_is_found_on_path_and_refused_unless_its_version_is_known(monkeypatch):
    real = Path(os.environ["GAUNTLET_BINARY"])
    monkeypatch.delenv("GAUNTLET_BINARY")
    monkeypatch.setenv("PATH", str(Path.cwd()))
    with pytest.raises(gauntlet.CouldNotRun, match="no `gauntlet` on PATH"):
        gauntlet.run(scenario({}))
    write("gauntlet", "#!/bin/sh\necho gauntlet 9.0.0")
    Path("gauntlet").chmod(0o755)
    with pytest.raises(gauntlet.CouldNotRun, match="says `gauntlet 9.0.0`"):
        gauntlet.run(scenario({}))
    monkeypatch.setenv("PATH", str(real.parent))
    assert gauntlet.run(scenario({})).ok


def test_compare_and_the_searches():
    rising = {"WETH": {"model": "gbm", "volatility": "20%", "drift": "5000%"}}
    source = "def act(turn):\n    if turn.step == 0: turn.swap('USDC', 'WETH', turn.params['usd'])"
    buyer = in_python(source, {"params": {"usd": 100}}, market=rising, seeds=8)
    little, much = gauntlet.run(buyer), gauntlet.run(buyer, set={"agents.a.params.usd": 5_000})
    compared = gauntlet.compare(little, much)
    gain = much.outcomes.pnl_usd.mean() - little.outcomes.pnl_usd.mean()
    assert compared.verdict == "better" and compared["difference"]["value"] == pytest.approx(gain)
    tuned = gauntlet.tune(buyer, {"agents.a.params.usd": (100, 5_000)}, maximize="pnl", budget=150)
    assert tuned.improved and tuned.best == {"agents.a.params.usd": 5_000} and len(tuned.episodes) == 16

    shock = [{"at": "1h", "shock": {"token": "WETH", "change": "-1%"}}]
    loan = scenario(LOAN, properties=SAFE, events=shock, market={"WETH": {"model": "constant"}})
    found = gauntlet.threshold(loan, "events.0.shock.change", "0%", "-60%")
    # Ten WETH at $3,000, and a liquidation threshold of 83%.
    assert float(found.fails[:-1]) < 100 * (20_000 / 24_900 - 1) < float(found.passes[:-1])
    assert gauntlet.open(run=found.run_id).fails == found["fails"] and "holds to a fall" in found._repr_html_()
    rare = gauntlet.tail(scenario(LOAN, properties=SAFE, duration="4d", step="2d"), budget=1_000, out="mild.toml")
    assert rare.low < rare.probability < rare.high < 0.05 and gauntlet.run("mild.toml").exit_code == 1
