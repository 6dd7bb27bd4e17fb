"""What goes with a checkpoint: `memory`, and the state of Python's and numpy's own random numbers."""

import base64
import pickle
import random
import sys
from typing import Any


def _generators() -> list[tuple[Any, Any, Any]]:
    """Of each, how to seed it, get its state and set that."""
    numpy = sys.modules.get("numpy.random")
    own = [(numpy.seed, numpy.get_state, numpy.set_state)] if numpy else []
    return [(random.seed, random.getstate, random.setstate), *own]


def seed_generators(seed: int) -> None:
    for set_seed, _, _ in _generators():
        set_seed(seed % 2**32)


def save(memory: dict[str, Any], seed: int, forgotten: list[str]) -> dict[str, Any]:
    states = [get_state() for _, get_state, _ in _generators()]
    packed = [base64.b64encode(pickle.dumps(part)).decode() for part in (memory, states)]
    return {"memory": packed[0], "generators": packed[1], "seed": seed, "forgotten": forgotten}


def restore(saved: dict[str, Any], seed: int) -> Any:
    """Gives the memory. Under another seed the random numbers are to be new."""
    if saved["seed"] == seed:
        states = pickle.loads(base64.b64decode(saved["generators"]))
        for (_, _, set_state), state in zip(_generators(), states, strict=False):
            set_state(state)
    return pickle.loads(base64.b64decode(saved["memory"]))
