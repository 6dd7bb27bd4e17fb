"""Lines of JSON to and from the binary."""

import io
import json
import os
import socket
import threading
from typing import Any

# Messages that need no answer wait for one that does, unless there are so many.
_MOST_WAITING = 200
_LONGEST_LINE = 10_000
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False, ensure_ascii=False).encode
_decode = json.JSONDecoder().raw_decode


class Line:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._incoming = os.fdopen(connection.fileno(), "rb", closefd=False)
        self._waiting: list[str] = []
        # Without it, a strategy's threads would take each other's answers.
        self._lock = threading.RLock()

    def tell(self, message: Any) -> None:
        with self._lock:
            self._waiting.append(_encode(message))
            if len(self._waiting) > _MOST_WAITING:
                self._flush()

    def ask(self, message: Any) -> Any:
        with self._lock:
            self.tell(message)
            return self.receive()

    def receive(self) -> Any:
        """`None` once the binary has hung up."""
        self._flush()
        line = self._incoming.readline()
        return _decode(line.decode())[0] if line else None

    def close(self) -> None:
        self._connection.close()

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        if waiting:
            self._connection.sendall(("\n".join(waiting) + "\n").encode(errors="replace"))


class Printed(io.TextIOBase):
    """Stands in for stdout and stderr, and puts each line in the episode's timeline."""

    def __init__(self) -> None:
        self.line: Line | None = None
        self._unfinished = ""

    def write(self, text: str) -> int:
        if self.line:
            *lines, rest = (self._unfinished + text).split("\n")
            self._unfinished = rest[:_LONGEST_LINE]
            for line in filter(str.strip, lines):
                self.line.tell({"print": line[:_LONGEST_LINE]})
        return len(text)

    def end_line(self) -> None:
        if self._unfinished:
            self.write("\n")

    def writable(self) -> bool:
        return True
