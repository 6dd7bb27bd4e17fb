"""However Python stops, nothing runs on and nothing that was finished is lost."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import in_python, needs_proc, processes_here, scenario, wait_until
from jupyter_client.manager import start_new_kernel

import gauntlet

pytestmark = needs_proc


def stuck_after_three():
    source = "def act(turn):\n    if turn.params['sticks']:\n        open('stuck', 'w')\n        while True: pass"
    return in_python(source, {"params": {"sticks": False}}, seeds=3, sweep={"agents.a.params.sticks": [False, True]})


def start(code):
    return subprocess.Popen([sys.executable, "-c", f"import gauntlet\n{code}"], start_new_session=True)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_run_stops_with_python(ending):
    python = start(f"gauntlet.run({stuck_after_three()!r}, jobs=1)")
    wait_until(Path("stuck").exists)
    os.killpg(python.pid, ending)
    assert python.wait() == -ending
    wait_until(lambda: not processes_here())
    assert list(gauntlet.open().episodes.status) == ["passed"] * 3


@pytest.mark.parametrize("ending", ["raise ValueError", "import os; os.kill(os.getpid(), 9)", "del session"])
def test_a_session_that_is_never_ended_is_stored(ending):
    start(
        f"session = gauntlet.Session({scenario({})!r})\nsession.advance(2)\nsession.swap('USDC', 'WETH', 1)\n{ending}"
    ).wait()
    wait_until(lambda: not processes_here())
    stored = gauntlet.open()
    assert (len(stored.steps), len(stored.swaps), list(stored.caveats.kind)) == (3, 1, ["ended_early"])


def test_a_notebooks_interrupt_stops_the_run_and_leaves_its_session_alive():
    manager, client = start_new_kernel(kernel_name="python3")

    def run(code):
        return client.execute(code, reply=True, timeout=120)["content"]

    try:
        assert run(f"import gauntlet\nsession = gauntlet.Session({scenario({})!r}, store=False)")["status"] == "ok"
        before = processes_here()
        client.execute(f"gauntlet.run({stuck_after_three()!r}, jobs=1)")
        wait_until(Path("stuck").exists)
        manager.interrupt_kernel()
        assert client.get_shell_msg(timeout=120)["content"]["ename"] == "KeyboardInterrupt"
        wait_until(lambda: processes_here() == before)
        assert run("session.advance()\nassert len(gauntlet.open().episodes) == 3")["status"] == "ok"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    wait_until(lambda: not processes_here())
