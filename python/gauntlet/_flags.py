"""Scenarios and options as the binary's arguments."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, Literal, TypedDict

from ._arguments import duration
from ._errors import BadInput
from ._process import Command

StrPath = str | os.PathLike[str]
Scenario = StrPath | Mapping[str, Any]
"""A file or a folder, a name from the library, or what a file would hold."""
Frames = Literal["pandas", "polars", "arrow"]
GRIMOIRE = "grimoire.duckdb"


class WorldOptions(TypedDict, total=False):
    set: Mapping[str, Any]
    """By dotted key, as for `--set`."""
    db: StrPath
    frames: Frames
    engine: Literal["embedded", "anvil"]
    strict: bool
    fork_url: str
    block: int
    state: StrPath
    offline: bool
    rpc_rate: int
    rpc_patience: str | timedelta
    no_cache: bool
    cache_only: bool
    token_budget: int
    llm_concurrency: int


class Options(WorldOptions, total=False):
    """Each but `frames` and `quiet` is the flag of that name."""

    seeds: int | range | str
    jobs: int
    timeout: str | timedelta
    quiet: bool
    """Whether to keep the binary's progress and warnings off stderr."""


def command(name: str, options: Mapping[str, Any], *operands: Any, scenario: Scenario | None = None) -> Command:
    """An option that is `None` or false is left out, and a list repeats its flag."""
    made = Command([name])
    for key, value in options.items():
        flag = "--" + key.replace("_", "-")
        if value is None or value is False or key in ("frames", "quiet"):
            continue
        if key == "fork_url":
            # Its key must not be on a command line, which any user of the machine can read.
            made.environment["GAUNTLET_FORK_URL"] = value
        elif key == "set":
            made.arguments += [f"--set={path}={_toml(item)}" for path, item in value.items()]
        elif key == "seeds":
            made.arguments.append(f"--seeds={text(value)}")
        elif value is True:
            made.arguments.append(flag)
        else:
            made.arguments += [f"{flag}={text(item)}" for item in (value if isinstance(value, list) else [value])]
    if isinstance(scenario, Mapping):
        made.stdin = "".join(_lines({"name": "scenario", **scenario}, ""))
        scenario = "-"
    made.arguments += ["--", *(text(operand) for operand in (scenario, *operands) if operand is not None)]
    return made


def text(value: Any) -> str:
    """As it would be typed after a flag."""
    match value:
        case range(step=1):
            return f"{value.start}..{value.stop}"
        case timedelta():
            return duration(value)
        case os.PathLike():
            return str(os.fspath(value))
        case Decimal():
            return f"{value:f}"
        case range() | list() | tuple() | Mapping():
            raise BadInput(f"give one value, or a range with no step, and not {value!r}")
    return str(value)


def _key(key: object) -> str:
    return str(key) if re.fullmatch(r"[\w-]+", str(key), re.ASCII) else _toml(str(key))


def _lines(table: Mapping[str, Any], prefix: str) -> Iterator[str]:
    """A line for each value, so that an error shows the one that is wrong."""
    for key, value in table.items():
        if isinstance(value, Mapping) and value:
            yield from _lines(value, f"{prefix}{_key(key)}.")
        elif value is not None:
            yield f"{prefix}{_key(key)} = {_toml(value)}\n"


def _toml(value: Any) -> str:
    match value:
        case bool():
            return json.dumps(value)
        case int() if abs(value) < 2**63:
            return str(int(value))
        case float():
            return float.__repr__(value)
        case str() | int() | Decimal() | range() | timedelta() | date() | os.PathLike():
            return json.dumps(text(value), ensure_ascii=False).replace("\x7f", r"\u007f")
        case Mapping():
            pairs = (f"{_key(key)} = {_toml(item)}" for key, item in value.items() if item is not None)
            return "{ " + ", ".join(pairs) + " }"
        case list() | tuple():
            return "[" + ", ".join(map(_toml, value)) + "]"
        case _ if hasattr(value, "tolist"):
            return _toml(value.tolist())
    hint = "; save a strategy as a file and give its name, or give its source as text" if callable(value) else ""
    raise BadInput(f"a scenario cannot hold {type(value).__name__}{hint}")
