// ethers with its default settings. Needs RPC_URL, WS_URL and PRIVATE_KEY.
import assert from "node:assert/strict";
import { Contract, JsonRpcProvider, Wallet, WebSocketProvider } from "ethers";
import { WETH, WETH_ABI, check, env, freshAddress, rpc, sum, until } from "./checks.mjs";

const provider = new JsonRpcProvider(env("RPC_URL"));
const socket = new WebSocketProvider(env("WS_URL"));
const wallet = new Wallet(env("PRIVATE_KEY"), provider);
const weth = new Contract(WETH, WETH_ABI, wallet);

const firstNonce = await wallet.getNonce();
const payee = freshAddress(`ethers payee ${firstNonce}`);
const payments = weth.filters.Transfer(wallet.address, payee);
const paid = [11n, 22n];
const receipts = [];

async function listen(contract) {
  const amounts = [];
  await contract.on(payments, (event) => amounts.push(event.args.amount));
  return amounts;
}

const socketAmounts = await listen(weth.connect(socket));
const socketNumbers = [];
await socket.on("block", (number) => socketNumbers.push(number));

await check("blocks come to a WebSocket while nothing polls", async () => {
  await until("a block", () => socketNumbers.length > 0);
});

const polledAmounts = await listen(weth);

await check("a deposit is mined", async () => {
  const receipt = await (await weth.deposit({ value: 1000n })).wait();
  assert.equal(receipt.status, 1);
});

// ethers reuses a nonce that it read in the last 250 ms, so this fails on a node that gives receipts sooner.
await check("two sends in a row", async () => {
  for (const amount of paid) receipts.push(await (await weth.transfer(payee, amount)).wait());
  assert.equal(await weth.balanceOf(payee), sum(paid));
  assert.equal(Number(await rpc("eth_getTransactionCount", [wallet.address, "latest"])), firstNonce + 3);
});

await check("wait(2)", async () => {
  const receipt = await (await wallet.sendTransaction({ to: payee, value: 33n })).wait(2);
  assert(Number(await rpc("eth_blockNumber")) > receipt.blockNumber);
  assert.equal(await provider.getBalance(payee), 33n);
});

await check("contract.on sees every payment once", async () => {
  await until("every payment", () => polledAmounts.length >= paid.length);
  assert.deepEqual(polledAmounts, paid);
});

await check("queryFilter", async () => {
  const events = await weth.queryFilter(payments, receipts[0].blockNumber);
  assert.deepEqual(
    events.map((event) => event.args.amount),
    paid,
  );
  assert.deepEqual(
    events.map((event) => event.transactionHash),
    receipts.map((receipt) => receipt.hash),
  );
});

await check("contract.on over a WebSocket", async () => {
  await until("every payment", () => socketAmounts.length >= paid.length);
  assert.deepEqual(socketAmounts, paid);
});

await check("a WebSocket misses no block", async () => {
  await until("a block after the last payment", () => socketNumbers.at(-1) > receipts.at(-1).blockNumber);
  socketNumbers.forEach((number, i) => assert.equal(number, socketNumbers[0] + i));
  const block = await socket.getBlock(receipts[0].blockNumber);
  assert.equal(block.hash, receipts[0].blockHash);
});

process.exit(0);
