"""A Gymnasium environment on a live session. It needs the extra `gym`."""

import functools
import math
from collections.abc import Sequence
from typing import Any, Unpack

import gymnasium
import numpy
from numpy.typing import NDArray

from ._errors import BadInput, Denied, Reverted
from ._flags import Scenario, WorldOptions
from ._session import Session

Vector = NDArray[numpy.float32]

# A smaller trade, as a share of the wallet, is not made.
_LEAST_TRADE = 0.001
# Observed returns are cut to this, in the logarithm.
_LARGEST_RETURN = 5.0


class GauntletEnv(gymnasium.Env[Vector, Vector]):
    """An agent that sets, at each step, the share of its wallet that is in each of `tokens`. The rest is in `cash`.

    It observes each token's last `window` log returns and then its shares. Its reward is the change in its net worth,
    as a share of the first. For another task, override `act`, `observe` or `reward`, and set the two spaces.

    With `store`, each episode is judged and stored, and its `Results` are in the last step's info.
    """

    def __init__(
        self,
        scenario: Scenario,
        *,
        agent: str | None = None,
        tokens: Sequence[str] = ("WETH",),
        cash: str = "USDC",
        window: int = 24,
        store: bool = False,
        **options: Unpack[WorldOptions],
    ) -> None:
        self.tokens, self.cash, self.window = list(tokens), cash, window
        self.action_space = gymnasium.spaces.Box(0, 1, (len(tokens),), numpy.float32)
        size = len(tokens) * (window + 1)
        self.observation_space = gymnasium.spaces.Box(-_LARGEST_RETURN, _LARGEST_RETURN, (size,), numpy.float32)
        self._open = functools.partial(Session, scenario, agent=agent, store=store, **options)
        self._store = store
        self._session: Session | None = None
        self.opening_usd = self._worth_usd = math.nan

    @property
    def session(self) -> Session:
        if self._session is None:
            raise gymnasium.error.ResetNeeded("call `reset` first")
        return self._session

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Vector, dict[str, Any]]:
        """`seed` is the scenario's own, so its market is the one that `gauntlet run` has for that seed."""
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(2**31))
        if self._session is None or self._store:
            self.close()
            self._session = self._open(seed=seed)
        else:
            self._session.restart(seed)
        self.opening_usd = self._worth_usd = self.session.net_worth()
        if not self.opening_usd > 0:
            raise BadInput("the agent needs `funds`, all of which have a price")
        if type(self).act is GauntletEnv.act:
            self._check_that_it_can_trade(self.session)
        return self.observe(self.session), {"seed": seed, "net_worth_usd": self._worth_usd}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        session = self.session
        if not session.steps_left:
            raise gymnasium.error.ResetNeeded("the scenario is over; call `reset`")
        info: dict[str, Any] = {}
        try:
            self.act(session, action)
        except (Denied, Reverted) as failure:
            info["failed"] = str(failure)
        session.advance()
        before, self._worth_usd = self._worth_usd, session.net_worth()
        info["net_worth_usd"] = self._worth_usd
        observation, reward = self.observe(session), self.reward(session, before, self._worth_usd)
        terminated, truncated = self._worth_usd <= 0, not session.steps_left
        if self._store and (terminated or truncated):
            info["results"] = session.end()
        return observation, reward, terminated, truncated, info

    def close(self) -> None:
        if self._session is not None:
            self._session.end()
            self._session = None

    def act(self, session: Session, action: Vector) -> None:
        """Makes the calls that an action stands for. One that is denied or reverts is told as `failed` in the info."""
        wanted = numpy.clip(numpy.asarray(action, float).reshape(len(self.tokens)), 0, 1)
        if numpy.isnan(wanted).any():
            raise BadInput("the action is not a number")
        wanted /= max(wanted.sum(), 1)
        held, total = self._wallet_usd(session)
        # Sales come first, to pay for the rest.
        for usd, token in sorted(zip(wanted * total - held, self.tokens, strict=True)):
            sold, bought = (token, self.cash) if usd < 0 else (self.cash, token)
            amount = min(session.balance(sold), abs(usd) / session.price(sold))
            if abs(usd) > _LEAST_TRADE * total and amount > 0:
                session.swap(sold, bought, amount)

    def observe(self, session: Session) -> Vector:
        parts = []
        for token in self.tokens:
            returns = numpy.diff(numpy.log(session.prices(token, self.window + 1)))
            parts.append(numpy.pad(returns, (self.window - len(returns), 0)))
        held, total = self._wallet_usd(session)
        parts.append(held / total if total else held)
        observation: Vector = numpy.concatenate(parts).clip(-_LARGEST_RETURN, _LARGEST_RETURN).astype(numpy.float32)
        return observation

    def reward(self, session: Session, before_usd: float, after_usd: float) -> float:
        return (after_usd - before_usd) / self.opening_usd

    def _check_that_it_can_trade(self, session: Session) -> None:
        """If it cannot, every policy would look alike."""
        if "swap" not in session.tools():
            raise BadInput('the agent may not swap; give it grant.tools = ["swap"]')
        if not self._wallet_usd(session)[1]:
            raise BadInput(f"the agent's wallet has none of {', '.join([*self.tokens, self.cash])}; ETH is not WETH")

    def _wallet_usd(self, session: Session) -> tuple[NDArray[numpy.float64], float]:
        """Of each token, and of all with the cash."""
        worths = [float(session.balance(token) * session.price(token)) for token in [*self.tokens, self.cash]]
        return numpy.array(worths[:-1]), sum(worths)


gymnasium.register("Gauntlet-v0", entry_point=f"{__name__}:GauntletEnv")
