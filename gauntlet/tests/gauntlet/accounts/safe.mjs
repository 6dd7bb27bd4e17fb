// Swaps from a Safe with one owner, as a MultiSend batch, with Safe's protocol kit.
import assert from "node:assert/strict";
import Safe from "@safe-global/protocol-kit";
import { client, env, swapTwice } from "./swap.mjs";

const safeAddress = env("AGENT_ADDRESS");
const safe = await Safe.init({ provider: env("RPC_URL"), signer: env("PRIVATE_KEY"), safeAddress });

await swapTwice(safeAddress, async (calls) => {
  const transactions = calls.map((call) => ({ ...call, value: "0" }));
  const batch = await safe.createTransaction({ transactions });
  const { hash } = await safe.executeTransaction(await safe.signTransaction(batch));
  const { status } = await client.waitForTransactionReceipt({ hash });
  assert(status === "success", "the transaction reverted");
});
