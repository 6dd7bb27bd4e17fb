"""Makes Python's wall clock follow chain time. Monotonic time and sleeps stay real.

Python loads this from PYTHONPATH. GAUNTLET_CLOCK_FILE holds `<chain ms> <real ms>`. The
time stands at the first until the real clock reaches the second, and runs from there.
"""

# Python 3.9 has no `datetime.UTC`.
# ruff: noqa: UP017

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Callable
from datetime import date, datetime, timezone, tzinfo
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from threading import RLock

MILLISECOND = 10**6
SECOND = 10**9


class Clock:
    """Goes back only when the file's chain time does."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.real_ns = time.time_ns
        self.setting: tuple[int, int] | None = None
        self.latest = 0
        self.new_lock()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self.new_lock)

    def new_lock(self) -> None:
        self.lock = RLock()

    def read(self) -> None:
        try:
            with open(self.file, "rb", buffering=0) as file:
                chain, runs_from = (int(ms) * MILLISECOND for ms in file.read().split())
        except (OSError, ValueError, NameError):
            # The last setting stays in force. `open` is gone while Python shuts down.
            return
        if self.setting and chain < self.setting[0]:
            self.latest = chain
        self.setting = chain, runs_from

    def ns(self) -> int:
        with self.lock:
            self.read()
            if self.setting is None:
                return self.real_ns()
            chain, runs_from = self.setting
            self.latest = max(self.latest, chain + max(0, self.real_ns() - runs_from))
            return self.latest

    def seconds(self) -> float:
        return self.ns() / SECOND


class Builtin:
    """Like a function in C, it takes no `self` when a class holds it, as logging's does."""

    follows_chain = True

    def __init__(self, name: str, function: Callable[..., object]) -> None:
        self.function = function
        self.__module__ = "time"
        self.__name__ = self.__qualname__ = name
        self.__doc__ = getattr(time, name).__doc__

    def __call__(self, *args: object) -> object:
        return self.function(*args)

    def __reduce__(self) -> str:
        return self.__name__


def patch_time(clock: Clock) -> None:
    real = dict(vars(time))

    def of_seconds(name: str) -> Callable[..., object]:
        return lambda at=None: real[name](clock.seconds() if at is None else at)

    def of_clock(name: str, now: Callable[[], float]) -> Callable[..., object]:
        return lambda which: (
            now() if which == time.CLOCK_REALTIME else real[name](which)
        )

    def local() -> tuple[object]:
        return (real["localtime"](clock.seconds()),)

    functions: dict[str, Callable[..., object]] = {
        "time": clock.seconds,
        "time_ns": clock.ns,
        "clock_gettime": of_clock("clock_gettime", clock.seconds),
        "clock_gettime_ns": of_clock("clock_gettime_ns", clock.ns),
        "gmtime": of_seconds("gmtime"),
        "localtime": of_seconds("localtime"),
        "ctime": of_seconds("ctime"),
        "asctime": lambda *at: real["asctime"](*(at or local())),
        "strftime": lambda form, *at: real["strftime"](form, *(at or local())),
    }
    for name, function in functions.items():
        if name in real:
            setattr(time, name, Builtin(name, function))


def patch_datetime(clock: Clock) -> None:
    """Changes the classes in place, since subclasses would trip pickle and C modules."""

    def now(cls: type[datetime], tz: tzinfo | None = None) -> datetime:
        # Some subclasses write their own `fromtimestamp` or `today` in terms of `now`.
        at = datetime.fromtimestamp(clock.seconds(), tz)
        if cls is datetime:
            return at
        return cls.combine(at.date(), at.timetz())

    def utcnow(cls: type[datetime]) -> datetime:
        return now(cls, timezone.utc).replace(tzinfo=None)

    def today(cls: type[date]) -> date:
        return cls.fromtimestamp(clock.seconds())

    methods: list[tuple[type, Callable[..., object]]] = [
        (datetime, now),
        (datetime, utcnow),
        (date, today),
    ]
    for owner, method in methods:
        # A class in C refuses `setattr`, but the dict behind its `vars` can be written.
        gc.get_referents(vars(owner))[0][method.__name__] = classmethod(method)
    clear = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache
    clear()


def run_shadowed() -> None:
    """Runs the `sitecustomize` that Python would have found without this one."""
    here = os.path.realpath(os.path.dirname(__file__))
    folders = [os.path.realpath(folder) for folder in sys.path]
    later = folders[folders.index(here) :] if here in folders else []
    spec = PathFinder.find_spec("sitecustomize", [f for f in later if f != here])
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


def install() -> None:
    file = os.environ.get("GAUNTLET_CLOCK_FILE")
    if not file or hasattr(time.time, "follows_chain"):
        return
    clock = Clock(file)
    patch_time(clock)
    # Elsewhere `datetime` is written in Python, and asks `time`.
    if sys.implementation.name == "cpython":
        patch_datetime(clock)


install()
run_shadowed()
