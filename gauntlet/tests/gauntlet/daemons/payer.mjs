// Pays bob twice whenever it learns of a block. Its parameters choose how it learns, and how it waits in between.
import { setTimeout as sleep } from "node:timers/promises";
import { createWalletClient, http, publicActions, webSocket } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { base } from "viem/chains";

const { RPC_URL, WS_URL, PRIVATE_KEY, GAUNTLET_PARAMS } = process.env;
const { by = "loop", every = 20, think = 0, confirmations = 1, bob } = JSON.parse(GAUNTLET_PARAMS);
const transport = by === "socket" ? webSocket(WS_URL) : http(RPC_URL);
const account = privateKeyToAccount(PRIVATE_KEY);
const client = createWalletClient({ account, chain: base, transport, pollingInterval: every }).extend(publicActions);

let paidAt;
async function pay() {
  const { timestamp } = await client.getBlock();
  // With confirmations it is told of its own blocks too, and so must know when it has acted.
  if (confirmations > 1 && timestamp === paidAt) return;
  paidAt = timestamp;
  for (const value of [1n, BigInt(Date.now())]) {
    const hash = await client.sendTransaction({ to: bob, value });
    await client.waitForTransactionReceipt({ hash, confirmations });
    await sleep(think);
  }
}

if (by === "loop") {
  for (let last; ; await sleep(every)) {
    const head = await client.getBlockNumber();
    if (head !== last) await pay();
    last = head;
  }
}
client.watchBlockNumber({ onBlockNumber: pay });
