"""Buys 100 USDC of WETH on Uniswap each time that it is run. It would do the same on Base."""

import os

from web3 import Web3
from web3.types import TxParams, TxReceipt

USDC = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"
WETH = "0x4200000000000000000000000000000000000006"
ROUTER = "0x2626664c2603336E57B271c5C0b26F421741e481"
AMOUNT = 100 * 10**6
ORDER = "(address,address,uint24,address,uint256,uint256,uint160)"

w3 = Web3(Web3.HTTPProvider(os.environ["RPC_URL"]))
account = w3.eth.account.from_key(os.environ["PRIVATE_KEY"])


def send(to: str, name: str, types: list[str], args: list[object]) -> TxReceipt:
    selector = Web3.keccak(text=f"{name}({','.join(types)})")[:4]
    tip = w3.eth.max_priority_fee
    transaction: TxParams = {
        "from": account.address,
        "to": to,
        "data": selector + w3.codec.encode(types, args),
        "chainId": w3.eth.chain_id,
        "nonce": w3.eth.get_transaction_count(account.address),
        "maxPriorityFeePerGas": tip,
        "maxFeePerGas": Web3.to_wei(
            2 * w3.eth.get_block("latest")["baseFeePerGas"] + tip, "wei"
        ),
    }
    transaction["gas"] = w3.eth.estimate_gas(transaction)
    signed = account.sign_transaction(transaction)
    sent = w3.eth.send_raw_transaction(signed.raw_transaction)
    return w3.eth.wait_for_transaction_receipt(sent)


send(USDC, "approve", ["address", "uint256"], [ROUTER, AMOUNT])
order = (USDC, WETH, 500, account.address, AMOUNT, 0, 0)
receipt = send(ROUTER, "exactInputSingle", [ORDER], [order])
print(f"swap status {receipt['status']}, gas {receipt['gasUsed']}")
