"""A live episode, whose time its owner moves."""

import contextlib
import json
import operator
import re
import sys
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self, Unpack

from . import _frames
from ._endpoint import Endpoint
from ._errors import BadInput, CouldNotRun
from ._flags import GRIMOIRE, Frames, Scenario, WorldOptions, command, text
from ._process import Process
from ._results import Results
from ._wallet import Wallet

# How the binary's messages begin once there is no session to answer.
_ENDINGS = ("the session has ended", "the session or the turn is over")


@dataclass(frozen=True)
class Checkpoint:
    number: int
    step: int


class _Server:
    """`gauntlet serve`. It ends once nothing refers to it, or Python exits."""

    def __init__(self, process: Process) -> None:
        self.stop = weakref.finalize(self, process.stop)
        self.failure = process.failure
        self._process = process
        try:
            while "\n" not in process.stdout.text:
                if process.has_ended(0.005):
                    raise process.failure()
                process.stdout.news()
        except BaseException:
            self.stop()
            raise
        served = json.loads(process.stdout.text)
        self.owner = Endpoint(served["admin_url"])
        self.agents: dict[str, dict[str, str]] = {agent["name"]: agent for agent in served["agents"]}
        self.endpoints = {name: Endpoint(agent["rpc_url"]) for name, agent in self.agents.items()}
        for endpoint in [self.owner, *self.endpoints.values()]:
            weakref.finalize(self, endpoint.close)
        process.stderr.news()
        lines = process.stderr.text.splitlines(keepends=True)
        sys.stderr.writelines(line for line in lines if line.startswith(("warning:", "hint:")))

    def stored(self, db: Path, frames: Frames) -> Results | None:
        """Ends it, if it has not ended by itself."""
        self.stop()
        said = self._process.stderr.text
        ids = re.findall(r"^Stored as episode (\w+) in ", said, re.MULTILINE)
        if not ids:
            return None
        sys.stderr.writelines(f"{line}\n" for line in re.findall(r"^ *(! .*)", said, re.MULTILINE))
        run = Results(db).sql(f"SELECT run_id FROM episodes WHERE episode_id = '{ids[-1]}'", frames="arrow")
        results = Results(db, run["run_id"][0].as_py(), frames)
        results._exit_code = self._process.stop()
        return results

    def ask(self, endpoint: Endpoint, method: str, *params: Any) -> Any:
        if not self.stop.alive:
            raise CouldNotRun("the session has ended")
        try:
            return endpoint.ask(method, *params)
        except BadInput as error:
            if not str(error).startswith(_ENDINGS):
                raise
            self.stop()
            raise CouldNotRun(str(error)) from None
        except OSError:
            self.stop()
            raise CouldNotRun(f"the session has ended: {self.failure()}") from None


class _Agent(Wallet):
    def __init__(self, server: _Server, name: str | None) -> None:
        super().__init__()
        self._server = server
        if name is not None and name not in server.agents:
            server_has = ", ".join(server.agents)
            raise BadInput(f"there is no agent `{name}`; the scenario has {server_has}")
        self._name = name

    def _ask(self, method: str, *params: Any) -> Any:
        if self._name is None:
            raise BadInput(f"choose an agent, with `agent=` or `session.agent(...)`: {', '.join(self._server.agents)}")
        return self._server.ask(self._server.endpoints[self._name], f"gauntlet_{method}", *params)

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *(self.tools() if self._name and self._server.stop.alive else [])}


class Session(_Agent):
    """One episode, held open. Its tools and reads are those of `agent`, or of the only one.

    It is of a scenario's `seed`, or goes on from a stored `episode` at the step or time `at`. When it ends it is judged
    and stored, unless `store` is false, which makes its steps much quicker.
    """

    def __init__(
        self,
        scenario: Scenario | None = None,
        *,
        agent: str | None = None,
        seed: int | None = None,
        episode: str | None = None,
        at: int | str | timedelta | None = None,
        store: bool = True,
        **options: Unpack[WorldOptions],
    ) -> None:
        self._db = Path(options.get("db", GRIMOIRE)).absolute()
        self._frames = _frames.check(options.get("frames", "pandas"))
        self._store = store
        seeds = None if seed is None else range(seed, seed + 1)
        flags = {"json": True, "seeds": seeds, "episode": episode, "at": at, "no_store": not store, **options}
        server = _Server(Process(command("serve", flags, scenario=scenario)))
        try:
            super().__init__(server, agent or (next(iter(server.agents)) if len(server.agents) == 1 else None))
        except BadInput:
            server.stop()
            raise
        self.endpoints = server.agents
        """By agent: its `address`, `rpc_url`, `private_key` and so on, for web3.py or any other client."""
        self.results: Results | None = None
        """Once `end` has been called."""

    def agent(self, name: str) -> Wallet:
        """The tools and reads of any of its agents."""
        return _Agent(self._server, name)

    @property
    def step(self) -> int:
        return int(self._administer("status")["step"])

    @property
    def steps_left(self) -> int:
        return int(self._administer("status")["steps_left"])

    @property
    def time(self) -> int:
        """The block's Unix time."""
        written = self._administer("status")["time"].removesuffix(" UTC")
        return int(datetime.fromisoformat(written).replace(tzinfo=UTC).timestamp())

    def advance(self, steps: int | str | timedelta = 1) -> None:
        """Takes so many steps, or as many as last a time such as "6h"."""
        length = text(steps) if isinstance(steps, str | timedelta) else operator.index(steps)
        if str(length).startswith("-"):
            raise BadInput("time only advances; take a `checkpoint`, and `rewind` to it")
        self._administer("advance", length)

    def warp(self, length: str | timedelta) -> None:
        """Takes one step that lasts so long."""
        self._administer("warp", text(length))

    def checkpoint(self) -> Checkpoint:
        """Saves the whole episode as it is now."""
        saved = self._administer("checkpoint")
        return Checkpoint(saved["checkpoint"], saved["step"])

    def rewind(self, checkpoint: Checkpoint | None = None) -> None:
        """Goes back, or forward, to a checkpoint: by default the last."""
        self._administer("rewind", checkpoint and checkpoint.number)

    @contextlib.contextmanager
    def what_if(self) -> Iterator[Self]:
        """All that is done within the block is undone at its end, even by an exception."""
        before = self.checkpoint()
        try:
            yield self
        finally:
            if self._server.stop.alive:
                self.rewind(before)
                self._administer("forget", before.number)

    def restart(self, seed: int | None = None) -> None:
        """Drops all that has happened, and begins again on this seed or else the same."""
        self._administer("restart", None if seed is None else operator.index(seed))

    def end(self) -> Results | None:
        """Checks the properties and stores the episode, less all that was rewound. `None` if it is not stored."""
        if self._store and self.results is None:
            self.results = self._server.stored(self._db, self._frames)
            if self.results is None:
                raise self._server.failure()
        self._server.stop()
        return self.results

    close = end

    def _administer(self, method: str, *params: Any) -> Any:
        return self._server.ask(self._server.owner, method, *params)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.end()

    def __repr__(self) -> str:
        return f"<Session {f'at step {self.step}' if self._server.stop.alive else 'that has ended'}>"
