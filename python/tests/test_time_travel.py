from pathlib import Path

import pytest
from helpers import cli, digests, error, in_python, metric, write

import gauntlet

COUNTER = """
    import random
    class Counter:
        turns = 0
        def size(self): return self.turns
    def act(turn):
        counter = turn.memory.setdefault("counter", Counter())
        counter.turns += turn.params["by"]
        turn.record("size", counter.size())
        turn.swap("USDC", "WETH", counter.size() + random.random() + turn.random())
"""


def test_a_branch_carries_memory_and_random_numbers_on_the_stored_source():
    parent = gauntlet.run(in_python(COUNTER, {"params": {"by": 1}}))
    Path("s.py").unlink()
    same = gauntlet.branch(parent, at=3)
    assert digests(same) == digests(parent) and same.caveats.empty
    faster = gauntlet.branch(parent, at="3h", set={"agents.a.params.by": 10})
    assert metric(faster, "size") == [1, 2, 3, 13, 23, 33, 43]
    assert digests(gauntlet.branch(faster, at=5)) == digests(faster)
    futures = gauntlet.branch(parent, at=3, seeds=3)
    assert metric(futures, "size") == [1, 2, 3, 4, 5, 6, 7] * 3 and len(set(digests(futures))) == 3
    (first, *_) = futures.episodes.itertuples()
    assert digests(gauntlet.branch(first.episode_id, at=5)) == [first.digest]


def test_a_mended_file_goes_on_from_before_a_crash_with_its_memory():
    broken = COUNTER.replace("return self.turns", "return self.turns if self.turns < 4 else None")
    parent = gauntlet.run(in_python(broken, {"params": {"by": 1}}))
    assert "step 3: s.py:8: TypeError" in error(parent)
    write("mended.py", COUNTER.replace("return self.turns", "return 100 * self.turns"))
    mended = gauntlet.branch(parent, at=3, set={"agents.a.python": "mended.py"})
    assert metric(mended, "size") == [1, 2, 3, 400, 500, 600, 700]


def test_state_that_a_branch_cannot_carry_is_never_lost_in_silence():
    write("notes.py", "seen = []")
    source = "import notes\nSIZE = 5\nturns = []\ndef act(turn): turns.append(1); notes.seen.append(1)"
    (caveat,) = gauntlet.branch(gauntlet.run(in_python(source)), at=3).caveats.itertuples()
    assert caveat.kind == "state_not_restored" and "changed `notes.seen`, `turns` before" in caveat.detail
    parent = gauntlet.run(in_python("def act(turn): turn.memory['it'] = lambda: 1"))
    assert parent.ok and "`memory` could not be saved" in error(gauntlet.branch(parent, at=3))
    parent = gauntlet.run(in_python("import os\ndef act(turn): turn.swap('USDC', 'WETH', os.getpid() / 1e4)"))
    with pytest.raises(gauntlet.CouldNotRun, match="must take time and randomness from `turn`"):
        gauntlet.branch(parent, at=3)


@pytest.mark.parametrize(
    ("state", "change"),
    [
        ("class it:\n  n = 0", "it.n += 1"),
        ("class Kind:\n  all = []\nit = Kind()", "it.all.append(1)"),
        ("def it(): pass", "it.n = turn.step"),
        ("def it(seen=[]): seen.append(1)", "it()"),
        ("def make():\n  n = 0\n  def count():\n    nonlocal n\n    n += 1\n  return count\nit = make()", "it()"),
        ("it = (n for n in range(99))", "next(it)"),
        ("import functools\n@functools.cache\ndef it(step): pass", "it(turn.step)"),
        ("import threading\nit = {'lock': threading.Lock(), 'rule': lambda: 1}", "it['n'] = turn.step"),
        ("import collections\nit = collections.deque(maxlen=9)", "it.append(1)"),
        ("import numpy\nit = numpy.zeros(3)", "it[0] += 1"),
    ],
)
def test_state_is_found_wherever_it_hides(state, change):
    branch = gauntlet.branch(gauntlet.run(in_python(f"{state}\ndef act(turn):\n  {change}")), at=3)
    assert "`it`" in branch.caveats.detail[0]


def test_what_is_only_read_is_no_caveat():
    source = """
        import dataclasses, enum, logging, re
        import numpy, pandas
        from decimal import Decimal
        class Side(enum.Enum):
            LONG = 1
        @dataclasses.dataclass
        class State:
            side: Side = Side.LONG
            @property
            def sign(self): return self.side.value
        log = logging.getLogger("mine")
        TABLE = pandas.DataFrame({"size": numpy.arange(9.0), "name": list("abcdefghi")}).set_index("name")
        PATTERN, FEE, ORDER = re.compile("a"), Decimal("0.1"), {"a", "b"}
        def act(turn):
            log.info("%s", PATTERN.match("a"))
            log.warning(turn.memory.setdefault("state", State()).sign * TABLE.loc["b", "size"] * float(FEE))
    """
    branch = gauntlet.branch(gauntlet.run(in_python(source)), at=3, strict=True)
    assert list(branch.caveats.detail) == [] and branch.ok


def test_a_stored_episodes_python_is_run_only_when_that_is_asked_for():
    source = """
        open("ran", "w")
        def act(turn):
            turn.swap("USDC", "WETH", 100)
            turn.record("step", turn.step)
    """
    gauntlet.run(in_python(source, properties={"few": {"finally": "calls < 3"}}))
    Path("ran").unlink()
    for command in ["export last --out e.gz", "replay e.gz", "shrink e.gz --out small.toml", "show last --at 2"]:
        assert cli(*command.split()).returncode == 0, command
    assert not Path("ran").exists() and "python" not in Path("small.toml").read_text()

    gauntlet.run(
        in_python(source, properties={"early": {"sql": "SELECT episode_id, step FROM metrics WHERE value > 1"}})
    )
    refused = cli("shrink", "last")
    assert refused.returncode == 3 and "--keep a runs its stored Python" in refused.stderr
    assert cli("shrink", "last", "--keep", "a", "--out", "small.toml").returncode == 0
    Path("s.py").unlink()
    assert metric(gauntlet.run("small.toml"), "step") == [0, 1, 2]
