import json
import math
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from helpers import PACKAGE, cli, digests, error, in_python, metric, needs_proc, processes_here, scenario, write

import gauntlet

TREND = """
    def act(turn):
        recent = turn.prices("WETH", turn.params["window"])
        if turn.price("WETH") > sum(recent) / len(recent) + 1 and turn.balance("USDC") > 1:
            turn.swap("USDC", "WETH", turn.balance("USDC") * turn.params["share"])
        elif turn.balance("WETH") > 0 and turn.random() < 0.5:
            turn.swap(token_in="WETH", token_out="USDC", amount=turn.balance("WETH") / 4)
"""
TREND_IN_RHAI = """
    let recent = prices("WETH", params.window);
    if price("WETH") > recent.reduce(|sum, it| sum + it, 0) / recent.len() + 1 && balance("USDC") > 1 {
        swap("USDC", "WETH", balance("USDC") * params.share);
    } else if balance("WETH") > 0 && random() < 0.5 {
        swap("WETH", "USDC", balance("WETH") / 4);
    }
"""


@pytest.mark.parametrize("edition", [1, 2])
def test_python_rhai_and_a_plan_give_the_same_digest(edition):
    params, top = {"params": {"window": 5, "share": 0.3}}, {"edition": edition, "duration": "2d"}
    python = gauntlet.run(in_python(TREND, params, **top), seeds=3)
    assert digests(python) == digests(gauntlet.run(scenario({"script": TREND_IN_RHAI, **params}, **top), seeds=3))
    calls = python.sql(
        "SELECT step, tool, args FROM tool_calls JOIN episodes USING (episode_id) WHERE seed = 0 ORDER BY seq"
    )
    plan = [{"at": f"{call.step}h", "tool": call.tool, "args": json.loads(call.args)} for call in calls.itertuples()]
    assert len(plan) > 10 and digests(gauntlet.run(scenario({"plan": plan}, **top))) == digests(python)[:1]


def test_each_read_is_what_rhai_reads_before_and_after_a_call():
    reads = ["price", "oracle_price", "oracle_age", "balance", "supplied", "debt"]
    reads = [f'{name}("{token}")' for name in reads for token in ("WETH", "USDC")]
    reads += ["health()", "net_worth()", "gas_price()", "random()", "random_normal()", 'prices("WETH", 3)[0]']
    lines = [f"record('{index}', turn.{read})" for index, read in enumerate([*reads, "step", "elapsed", "time"])]
    lines = [*lines, 'aave_borrow("USDC", 100)', 'swap("USDC", "WETH", 50)', *lines]
    setup = [
        {"tool": "aave_supply", "args": {"token": "WETH", "amount": 1}},
        {"tool": "aave_borrow", "args": {"token": "USDC", "amount": 1}},
    ]
    agent = {"funds": {"WETH": 2}, "setup": setup, "grant": {"tools": ["swap", "aave_borrow"]}}
    python = "def act(turn):\n" + "".join(f"    turn.{line}\n" for line in lines)
    rhai = "".join(f"{line};\n" for line in lines).replace("turn.", "").replace("'", '"')
    ours, theirs = (
        gauntlet.run(scenario({**mind, **agent})).sql("SELECT step, name, value FROM metrics ORDER BY ALL")
        for mind in ({"python": python}, {"script": rhai})
    )
    assert len(ours) == 7 * 42 and ours[["step", "name"]].equals(theirs[["step", "name"]])
    # An amount is rounded down to a float, and a script's to the nearest.
    assert list(ours.value) == pytest.approx(list(theirs.value), rel=3e-16, abs=0)


def test_a_balance_as_a_float_can_be_passed_back():
    source = """
        import numpy
        def act(turn):
            turn.swap("USDC", "WETH", numpy.float64(100 * turn.random()))
            exact = turn.balance("WETH")
            turn.swap("WETH", "USDC", float(exact))
            turn.record("left", turn.balance("WETH") / exact)
            turn.record("rounded up", float(str(exact)) > exact)
    """
    results = gauntlet.run(in_python(source, duration="3d"))
    assert results.ok and max(metric(results, "left")) < 1e-14 and sum(metric(results, "rounded up")) > 10


