"""One episode of a strategy, in a copy of the interpreter that is its alone."""

import gc
import inspect
import sys
import traceback
from collections.abc import Callable
from typing import Any

from .._turn import Turn
from . import saving
from .files import PACKAGE, FilesRead
from .line import Line, Printed
from .sources import Sources
from .variables import Fingerprints, fingerprints


class Episode:
    def __init__(
        self, line: Line, sources: Sources, printed: Printed, files: FilesRead, imported: Fingerprints
    ) -> None:
        """`imported` are the variables of the strategy's own modules, as their import left them."""
        self._line = printed.line = line
        self._sources = sources
        self._printed = printed
        self._files = files
        self._start = line.receive()
        self._turn = Turn(line, self._start["params"])
        self._at_first = imported
        self._act: Callable[[Turn], object] | None = None

    def serve(self) -> None:
        order = self._line.receive()
        while order is not None:
            order = self._line.ask(self._save() if order == "save" else self._take_turn(order))
        self._printed.line = None
        # So that the files that it has open are written out.
        self._turn.memory = {}
        for module in self._sources.modules:
            vars(module).clear()
        gc.collect()

    def _take_turn(self, opening: dict[str, Any]) -> Any:
        self._turn._begin(opening)
        try:
            self._act = self._act or self._load()
            self._act(self._turn)
        except BaseException as error:  # noqa: BLE001
            return {"crashed": self._explain(error)}
        finally:
            self._printed.end_line()
            while self._files.untold:
                self._line.tell({"file": self._files.untold.pop(0)})
        return "done"

    def _load(self) -> Callable[[Turn], object]:
        seed, saved = self._start["seed"], self._start["saved"]
        saving.seed_generators(seed)
        module = self._sources.run_strategy()
        self._at_first = self._at_first | fingerprints([module], self._sources.modules)
        act: Callable[[Turn], object] | None = getattr(module, "act", None)
        if not callable(act):
            raise TypeError("there is no function `act(turn)`")
        if inspect.iscoroutinefunction(act) or inspect.isgeneratorfunction(act) or inspect.isasyncgenfunction(act):
            raise TypeError("`act` must be a plain function, with no `async` or `yield`")
        if saved:
            try:
                self._turn.memory = saving.restore(saved, seed)
            except Exception as error:
                raise TypeError(f"the checkpoint's `memory` does not fit this source: {error}") from error
            if saved["forgotten"]:
                self._line.tell({"forgot": saved["forgotten"]})
        return act

    def _save(self) -> Any:
        now = fingerprints(self._sources.modules, self._sources.modules)
        changed = {name for name, fingerprint in now.items() if self._at_first.get(name) != fingerprint}
        try:
            return {"Ok": saving.save(self._turn.memory, self._start["seed"], sorted(changed))}
        except Exception as error:  # noqa: BLE001
            return {"Err": str(error)}

    def _explain(self, error: BaseException) -> str:
        """Prints its traceback, and gives its last place in the strategy's own files with its cause."""
        told = traceback.TracebackException.from_exception(error)
        told.stack[:] = [frame for frame in told.stack if not frame.filename.startswith((PACKAGE, "<frozen"))]
        sys.stderr.writelines(told.format())
        names = self._sources.names
        places = [f"{names[frame.filename]}:{frame.lineno}" for frame in told.stack if frame.filename in names]
        return f"{places[-1] if places else self._sources.name}: {type(error).__name__}: {error}"
