"""The binary as a process that stops in good order, however this one ends."""

import codecs
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field

from . import _binary
from ._errors import BadInput, CouldNotRun, GauntletError

# It interrupts its group once its input has a line or closes, which the system sees to if Python is killed. Being
# in a group of its own, the binary gets no Ctrl-C but this one; at a second it would stop without storing.
_MINDER = "trap '' HUP INT TERM; echo; read -r _; kill -TERM 0"
_POLL_SECONDS = 0.25


@dataclass
class Command:
    arguments: list[str]
    stdin: str = ""
    environment: dict[str, str] = field(default_factory=dict)


class Output:
    """A file, unlike a pipe, never blocks its writer and outlasts its reader."""

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.text = ""
        self._size = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def news(self) -> str:
        """What has come since this was last asked."""
        descriptor = self.file.fileno()
        new = os.pread(descriptor, os.fstat(descriptor).st_size - self._size, self._size)
        self._size += len(new)
        news = self._decoder.decode(new)
        self.text += news
        return news


class Process:
    def __init__(self, command: Command) -> None:
        binary = _binary.find()
        self.stdout, self.stderr = Output(), Output()
        self._minder = subprocess.Popen(
            ["/bin/sh", "-c", _MINDER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0
        )
        self._child = self._minder
        try:
            # Until it has said so, it may not have set its trap.
            assert self._minder.stdout
            self._minder.stdout.readline()
            with tempfile.TemporaryFile() as stdin:
                stdin.write(command.stdin.encode())
                stdin.seek(0)
                self._child = subprocess.Popen(
                    [binary, *command.arguments],
                    stdin=stdin,
                    stdout=self.stdout.file,
                    stderr=self.stderr.file,
                    env={"GAUNTLET_PYTHON": sys.executable, **os.environ, **command.environment},
                    process_group=self._minder.pid,
                )
        except BaseException:
            self.stop()
            raise

    def has_ended(self, within: float) -> bool:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(within)
        return self._child.returncode is not None

    def stop(self) -> int:
        """Interrupts it if it still runs, and waits while it stores what is finished. A Ctrl-C meanwhile kills it."""
        if self._minder.returncode is None:
            try:
                self._minder.communicate(b"\n")
                self._child.wait()
            finally:
                self._child.send_signal(signal.SIGKILL)
                self._child.wait()
                for output in (self.stdout, self.stderr):
                    output.news()
                    output.file.close()
        return self._child.returncode

    def failure(self) -> GauntletError:
        """For one that has stopped without doing its job."""
        code = self.stop()
        said = self.stderr.text
        message = said[said.rfind("\nerror: ") + 1 :].strip().removeprefix("error: ")
        return (BadInput if code == 2 else CouldNotRun)(message or f"Gauntlet ended with code {code}")


def execute(command: Command, *, results_in: Sequence[int] = (0,), quiet: bool = True) -> tuple[int, str]:
    """Gives the exit code and stdout. With any code but 0, it has a result only if it printed one."""
    process = Process(command)
    shown = 0
    try:
        while not process.has_ended(_POLL_SECONDS):
            if not quiet:
                shown += sys.stderr.write(process.stderr.news())
    finally:
        code = process.stop()
    if code not in results_in or (code and not process.stdout.text):
        raise process.failure()
    if not quiet:
        sys.stderr.write(process.stderr.text[shown:])
    return code, process.stdout.text
