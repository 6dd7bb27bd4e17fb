"""web3.py's filters, with its default settings. Needs RPC_URL and PRIVATE_KEY."""

import itertools
import os
import time

from web3 import Web3
from web3.exceptions import Web3RPCError
from web3.middleware import SignAndSendRawMiddlewareBuilder

WETH = "0x4200000000000000000000000000000000000006"
ABI = [
    {"type": "function", "name": "deposit", "inputs": [], "stateMutability": "payable"},
    {
        "type": "function",
        "name": "transfer",
        "inputs": [
            {"name": "to", "type": "address"},
            {"name": "amount", "type": "uint256"},
        ],
        "outputs": [{"name": "", "type": "bool"}],
        "stateMutability": "nonpayable",
    },
    {
        "type": "event",
        "name": "Transfer",
        "anonymous": False,
        "inputs": [
            {"name": "from", "type": "address", "indexed": True},
            {"name": "to", "type": "address", "indexed": True},
            {"name": "amount", "type": "uint256", "indexed": False},
        ],
    },
]

w3 = Web3(Web3.HTTPProvider(os.environ["RPC_URL"]))
account = w3.eth.account.from_key(os.environ["PRIVATE_KEY"])
w3.middleware_onion.inject(SignAndSendRawMiddlewareBuilder.build(account), layer=0)
w3.eth.default_account = account.address
weth = w3.eth.contract(WETH, abi=ABI)


def fresh_address(label):
    nonce = w3.eth.get_transaction_count(account.address)
    return Web3.to_checksum_address(Web3.keccak(text=f"{label} {nonce}")[:20])


def mined(tx_hash):
    receipt = w3.eth.wait_for_transaction_receipt(tx_hash, timeout=20)
    assert receipt.status == 1, receipt
    return receipt


def poll(watched, enough):
    """Gathers a filter's new entries until `enough` accepts them."""
    entries = []
    deadline = time.monotonic() + 20
    while not enough(entries):
        assert time.monotonic() < deadline, f"timed out with {entries}"
        time.sleep(0.1)
        entries += watched.get_new_entries()
    return entries


def expect(found, expected):
    assert found == expected, f"found {found}, expected {expected}"


def amounts(events):
    return [event.args.amount for event in events]


def ok(name):
    print("ok", name, flush=True)


payee = fresh_address("web3 payee")
other = fresh_address("web3 other")
to_payee = {"to": payee}

blocks = w3.eth.filter("latest")
block_hashes = poll(blocks, lambda hashes: len(hashes) >= 1)
ok("a block filter sees blocks come with no transaction")

pending = w3.eth.filter("pending")
transfers = weth.events.Transfer
payments = transfers.create_filter(from_block="latest", argument_filters=to_payee)

deposit = mined(weth.functions.deposit().transact({"value": 1000}))
first = mined(weth.functions.transfer(payee, 11).transact())
expect(amounts(poll(payments, lambda events: len(events) >= 1)), [11])
expect(payments.get_new_entries(), [])
ok("a log filter gives a payment once")

unrelated_hash = weth.functions.transfer(other, 99).transact()
second_hash = weth.functions.transfer(payee, 22).transact()
unrelated = mined(unrelated_hash)
second = mined(second_hash)
expect(amounts(poll(payments, lambda events: len(events) >= 1)), [22])
ok("a log filter leaves out other topics")

history = transfers.create_filter(
    from_block=deposit.blockNumber, argument_filters=to_payee
)
expect(amounts(history.get_all_entries()), [11, 22])
ok("a log filter gives all its entries")

sent = [receipt.transactionHash for receipt in (deposit, first, unrelated, second)]
seen = poll(pending, lambda hashes: sent[-1] in hashes)
expect([tx_hash for tx_hash in seen if tx_hash in sent], sent)
ok("a pending filter sees each transaction once")

block_hashes += poll(blocks, lambda hashes: second.blockHash in hashes)
for parent, child in itertools.pairwise(block_hashes):
    expect(w3.eth.get_block(child).parentHash, parent)
ok("a block filter misses no block")

events = transfers.get_logs(from_block=deposit.blockNumber, argument_filters=to_payee)
expect(amounts(events), [11, 22])
either = ["0x" + address[2:].lower().zfill(64) for address in (payee, other)]
logs = w3.eth.get_logs(
    {"fromBlock": deposit.blockNumber, "address": WETH, "topics": [None, None, either]}
)
expect([int.from_bytes(log.data, "big") for log in logs], [11, 99, 22])
expect(w3.eth.get_logs({"blockHash": first.blockHash, "address": WETH}), first.logs)
ok("get_logs by range, by topics and by block hash")

for installed in (blocks, pending, payments, history):
    expect(w3.eth.uninstall_filter(installed.filter_id), True)
    expect(w3.eth.uninstall_filter(installed.filter_id), False)
try:
    payments.get_new_entries()
except Web3RPCError as error:
    assert "filter not found" in error.message, error
else:
    raise AssertionError("an uninstalled filter still answers")
ok("uninstall_filter")
