import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent
ROOT = PACKAGE.parent
GBM = {"WETH": {"model": "gbm", "volatility": "80%"}}

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="it finds processes in /proc")


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text).lstrip("\n"))


def scenario(agent, **top):
    """One agent, `a`, with 10,000 USDC and the right to swap, for six hours of a random market."""
    own = {"funds": {"USDC": 10_000}, "grant": {"tools": ["swap"]}, **agent}
    return {"edition": 2, "duration": "6h", "step": "1h", "market": GBM, "agents": {"a": own}, **top}


def in_python(source, agent=(), **top):
    write("s.py", source)
    return scenario({"python": "s.py", **dict(agent)}, **top)


def digests(results):
    assert results.ok, results.summary
    return list(results.sql("SELECT digest FROM episodes ORDER BY seed").digest)


def metric(results, name):
    return list(
        results.sql(
            f"SELECT value FROM metrics JOIN episodes USING (episode_id) WHERE name = '{name}' ORDER BY seed, step"
        ).value
    )


def error(results):
    (message,) = results.episodes.error
    return message


def cli(*arguments, **environment):
    """The binary as a user types it, with this Python as the active one."""
    env = {**os.environ, "VIRTUAL_ENV": sys.prefix, **environment}
    binary = os.environ["GAUNTLET_BINARY"]
    return subprocess.run([binary, *arguments], env=env, capture_output=True, text=True, check=False)


def processes_here():
    """Those whose folder is the test's, but for the test itself."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink() == Path.cwd() and int(process.name) != os.getpid():
                found.append((process / "cmdline").read_text())
        except OSError:
            continue
    return found


def wait_until(condition):
    for _ in range(1_200):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError(f"it never came to pass; running here: {processes_here()}")
