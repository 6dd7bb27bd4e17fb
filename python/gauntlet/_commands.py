"""The commands that run episodes or compare them."""

import json
import sys
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, TypeVar, Unpack

from . import _display, _frames
from ._errors import BadInput
from ._flags import GRIMOIRE, Options, Scenario, StrPath, command, text
from ._process import execute
from ._results import Comparison, Results, Search

Quantity = str | float | Decimal | timedelta
"""As a key's values are written: "-30%", "6h", 1.5."""
_Kind = TypeVar("_Kind", bound=Results)


def _stored(
    kind: type[_Kind], name: str, options: Mapping[str, Any], *operands: Any, scenario: Scenario | None = None
) -> _Kind:
    db, frames = Path(options.get("db", GRIMOIRE)), _frames.check(options.get("frames", "pandas"))
    made = command(name, {**options, "json": True}, *operands, scenario=scenario)
    try:
        code, printed = execute(made, results_in=(0, 1, 3), quiet=options.get("quiet", False))
    except KeyboardInterrupt as interrupt:
        if name == "run":
            interrupt.add_note(f"Its finished episodes are in {db}, and resume=True runs the rest.")
        raise
    summary = json.loads(printed)
    if not summary["run_id"]:
        raise BadInput("there was nothing to run")
    if not options.get("quiet"):
        sys.stderr.writelines(f"{_display.caveat(caveat)}\n" for caveat in summary["caveats"])
    results = kind(db, summary["run_id"], frames)
    results._summary, results._exit_code = summary, code
    return results


def run(
    scenario: Scenario | None = None,
    *,
    resume: bool = False,
    assume_unchanged: bool = False,
    **options: Unpack[Options],
) -> Results:
    """Runs a scenario, and stores every episode. With none, it runs ./scenarios or else the library.

    A property that fails raises nothing: see `ok`.
    """
    return _stored(
        Results, "run", {"resume": resume, "assume_unchanged": assume_unchanged, **options}, scenario=scenario
    )


def branch(episode: str | Results, at: int | str | timedelta, **options: Unpack[Options]) -> Results:
    """Keeps a stored episode up to a step or a time, and goes on with `set`, or into `seeds` fresh futures.

    `episode` is the start of an id, `last`, `last-failed`, or results that have just one.
    """
    if isinstance(episode, Results):
        ids = episode.sql("SELECT episode_id FROM episodes", frames="arrow")["episode_id"].to_pylist()
        if len(ids) != 1:
            raise BadInput(f"a branch is of one episode, and these results have {len(ids)}; give its `episode_id`")
        options.setdefault("db", episode.db)
        options.setdefault("frames", episode.frames)
        episode = str(ids[0])
    return _stored(Results, "branch", {"at": at, **options}, episode)


def compare(
    a: str | Results,
    b: str | Results,
    *,
    metric: Literal["pnl", "vs-hold", "drawdown", "gas"] = "pnl",
    agent: str | None = None,
    scenario: str | None = None,
    run: str | Results | None = None,
    db: StrPath | None = None,
) -> Comparison:
    """Tells whether B does better than A on the seeds that they share.

    Each is a run's results, or as `gauntlet compare` takes it: a run, a scenario, an agent or a swept KEY=VALUE.
    """
    given = [side for side in (a, b, run) if isinstance(side, Results)]
    if len({side.db for side in given}) > 1 or not all(side.run_id for side in given):
        raise BadInput("only single runs of one grimoire can be compared; `gauntlet merge` joins two")
    first, second, shared = (side.run_id if isinstance(side, Results) else side for side in (a, b, run))
    options = {"metric": metric, "agent": agent, "scenario": scenario, "run": shared}
    options["db"] = text(db or (given[0].db if given else GRIMOIRE))
    figures, words = (execute(command("compare", {**options, "json": it}, first, second))[1] for it in (True, False))
    return Comparison(json.loads(figures), words)


def threshold(
    scenario: Scenario,
    key: str,
    from_: Quantity,
    to: Quantity,
    *,
    property: str | None = None,
    tolerance: Quantity | None = None,
    scan: int | None = None,
    **options: Unpack[Options],
) -> Search:
    """Finds the value of a key at which the properties stop holding: see `passes` and `fails`."""
    own = {"from": from_, "to": to, "property": property, "tolerance": tolerance, "scan": scan}
    return _stored(Search, "threshold", {**own, **options}, key, scenario=scenario)


def tail(
    scenario: Scenario,
    *,
    property: str | None = None,
    budget: int | None = None,
    out: StrPath | None = None,
    seed: int | None = None,
    **options: Unpack[Options],
) -> Search:
    """Estimates the chance of a rare failure: see `verdict`, `probability`, `low` and `high`."""
    own = {"property": property, "budget": budget, "out": out, "seed": seed}
    return _stored(Search, "tail", {**own, **options}, scenario=scenario)


def tune(
    scenario: Scenario,
    vary: Mapping[str, tuple[Quantity, Quantity] | str],
    *,
    maximize: str | None = None,
    minimize: str | None = None,
    agent: str | None = None,
    budget: int | None = None,
    seed: int | None = None,
    **options: Unpack[Options],
) -> Search:
    """Finds the best setting of some keys, each between two ends: see `verdict`, `best` and `holdout`."""
    ranges = [f"{key}={ends if isinstance(ends, str) else '..'.join(map(text, ends))}" for key, ends in vary.items()]
    own = {"vary": ranges, "maximize": maximize, "minimize": minimize, "agent": agent, "budget": budget, "seed": seed}
    return _stored(Search, "tune", {**own, **options}, scenario=scenario)
