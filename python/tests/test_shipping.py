"""The wheel, the example notebook and the manual's own code."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import nbclient
import nbformat
from helpers import ROOT


def test_the_wheel_is_the_whole_set_up(tmp_path):
    def run(*command, **options):
        ran = subprocess.run(command, capture_output=True, text=True, check=False, **options)
        assert ran.returncode == 0, ran.stderr
        return ran

    wheel = run(ROOT / "scripts/wheel", os.environ["GAUNTLET_BINARY"], "dist").stdout.strip()
    run("python3", "-m", "venv", "env")
    bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run("env/bin/pip", "install", "--quiet", "--no-compile", wheel, env=bare)
    shutil.copytree(ROOT / "examples/python", ".", dirs_exist_ok=True)
    # The replica's packages are in the cache already, so not even Node is needed.
    bare = {"PATH": "/nowhere", "HOME": str(tmp_path), "GAUNTLET_CACHE_DIR": os.environ["GAUNTLET_CACHE_DIR"]}
    demo = run("env/bin/gauntlet", "run", env={**bare, "LD_DEBUG": "libs"})
    assert "leveraged-crash  (100 episodes: 100 passed)" in demo.stdout
    assert all(path.startswith(str(tmp_path)) for path in re.findall(r"calling init: (.*duckdb.*)", demo.stderr))
    run("env/bin/gauntlet", "run", "trend.toml", "--seeds", "2", env=bare)
    code = "import gauntlet; print(len(gauntlet.run('trend.toml', seeds=3).outcomes))"
    assert run("env/bin/python", "-c", code, env=bare).stdout == "3\n"


def test_the_example_notebook_runs_from_top_to_bottom_with_a_plot():
    shutil.copytree(ROOT / "examples/python", ".", dirs_exist_ok=True)
    notebook = nbclient.execute(nbformat.read("tour.ipynb", as_version=4), timeout=600)
    kinds = [kind for cell in notebook.cells for output in cell.get("outputs", []) for kind in output.get("data", {})]
    assert "image/png" in kinds and "text/html" in kinds


def test_the_manuals_code_runs():
    names = {}
    for marks, body in re.findall(r"```(.*?)\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL):
        if file := re.search(r"file=(\S+)", marks):
            Path(file[1]).write_text(body)
        elif marks == "python":
            exec(body, names)  # noqa: S102
    assert names["results"].ok and names["session"].results.ok
