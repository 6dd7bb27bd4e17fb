"""Prints VERBS's swaps a second, given a state file, a trader, a router and swaps."""

import json
import sys
import time

import verbs
from eth_utils import keccak

BLOCKS, A_BLOCK = 200, 50


def raw(text: str) -> bytes:
    return bytes.fromhex(text[2:])


def word(text: str) -> bytes:
    return int(text, 16).to_bytes(32, "little")


with open(sys.argv[1]) as file:
    dump = json.load(file)
accounts, slots = [], []
for address, account in dump["accounts"].items():
    code = raw(account["code"])
    info = (word(account["balance"]), account["nonce"], keccak(code), code)
    accounts.append((raw(address), info))
    for slot, value in account["storage"].items():
        slots.append((raw(address), word(slot), word(value)))
block = [int(dump["block"][key], 16) for key in ("timestamp", "number")]
env = verbs.envs.EmptyEnvRandom(0, cache=(*block, accounts, slots))

trader, router, *swaps = map(raw, sys.argv[2:])
# True makes a revert an error.
pair = [(trader, router, swap, True, None, None, None) for swap in swaps]
began = time.perf_counter()
for _ in range(BLOCKS):
    env.submit_transactions(pair * (A_BLOCK // 2))
    env.process_block()
seconds = time.perf_counter() - began
assert len(env.get_last_events()) == A_BLOCK
print(BLOCKS * A_BLOCK / seconds)
