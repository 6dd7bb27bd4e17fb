"""What a strategy's `act` is given."""

import math
from typing import TYPE_CHECKING, Any, NoReturn, SupportsFloat

from ._amount import with_amounts
from ._errors import BadInput
from ._wallet import Wallet

if TYPE_CHECKING:
    from ._host.line import Line


class Turn(Wallet):
    """One agent's go at one step."""

    step: int
    """Counted from 0."""
    elapsed: int
    """Seconds since the start."""
    time: int
    """The block's Unix time."""
    params: dict[str, Any]
    """The agent's `params`."""
    memory: dict[str, Any]
    """It is kept from step to step, and a branch carries it."""

    def __init__(self, line: "Line", params: dict[str, Any]) -> None:
        super().__init__()
        self.memory = {}
        self._line = line
        self._params = params
        # By name and token. They hold until a tool is called.
        self._reads: dict[tuple[str, str], Any] = {}
        # By token, with whether there are none before them.
        self._prices: dict[str, tuple[list[float], bool]] = {}

    def random(self) -> float:
        """From 0 to 1. The seed decides it."""
        return float(self._ask("draw", "random"))

    def random_normal(self) -> float:
        """A standard normal. The seed decides it."""
        return float(self._ask("draw", "random_normal"))

    def record(self, name: str, value: SupportsFloat) -> None:
        """Stores a number in the grimoire's `metrics`."""
        if math.isnan(value):
            raise BadInput(f"the metric `{name}` is NaN; leave it out until it is known")
        self._line.tell({"record": [str(name), repr(float(value))]})

    def prices(self, token: str, steps: int) -> list[float]:
        known, is_all = self._prices.get(token, ([], False))
        if len(known) < steps and not is_all:
            known = super().prices(token, steps)
            self._prices[token] = known, len(known) < steps
        return known[-steps:] if steps > 0 else []

    def _begin(self, opening: dict[str, Any]) -> None:
        self.step, self.elapsed, self.time = opening["clock"]
        self.params = with_amounts(self._params)
        self._reads = {(name, token): answer for name, token, answer in opening["reads"]}
        for token, price in opening["prices"]:
            self._prices[token][0].append(price)

    def _read(self, name: str, token: str = "") -> Any:
        if (name, token) not in self._reads:
            self._reads[name, token] = super()._read(name, token)
        return self._reads[name, token]

    def _ask(self, method: str, *params: Any) -> Any:
        if method == "call":
            self._reads.clear()
        answer = self._line.ask({method: params})
        if "Err" in answer:
            raise BadInput(answer["Err"])
        return answer["Ok"]

    def __reduce__(self) -> NoReturn:
        raise TypeError("it holds the turn itself")
