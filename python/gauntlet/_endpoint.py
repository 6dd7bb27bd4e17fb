"""JSON-RPC to a live session."""

import http.client
import json
import threading
from typing import Any
from urllib.parse import urlsplit

from ._errors import BadInput


class Endpoint:
    """It goes straight to loopback, whatever proxy the environment names."""

    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        self._connection = http.client.HTTPConnection(parts.netloc)
        self._path = parts.path
        self._lock = threading.Lock()

    def ask(self, method: str, *params: Any) -> Any:
        """Raises `OSError` if nobody is there."""
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, allow_nan=False)
        with self._lock:
            try:
                self._connection.request("POST", self._path, request.encode(), {"Content-Type": "application/json"})
                response = self._connection.getresponse()
                body = response.read()
            except BaseException:
                # After a Ctrl-C, its answer would be taken for the next one's.
                self.close()
                raise
        if response.status != http.HTTPStatus.OK:
            raise BadInput(body.decode(errors="replace"))
        answer = json.loads(body)
        if "error" in answer:
            raise BadInput(answer["error"]["message"])
        return answer["result"]

    def close(self) -> None:
        self._connection.close()
