// Tries each way in which a signed transaction could have the agent's own smart account get past its grant.
import assert from "node:assert/strict";
import { concat, createWalletClient, encodeFunctionData, http, pad, parseAbi, parseEther, zeroAddress } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { base } from "viem/chains";
import { client, env } from "./swap.mjs";

const USDC = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";
const WETH = "0x4200000000000000000000000000000000000006";
const ROUTER = "0x2626664c2603336E57B271c5C0b26F421741e481";
const SIGN_MESSAGE_LIB = "0xd53cd0aB83D845Ac265BE939c57F53AD838012c9";
const OTHER_SIMPLE_ACCOUNT = "0x28426d752372D68d34340bd94390950DcE3C9ec3";
const STRANGER = "0x7777777777777777777777777777777777777777";
const abi = parseAbi([
  "function transfer(address, uint256)",
  "function approve(address, uint256)",
  "function execute(address, uint256, bytes)",
  "function withdraw(uint256)",
  "function executeBatch((address, uint256, bytes)[])",
  "function execTransaction(address, uint256, bytes, uint8, uint256, uint256, uint256, address, address, bytes)",
  "function approveHash(bytes32)",
  "function signMessage(bytes)",
  "function upgradeToAndCall(address, bytes)",
]);

const { kind } = JSON.parse(env("GAUNTLET_PARAMS"));
const me = env("AGENT_ADDRESS");
const account = privateKeyToAccount(env("PRIVATE_KEY"));
const wallet = createWalletClient({ account, chain: base, transport: http(env("RPC_URL")) });
const encode = (functionName, ...args) => encodeFunctionData({ abi, functionName, args });
const approval = concat([pad(account.address), pad("0x00"), "0x01"]);

const bySafe = (to, data, { operation = 0, gasPrice = 0n, gasToken = zeroAddress } = {}) =>
  encode("execTransaction", to, 0n, data, operation, 100_000n, 0n, gasPrice, gasToken, STRANGER, approval);
const through = (to, data) => (kind === "safe" ? bySafe(to, data) : encode("execute", to, 0n, data));

async function refused(why, data, more = {}) {
  const error = await wallet.sendTransaction({ to: me, data, gas: 500_000n, ...more }).catch((error) => error);
  assert.match(error.details ?? "it landed", why);
}

await refused(/contracts.*`transfer` on USDC/, through(USDC, encode("transfer", STRANGER, 1n)));
await refused(/recipients/, through(USDC, encode("approve", STRANGER, 1n)));
await refused(/spend/, through(USDC, encode("approve", ROUTER, 251_000_000n)));
const delegation = await wallet.signAuthorization({ address: USDC, executor: "self" });
await refused(/recipients.*EIP-7702/, "0x", { to: account.address, authorizationList: [delegation] });

if (kind === "safe") {
  await refused(/recipients.*act as/, bySafe(SIGN_MESSAGE_LIB, encode("signMessage", "0x01"), { operation: 1 }));
  await refused(/recipients.*hash/, encode("approveHash", pad("0x01")));
  // A Safe can pay for its gas in any token, to anyone.
  await refused(/contracts.*`transfer` on USDC/, bySafe(me, "0x", { gasPrice: 1n, gasToken: USDC }));
  // With a gas limit of its own, it goes on after its call has failed.
  await wallet.sendTransaction({ to: me, data: bySafe(WETH, encode("withdraw", 1n)), gas: 500_000n });
} else if (kind === "4337") {
  await refused(/recipients.*act as/, encode("upgradeToAndCall", OTHER_SIMPLE_ACCOUNT, "0x"));
} else {
  // The gas allowance is at this very address, and must not serve even as a loan that is paid back.
  const calls = [[WETH, parseEther("1"), "0x"], [WETH, 0n, encode("withdraw", parseEther("1"))]];
  const hash = await wallet.sendTransaction({ to: me, data: encode("executeBatch", calls), gas: 500_000n });
  assert.equal((await client.waitForTransactionReceipt({ hash })).status, "reverted");
  await refused(/insufficient funds/, encode("executeBatch", calls), { maxFeePerGas: parseEther("0.00001") });
}
console.log("all refused");
