// What the scripts of this folder share. Each script must pass on anvil with two-second blocks and on Gauntlet.
// anvil needs `--steps-tracing`, and with `--network optimism` some ETH at the zero address, which pays reads' L1 fees.
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

export const WETH = "0x4200000000000000000000000000000000000006";
export const MULTICALL3 = "0xcA11bde05977b3631167028862bE2a173976CA11";
export const WETH_ABI = [
  "function deposit() payable",
  "function withdraw(uint256 amount)",
  "function transfer(address to, uint256 amount) returns (bool)",
  "function balanceOf(address owner) view returns (uint256)",
  "event Transfer(address indexed from, address indexed to, uint256 amount)",
];

const CHECK_LIMIT_MS = 60_000;
const WAIT_LIMIT_MS = 20_000;

/** A missing URL must stop the script: a client would fall back on a public endpoint. */
export function env(name) {
  if (!process.env[name]) throw new Error(`${name} is not set`);
  return process.env[name];
}

/** Prints `ok <name>`, or ends the process if `body` throws or hangs. */
export async function check(name, body) {
  const fail = (error) => {
    console.error(`FAILED ${name}\n${error.stack ?? error}`);
    process.exit(1);
  };
  const timer = setTimeout(fail, CHECK_LIMIT_MS, `no result in ${CHECK_LIMIT_MS} ms`);
  await body().catch(fail);
  clearTimeout(timer);
  console.log(`ok ${name}`);
}

/** Waits until `condition` gives something truthy, and returns that. */
export async function until(what, condition) {
  const deadline = Date.now() + WAIT_LIMIT_MS;
  while (Date.now() < deadline) {
    const value = await condition();
    if (value) return value;
    await sleep(100);
  }
  throw new Error(`timed out waiting for ${what}`);
}

/** One request with no client in between. An error reply throws. */
export async function rpc(method, params = [], url = env("RPC_URL")) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method, params }),
  });
  const reply = await response.json();
  if (!("result" in reply)) throw new Error(`${method} ${JSON.stringify(params)}: ${JSON.stringify(reply)}`);
  return reply.result;
}

/** For the few places where anvil itself falls short. Any other node gets no such allowance. */
export async function isAnvil() {
  return (await rpc("web3_clientVersion")).startsWith("anvil/");
}

/** An address that nothing has touched, in lower case. With the sender's nonce in `label`, scripts can share a chain. */
export function freshAddress(label) {
  return `0x${createHash("sha256").update(label).digest("hex").slice(0, 40)}`;
}

export function sum(amounts) {
  return amounts.reduce((total, amount) => total + amount, 0n);
}
