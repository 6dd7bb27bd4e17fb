"""The interpreter that the binary starts for a strategy. The other end is agents/src/python.

It imports what the strategy does, once, and then makes a copy of itself for each episode.
"""

import contextlib
import gc
import os
import signal
import socket
import sys
import warnings
from typing import NoReturn

from .._version import __version__
from . import saving
from .episode import Episode
from .files import FilesRead
from .line import Line, Printed
from .sources import Sources
from .variables import fingerprints


def main() -> None:
    control = Line(socket.socket(fileno=os.dup(0)))
    _silence(0)
    spec, address = control.receive()
    try:
        sources = Sources(spec["folder"], spec["files"])
    except SyntaxError as error:
        file = os.path.relpath(error.filename or spec["files"][0][0], spec["folder"] or None)
        control.ask({"version": __version__, "mistake": f"{file}:{error.lineno or 1}: {error.msg}"})
        return
    if control.ask({"version": __version__}) != "import":
        return
    printed = Printed()
    sys.stdout = sys.stderr = printed
    files = FilesRead()
    sources.import_libraries()
    if "numpy" in sys.modules:
        # numpy leaves this until it is used, which would be too late to seed it.
        with contextlib.suppress(ImportError):
            __import__("numpy.random")
    saving.seed_generators(0)
    sources.import_own_modules()
    imported = fingerprints(sources.modules, sources.modules)
    # The collector would write to every object, and so have each copy take memory of its own for them.
    gc.freeze()

    def live_episode(connection: socket.socket) -> NoReturn:
        try:
            control.close()
            _silence(1, 2)
            Episode(Line(connection), sources, printed, files, imported).serve()
            connection.close()
        finally:
            os._exit(0)

    order = control.ask("ready")
    while order is not None:
        if order == "copy":
            with socket.socket(socket.AF_UNIX) as connection:
                connection.connect(address)
                copy = _fork() or live_episode(connection)
            order = control.ask(copy)
        else:
            order = control.ask(_end(order["end"]))


def _silence(*descriptors: int) -> None:
    with open(os.devnull, "r+b") as nothing:
        for descriptor in descriptors:
            os.dup2(nothing.fileno(), descriptor)


def _fork() -> int:
    # Python warns of any thread, such as the idle one of Arrow's allocator.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return os.fork()


def _end(copy: int) -> str:
    os.kill(copy, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])
    return f"exit code {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"
