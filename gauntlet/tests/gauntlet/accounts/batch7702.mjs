// Swaps in one batch from the key's own address, which it delegates to Simple7702Account if it has no code.
import assert from "node:assert/strict";
import { createWalletClient, http, isAddressEqual, parseAbi } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { client, env, swapTwice } from "./swap.mjs";

const SIMPLE_7702_ACCOUNT = "0xe6Cae83BdE06E4c305530e199D7217f42808555B";
const abi = parseAbi(["function executeBatch((address target, uint256 value, bytes data)[] calls)"]);

const account = privateKeyToAccount(env("PRIVATE_KEY"));
const { address } = account;
assert(isAddressEqual(address, env("AGENT_ADDRESS")), "AGENT_ADDRESS is not the key's address");
const wallet = createWalletClient({ account, chain: client.chain, transport: http(env("RPC_URL")) });

await swapTwice(address, async (calls) => {
  const authorizationList = (await client.getCode({ address }))
    ? undefined
    : [await wallet.signAuthorization({ contractAddress: SIMPLE_7702_ACCOUNT, executor: "self" })];
  const hash = await wallet.writeContract({
    address,
    abi,
    functionName: "executeBatch",
    args: [calls.map(({ to, data }) => ({ target: to, value: 0n, data }))],
    authorizationList,
  });
  const { status } = await client.waitForTransactionReceipt({ hash });
  assert(status === "success", "the transaction reverted");
});