def test_a_failed_call_raises_unless_asked_not_to():
    source = """
        import gauntlet
        def act(turn):
            for call in [
                lambda: turn.transfer("USDC", "0x" + "11" * 20, 1),
                lambda: turn.swap("USDC", "WETH", 1, min_out=5),
                lambda: turn.swap("USDC", "NOPE", 1),
                lambda: turn.balance("NOPE"),
            ]:
                try:
                    call()
                except gauntlet.GauntletError as failure:
                    print(type(failure).__name__)
            reply = turn.transfer("USDC", "0x" + "11" * 20, 1, check=False)
            print(bool(reply), reply.status, reply.grant_key, turn.read("USDC", "decimals").values[0])
            turn.swap("USDC", "WETH", 20_000)
    """
    results = gauntlet.run(in_python(source))
    assert list(results.events.detail[:5]) == ["Denied", "Reverted", "Invalid", "BadInput", "False denied tools 6"]
    assert results.exit_code == 1 and error(results).startswith("agent `a` at step 0: s.py:15: ")


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("def act(turn):\n    1 / (2 - turn.step)", "step 2: s.py:2: ZeroDivisionError: division by zero"),
        ("import lib.sums\ndef act(turn):\n    lib.sums.mean([])", "step 0: lib/sums.py:2: ZeroDivisionError"),
        ("\n\nimport not_there", "s.py:3: ModuleNotFoundError: No module named 'not_there'"),
        ("def act(turn):\n    turn.swop()", "s.py:2: AttributeError: unknown tool `swop` (did you mean `swap`?)"),
        ("def step(turn): pass", "s.py: TypeError: there is no function `act(turn)`"),
        ("async def act(turn): pass", "no `async` or `yield`"),
        ("import sys\ndef act(turn): sys.exit(0)", "s.py:2: SystemExit"),
        ("import os\ndef act(turn): os._exit(0)", "s.py: Python ended with exit code 0"),
        ("import os\ndef act(turn): os.abort()", "s.py: Python ended with signal 6"),
        ("def act(turn): input()", "s.py:1: EOFError"),
        ("def act(turn): turn.record('x', float('nan'))", "s.py:1: BadInput: the metric `x` is NaN"),
        (
            "def act(turn):\n  while True:\n    try: turn.portfolio()\n    except BaseException: pass",
            "calls in one turn",
        ),
    ],
)
def test_a_crash_names_its_file_and_line(source, told):
    write("lib/sums.py", "def mean(all):\n    return sum(all) / len(all)")
    Path("s.py").write_text(source)
    results = gauntlet.run(scenario({"python": "s.py"}))
    assert list(results.episodes.status) == ["crashed"] and told in error(results)
    assert cli("replay", "last").returncode == 0


def test_what_does_not_compile_is_refused_and_validating_runs_nothing():
    with pytest.raises(gauntlet.BadInput, match=r"s\.py:2: "):
        gauntlet.run(in_python("def act(turn):\n    if True print(1)"))
    assert not Path("grimoire.duckdb").exists()
    write("s.py", "import marks\ndef act(turn): pass")
    write("marks.py", "open('ran', 'w')")
    write("s.toml", "duration = '1h'\nstep = '1h'\nagents.a.python = 's.py'")
    assert cli("validate", "s.toml").returncode == 0 and not Path("ran").exists()


