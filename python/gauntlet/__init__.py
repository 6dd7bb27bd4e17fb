"""Strategies, time travel and data frames, over the `gauntlet` binary. The manual is docs/python.md."""

from ._amount import Amount
from ._commands import branch, compare, run, tail, threshold, tune
from ._errors import BadInput, CallFailed, CouldNotRun, Denied, GauntletError, Invalid, Reverted
from ._reply import Reply
from ._results import Comparison, Results, Search, open
from ._session import Checkpoint, Session
from ._turn import Turn
from ._version import __version__
from ._wallet import Wallet

__all__ = [
    "Amount",
    "BadInput",
    "CallFailed",
    "Checkpoint",
    "Comparison",
    "CouldNotRun",
    "Denied",
    "GauntletError",
    "Invalid",
    "Reply",
    "Results",
    "Reverted",
    "Search",
    "Session",
    "Turn",
    "Wallet",
    "__version__",
    "branch",
    "compare",
    "open",
    "run",
    "tail",
    "threshold",
    "tune",
]
