"""What is in a grimoire. Each question is a short run of the binary, so no lock is held between two."""

import json
import tempfile
from pathlib import Path
from typing import Any

from . import _display, _frames
from ._flags import GRIMOIRE, Frames, StrPath, command
from ._process import execute


class _Table:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, results: "Results | None", owner: type | None = None) -> Any:
        return self if results is None else results.sql(f"FROM {self._name}")


class Results:
    """One run, or a whole grimoire. Each table is a data frame, which is read afresh each time."""

    episodes = _Table()
    steps = _Table()
    prices = _Table()
    extremes = _Table()
    histories = _Table()
    pools = _Table()
    rates = _Table()
    tool_calls = _Table()
    txs = _Table()
    logs = _Table()
    program_states = _Table()
    holdings = _Table()
    marks = _Table()
    outcomes = _Table()
    performance = _Table()
    liquidity = _Table()
    tokens = _Table()
    events = _Table()
    metrics = _Table()
    checks = _Table()
    caveats = _Table()
    llm_calls = _Table()
    swaps = _Table()
    transfers = _Table()
    liquidations = _Table()
    denials = _Table()
    swap_rows = _Table()
    liquidation_rows = _Table()
    runs = _Table()
    plans = _Table()
    searches = _Table()

    def __init__(self, db: StrPath, run_id: str | None = None, frames: Frames = "pandas") -> None:
        self.db = Path(db).absolute()
        self.run_id = run_id
        """`None` for the whole grimoire."""
        self.frames = _frames.check(frames)
        self._summary: dict[str, Any] | None = None
        self._exit_code: int | None = None

    def sql(self, query: str, *, frames: Frames | None = None) -> Any:
        """One `SELECT`, in which each table has only the rows of these results."""
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder, "answer.parquet")
            asking = command("sql", {"db": self.db, "run": self.run_id, "out": out})
            asking.stdin = query
            execute(asking)
            return _frames.read(out, _frames.check(frames or self.frames))

    @property
    def summary(self) -> dict[str, Any]:
        """What its command printed with `--json` or, if it was opened, its `report()`."""
        return self._summary or self.report()

    @property
    def exit_code(self) -> int:
        """0 if every property held; 1 if one failed, or an agent crashed or timed out; 3 if an episode could not be run."""
        return int(self.report()["exit_code"]) if self._exit_code is None else self._exit_code

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    def report(self, *, var_level: str | float | None = None) -> dict[str, Any]:
        """The verdict and the statistics, as `gauntlet report --format json` gives them."""
        figures: dict[str, Any] = json.loads(self._report(format="json", var_level=var_level))
        return figures

    def write_report(self, out: StrPath = "report.html", *, var_level: str | float | None = None) -> Path:
        """As HTML with charts, or in the format that its ending tells."""
        self._report(out=out, var_level=var_level)
        return Path(out)

    def _report(self, **options: Any) -> str:
        return execute(command("report", {"db": self.db, "run": self.run_id, "all": not self.run_id, **options}))[1]

    def __bool__(self) -> bool:
        # Or `assert gauntlet.run(...)` would pass whatever came of it.
        return self.ok

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {f'run {self.run_id}' if self.run_id else 'every run'} in {self.db}>"

    def __str__(self) -> str:
        return self._report(format="text").rstrip()

    def _repr_html_(self) -> str:
        return _display.report(self.report())


class Search(Results):
    """What a search found. Each key of its `summary` is an attribute and an item, and its tables have its evidence."""

    def __getitem__(self, key: str) -> Any:
        return self.summary[key]

    def __getattr__(self, key: str) -> Any:
        return _attribute(vars(self).get("_summary") or {}, key)

    def __repr__(self) -> str:
        return f"<Search: {self.told['headline']}>"

    def _repr_html_(self) -> str:
        return _display.search(self.told)


class Comparison:
    """B against A. The keys of its `summary`, and of its comparison if it has just one, are attributes and items."""

    def __init__(self, summary: dict[str, Any], text: str) -> None:
        self.summary = summary
        self._text = text.rstrip()
        only = summary["comparisons"][0] if len(summary["comparisons"]) == 1 else {}
        self._figures = only | summary

    def __getitem__(self, key: str) -> Any:
        return self._figures[key]

    def __getattr__(self, key: str) -> Any:
        return _attribute(vars(self).get("_figures", {}), key)

    def __repr__(self) -> str:
        return self._text


def _attribute(figures: dict[str, Any], key: str) -> Any:
    if key not in figures:
        raise AttributeError(f"there is no `{key}`; the result has {', '.join(figures)}")
    return figures[key]


def open(db: StrPath = GRIMOIRE, *, run: str | None = None, frames: Frames = "pandas") -> Results:
    """A grimoire, even while a run writes to it. `run` is an id, the start or end of one, `last` or `previous`."""
    query = "SELECT run_id, result::VARCHAR AS result FROM runs LEFT JOIN searches USING (run_id) LIMIT 1"
    # It is asked of a whole grimoire too, so that a wrong path is found now.
    _, answer = execute(command("sql", {"db": db, "run": run, "format": "json"}, query))
    if run is None:
        return Results(db, None, frames)
    (found,) = json.loads(answer)
    results = (Search if found["result"] else Results)(db, found["run_id"], frames)
    results._summary = json.loads(found["result"] or "null")
    return results