def test_imports_happen_once_and_no_state_reaches_the_next_episode():
    write(
        "heavy.py", "import numpy\nprint('imported', file=open('imports', 'a'))\nseen = []\nDRAW = numpy.random.rand()"
    )
    source = """
        import builtins, os, random, numpy
        turns = 0
        def act(turn):
            global turns
            import heavy
            state = [turns, len(heavy.seen), getattr(builtins, "mark", 0), os.environ.get("MARK", 0), turn.memory.get("n", 0)]
            turn.record("spread", len({turn.step, *map(int, state)}))
            turns = builtins.mark = turn.memory["n"] = turns + 1
            os.environ["MARK"] = str(turns)
            heavy.seen.append(1)
            turn.record("draw", random.random() + numpy.random.rand() + hash("text") % 7 + heavy.DRAW)
    """
    results = gauntlet.run(in_python(source), seeds=12, jobs=2)
    assert metric(results, "spread") == [1] * 84 and Path("imports").read_text() == "imported\n"
    draws = metric(results, "draw")
    assert len(set(draws)) == 84 and metric(gauntlet.run(in_python(source), seeds=12, jobs=1), "draw") == draws


def test_a_file_that_it_leaves_open_is_written_out_and_no_key_is_stored(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-1234")
    monkeypatch.setenv("PRIVATE_KEY", "0xreal")
    source = """
        import os
        log = open("log", "w")
        def act(turn):
            log.write(f"{turn.step}")
            print(os.environ["OPENAI_API_KEY"], os.environ.get("PRIVATE_KEY"), end="")
            assert turn.step < 3, os.environ["OPENAI_API_KEY"]
    """
    results = gauntlet.run(in_python(source))
    assert Path("log").read_text() == "0123" and results.events.detail[0] == "*** None"
    assert "secret" not in "".join(results.events.detail) and error(results).endswith("AssertionError: ***")


@needs_proc
@pytest.mark.parametrize("source", ["def act(turn):\n    while True: pass", "import stuck"])
def test_one_that_never_ends_times_out_and_is_killed(source):
    write("stuck.py", "import time\ntime.sleep(1000)")
    results = gauntlet.run(in_python(source), timeout="1s", seeds=2)
    assert list(results.episodes.status) == ["timeout"] * 2 and processes_here() == []


def test_resume_notices_a_change_in_the_strategy_or_in_a_module_beside_it():
    write("lib/__init__.py", "from . import (\n  other,  # (a remark\n  sizes as s,\n)")
    write("lib/other.py", "")
    write("lib/sizes.py", "SIZE = 1")
    source = "from lib import s\ndef act(turn): turn.swap('USDC', 'WETH', s.SIZE)"
    stored = []
    for change in [None, None, ("lib/sizes.py", "SIZE = 2"), ("unused.py", "1"), ("s.py", source + " # new")]:
        written = in_python(source)
        if change:
            write(*change)
        assert gauntlet.run(written, seeds=2, resume=True).ok
        stored.append(len(gauntlet.open().episodes))
    assert stored == [2, 2, 4, 4, 6]


@pytest.mark.parametrize(
    "size",
    [
        "sys.path.insert(0, 'far') or importlib.import_module('sizes').SIZE",
        "importlib.import_module('far.sizes').SIZE",
        "int(open('far/sizes.py').read()[7:])",
    ],
)
def test_resume_and_branch_notice_a_change_in_any_other_file_that_it_read(size, capsys):
    written = in_python(f"import importlib, sys\ndef act(turn): turn.record('size', {size})", duration="1h")
    write("far/sizes.py", "SIZE = 1")
    first, again = (gauntlet.run(written, resume=True) for _ in range(2))
    assert list(first.episodes.episode_id) == list(again.episodes.episode_id)
    write("far/sizes.py", "SIZE = 20")
    assert metric(gauntlet.run(written, resume=True), "size") == [20, 20]
    assert metric(gauntlet.run(written, resume=True), "size") == [20, 20] and len(gauntlet.open().episodes) == 2
    gauntlet.branch(first, at=1)
    assert "far/sizes.py has changed since" in capsys.readouterr().err


def test_a_folder_may_have_modules_that_are_stored_and_others_that_are_not():
    write("lib/one.py", "SIZE = 1")
    write("lib/other.py", "SIZE = 2")
    source = """
        import importlib, lib.one
        def act(turn): turn.record("size", lib.one.SIZE + importlib.import_module("lib.other").SIZE)
    """
    assert metric(gauntlet.run(in_python(source, duration="1h")), "size") == [3, 3]


def test_rhai_runs_whatever_its_file_is_called():
    write("s.py", 'record("size", 1);')
    assert metric(gauntlet.run(scenario({"script": "s.py"}, duration="1h")), "size") == [1, 1]


def test_threads_get_their_own_answers():
    source = """
        from concurrent.futures import ThreadPoolExecutor
        def act(turn):
            with ThreadPoolExecutor(4) as pool:
                assert list(pool.map(lambda usd: turn.quote("USDC", "WETH", usd).amount_in, range(1, 41))) == [*range(1, 41)]
    """
    assert gauntlet.run(in_python(source), seeds=4, timeout="30s").ok


def test_a_misspelt_parameter_and_a_caveat_are_told_on_stderr(capsys):
    written = in_python("def act(turn): turn.params['size']", {"params": {"size": 1}, "funds": {"cbBTC": 1}})
    assert "no_price_path" in gauntlet.run(written, set={"agents.a.params.sise": 2})._repr_html_()
    told = capsys.readouterr().err
    assert "the parameter `sise`, which its code never names" in told and "! caveat no_price_path" in told


def test_a_file_as_windows_saves_it_is_the_same_strategy():
    source = "def act(turn):\n    print('é')\n    turn.swap('USDC', 'WETH', 1)\n"
    clean = digests(gauntlet.run(in_python(source)))
    for encoding in ("utf-8-sig", "utf-16"):
        Path("s.py").write_text(source, encoding=encoding, newline="\r\n")
        results = gauntlet.run(scenario({"python": "s.py"}))
        assert digests(results) == clean and results.events.detail[0] == "é"


def test_a_python_that_lacks_the_package_is_told_how_to_install_it():
    venv.create("bare")
    write("s.toml", 'duration = "1h"\nstep = "1h"\nagents.a.python = """\ndef act(turn): print(f"${turn.step}")\n"""')
    ran = cli("run", "s.toml", VIRTUAL_ENV=os.path.abspath("bare"), PYTHONPATH="")
    assert ran.returncode == 2 and "bare/bin/python -m pip install ./python" in ran.stderr
    ran = cli("run", "s.toml", GAUNTLET_PYTHON="no-such-python")
    assert ran.returncode == 2 and "`no-such-python` could not be started" in ran.stderr
    assert cli("run", "s.toml").returncode == 0 and list(gauntlet.open().events.detail) == ["$0", "$1"]


def test_a_scenarios_own_tools_are_methods_and_health_with_no_debt_is_infinite():
    source = """
        def act(turn):
            turn.record("health", turn.health())
            turn.record("previewed", turn.preview([{"tool": "swap", "args": {"token_in": "USDC", "token_out": "WETH", "amount": 1 / 3}}]).calls[0]["result"]["amount_in"])
            turn.record("own", "todo__list" in turn.tools() and turn.todo__list().ok)
    """
    results = gauntlet.run(in_python(source, {"families": ["todo"]}, duration="1h"))
    assert [metric(results, name)[0] for name in ("health", "previewed", "own")] == [math.inf, 0.333333, 1]


def test_the_stubs_are_those_of_the_tools_and_catch_mistakes():
    made = subprocess.run(
        [sys.executable, PACKAGE / "tools/write_stubs.py"],
        input=cli("tools", "--json").stdout,
        capture_output=True,
        text=True,
        check=True,
    )
    assert made.stdout == (PACKAGE / "gauntlet/_tool_methods.pyi").read_text(), "run `just reference`"
    source = """
        from gauntlet import Turn
        def act(turn: Turn) -> None:
            turn.swap("USDC", "WETH", turn.balance("USDC") * 0.5 / turn.price("USDC"), check=False)
            turn.swap(token_in="USDC", token_out="WETH", amont=10)
            turn.swop()
    """
    write("s.py", source)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "s.py"], capture_output=True, text=True, check=False
    )
    assert {line.split(": ")[0] for line in checked.stdout.splitlines() if ": error:" in line} == {"s.py:4", "s.py:5"}
