// viem with its default settings. Needs RPC_URL, WS_URL and PRIVATE_KEY.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import {
  concat,
  createPublicClient,
  createWalletClient,
  encodeFunctionData,
  ethAddress,
  getAbiItem,
  http,
  keccak256,
  numberToHex,
  pad,
  parseAbi,
  parseEther,
  webSocket,
} from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { base } from "viem/chains";
import { MULTICALL3, WETH, WETH_ABI, check, env, freshAddress, isAnvil, sum, until } from "./checks.mjs";

const TOO_MUCH = parseEther("1000000");

const account = privateKeyToAccount(env("PRIVATE_KEY"));
const client = createPublicClient({ chain: base, transport: http(env("RPC_URL")) });
const socket = createPublicClient({ chain: base, transport: webSocket(env("WS_URL")) });
const wallet = createWalletClient({ account, chain: base, transport: http(env("RPC_URL")) });

const firstNonce = await client.getTransactionCount(account);
const firstBlock = await client.getBlockNumber();
const sender = account.address.toLowerCase();
const payee = freshAddress(`viem payee ${firstNonce}`);
const stranger = freshAddress(`viem stranger ${firstNonce}`);
const weth = { address: WETH, abi: parseAbi(WETH_ABI) };
const payments = { address: WETH, event: getAbiItem({ abi: weth.abi, name: "Transfer" }), args: { to: payee } };

const word = (number) => numberToHex(number, { size: 32 });
const calldata = (functionName, ...args) => encodeFunctionData({ abi: weth.abi, functionName, args });
const amountsOf = (logs) => logs.map((log) => log.args.amount);
const nextNonce = () => client.getTransactionCount({ address: sender, blockTag: "pending" });
const wethOf = (owner, options) =>
  client.readContract({ ...weth, functionName: "balanceOf", args: [owner], ...options });
const pay = (amount, nonce) =>
  wallet.writeContract({ ...weth, functionName: "transfer", args: [payee, amount], nonce });
/** WETH keeps its balances in a mapping at slot 3. */
const balanceSlot = (owner) => keccak256(concat([pad(owner), word(3)]));

async function mined(hash, confirmations) {
  const receipt = await client.waitForTransactionReceipt({ hash, confirmations });
  assert.equal(receipt.status, "success");
  return receipt;
}

/** Collects what one of viem's watchers reports. `callback` is the name of its handler. */
function collect(watch, callback, options) {
  const seen = [];
  const onError = (error) => {
    console.error(`FAILED ${callback}\n${error.stack}`);
    process.exit(1);
  };
  watch({ ...options, onError, [callback]: (found) => seen.push(...[found].flat()) });
  return seen;
}

/** Reads each block's logs once, as soon as it is the head, and keeps the heads as they were served. */
function startPoller() {
  const poller = { cursor: firstBlock, logs: [], heads: [], running: true };
  const run = async () => {
    while (poller.running) {
      const head = await client.getBlock({ includeTransactions: true });
      poller.heads.push(head);
      if (head.number > poller.cursor) {
        poller.logs.push(
          ...(await client.getLogs({ ...payments, fromBlock: poller.cursor + 1n, toBlock: head.number })),
        );
        poller.cursor = head.number;
      }
      await sleep(200);
    }
  };
  poller.finished = run();
  return poller;
}

function assertRising(numbers) {
  for (let i = 1; i < numbers.length; i++) assert(numbers[i] > numbers[i - 1], `not rising: ${numbers}`);
}

const socketLogs = collect(socket.watchEvent, "onLogs", payments);
const socketNumbers = collect(socket.watchBlockNumber, "onBlockNumber");
const socketPending = collect(socket.watchPendingTransactions, "onTransactions");
const polledLogs = collect(client.watchEvent, "onLogs", payments);
const polledNumbers = collect(client.watchBlockNumber, "onBlockNumber");
const poller = startPoller();

/** Each WETH payment to the payee, in the order of nonces. */
const paid = [];
const receipts = [];

await check("watchBlockNumber sees blocks come with no transaction", async () => {
  await until("a second block number", () => polledNumbers.length >= 2);
});

await check("a deposit is mined", async () => {
  const before = await wethOf(sender);
  await mined(await wallet.writeContract({ ...weth, functionName: "deposit", value: parseEther("0.01") }));
  assert.equal(await wethOf(sender), before + parseEther("0.01"));
});

await check("five parallel sends with shuffled nonces", async () => {
  const nonce = await nextNonce();
  const amounts = [101n, 102n, 103n, 104n, 105n];
  const hashes = [];
  await Promise.all([3, 0, 4, 2, 1].map(async (i) => (hashes[i] = await pay(amounts[i], nonce + i))));
  receipts.push(...(await Promise.all(hashes.map((hash) => mined(hash)))));
  paid.push(...amounts);
  assert.equal(await nextNonce(), nonce + 5);
  assert.equal(await wethOf(payee), sum(paid));
});

await check("a later nonce waits for the gap to be filled", async () => {
  const nonce = await nextNonce();
  const later = await pay(202n, nonce + 1);
  await assert.rejects(client.getTransactionReceipt({ hash: later }), { name: "TransactionReceiptNotFoundError" });
  assert.equal((await client.getTransaction({ hash: later })).blockNumber, null);
  const earlier = await pay(201n, nonce);
  receipts.push(...(await Promise.all([mined(earlier), mined(later)])));
  paid.push(201n, 202n);
  assert.equal(await wethOf(payee), sum(paid));
});

let etherReceipt;
await check("sendRawTransactionSync", async () => {
  const request = await wallet.prepareTransactionRequest({ to: payee, value: 777n });
  const serializedTransaction = await wallet.signTransaction(request);
  etherReceipt = await wallet.sendRawTransactionSync({ serializedTransaction });
  assert.equal(etherReceipt.transactionHash, keccak256(serializedTransaction));
  assert.equal(etherReceipt.status, "success");
  assert.equal(etherReceipt.gasUsed, 21_000n);
  assert.equal(await client.getBalance({ address: payee }), 777n);
});

await check("waitForTransactionReceipt with three confirmations", async () => {
  const receipt = await mined(await pay(301n), 3);
  receipts.push(receipt);
  paid.push(301n);
  assert((await client.getBlock()).number >= receipt.blockNumber + 2n);
});

const lastBlock = receipts.at(-1).blockNumber;

await check("a cursor poller sees every payment once", async () => {
  await until("the poller to pass the last payment", () => poller.cursor > lastBlock);
  poller.running = false;
  await poller.finished;
  assert.deepEqual(amountsOf(poller.logs), paid);
});

await check("watchEvent sees every payment once", async () => {
  await until("every payment", () => polledLogs.length >= paid.length);
  assert.deepEqual(amountsOf(polledLogs), paid);
  assert.deepEqual(polledLogs, poller.logs);
});

await check("watchBlockNumber follows the head", async () => {
  await until("the last payment's block", () => polledNumbers.at(-1) >= lastBlock);
  assertRising(polledNumbers);
});

await check("watchEvent over a WebSocket", async () => {
  await until("every payment", () => socketLogs.length >= paid.length);
  assert.deepEqual(amountsOf(socketLogs), paid);
  assert.deepEqual(socketLogs, poller.logs);
});

await check("watchBlockNumber over a WebSocket misses no block", async () => {
  await until("the last payment's block", () => socketNumbers.at(-1) >= lastBlock);
  assert(socketNumbers[0] <= receipts[0].blockNumber);
  socketNumbers.forEach((number, i) => assert.equal(number, socketNumbers[0] + BigInt(i)));
});

await check("watchPendingTransactions over a WebSocket", async () => {
  await until("every hash", () => receipts.every((receipt) => socketPending.includes(receipt.transactionHash)));
});

await check("a block is the same when fetched again", async () => {
  const again = new Map();
  for (const head of poller.heads) {
    if (!again.has(head.number)) {
      again.set(head.number, await client.getBlock({ blockNumber: head.number, includeTransactions: true }));
      assert.deepEqual(await client.getBlock({ blockHash: head.hash, includeTransactions: true }), head);
    }
    assert.deepEqual(again.get(head.number), head);
  }
});

await check("each block names its parent", async () => {
  let parent = await client.getBlock({ blockNumber: firstBlock });
  while (parent.number < poller.cursor) {
    const block = await client.getBlock({ blockNumber: parent.number + 1n });
    assert.equal(block.parentHash, parent.hash);
    assert.notEqual(block.hash, parent.hash);
    parent = block;
  }
});

await check("getBlockReceipts", async () => {
  for (const receipt of receipts) {
    const block = await client.getBlock({ blockNumber: receipt.blockNumber });
    const found = await client.getBlockReceipts({ blockNumber: block.number });
    assert.deepEqual(
      found.map((each) => each.transactionHash),
      block.transactions,
    );
    assert.deepEqual(found[receipt.transactionIndex], receipt);
    assert.equal(receipt.blockHash, block.hash);
    assert.equal(sum(found.map((each) => each.gasUsed)), block.gasUsed);
  }
});

await check("balances, nonces, storage and calls at past blocks", async () => {
  assert.equal(await client.getBalance({ address: payee, blockNumber: etherReceipt.blockNumber - 1n }), 0n);
  assert.equal(await client.getBalance({ address: payee, blockNumber: etherReceipt.blockNumber }), 777n);
  assert.equal(await client.getTransactionCount({ address: sender, blockNumber: firstBlock }), firstNonce);
  for (let blockNumber = firstBlock; blockNumber <= lastBlock; blockNumber++) {
    const expected = sum(paid.filter((_, i) => receipts[i].blockNumber <= blockNumber));
    assert.equal(await wethOf(payee, { blockNumber }), expected);
    assert.equal(await client.getStorageAt({ address: WETH, slot: balanceSlot(payee), blockNumber }), word(expected));
  }
});

await check("multicall", async () => {
  const abi = parseAbi(["function getEthBalance(address) view returns (uint256)"]);
  const etherOf = (owner) => ({ address: MULTICALL3, abi, functionName: "getEthBalance", args: [owner] });
  const [tokens, ether, ownEther, overdraft] = await client.multicall({
    contracts: [
      { ...weth, functionName: "balanceOf", args: [payee] },
      etherOf(payee),
      etherOf(sender),
      { ...weth, functionName: "transfer", args: [payee, TOO_MUCH] },
    ],
  });
  assert.equal(tokens.result, sum(paid));
  assert.equal(ether.result, 777n);
  assert.equal(ownEther.result, await client.getBalance(account));
  assert.equal(overdraft.status, "failure");
});

await check("state overrides", async () => {
  const slots = [{ slot: balanceSlot(stranger), value: word(55) }];
  const patched = { stateOverride: [{ address: WETH, stateDiff: slots }] };
  assert.equal(await wethOf(stranger, patched), 55n);
  assert.equal(await wethOf(payee, patched), sum(paid));

  const replaced = { stateOverride: [{ address: WETH, state: slots }] };
  assert.equal(await wethOf(stranger, replaced), 55n);
  assert.equal(await wethOf(payee, replaced), 0n);

  // SELFBALANCE PUSH0 MSTORE PUSH1 32 PUSH0 RETURN
  const stateOverride = [{ address: stranger, code: "0x475f5260205ff3", balance: 66n }];
  assert.equal((await client.call({ to: stranger, stateOverride })).data, word(66));

  const spend = { account: sender, to: WETH, data: calldata("transfer", payee, TOO_MUCH) };
  const enriched = [{ address: WETH, stateDiff: [{ slot: balanceSlot(sender), value: word(TOO_MUCH) }] }];
  assert((await client.estimateGas({ ...spend, stateOverride: enriched })) > 21_000n);
  await assert.rejects(client.estimateGas(spend), /revert/i);

  assert.equal(await wethOf(stranger), 0n);
  assert.equal(await client.getCode({ address: stranger }), undefined);
});

const wrapAndPay = [
  { to: WETH, data: calldata("deposit"), value: 900n },
  { to: WETH, abi: weth.abi, functionName: "transfer", args: [stranger, 400n] },
];

await check("simulateCalls", async () => {
  const { results } = await client.simulateCalls({
    account: sender,
    calls: [
      ...wrapAndPay,
      { to: WETH, abi: weth.abi, functionName: "balanceOf", args: [stranger] },
      { to: WETH, abi: weth.abi, functionName: "withdraw", args: [TOO_MUCH] },
    ],
  });
  assert.deepEqual(
    results.map((call) => call.status),
    ["success", "success", "success", "failure"],
  );
  assert.deepEqual(
    results[1].logs.map((log) => log.data),
    [word(400)],
  );
  assert.equal(results[2].result, 400n);
  assert.equal(await wethOf(stranger), 0n);
});

// viem reads the ETH balance with a contract creation, which anvil 1.7.1 refuses in `eth_simulateV1`.
if (await isAnvil()) {
  console.log("skip simulateCalls with traceAssetChanges");
} else {
  await check("simulateCalls with traceAssetChanges", async () => {
    const ether = await client.getBalance(account);
    const tokens = await wethOf(sender);
    const { assetChanges } = await client.simulateCalls({
      account: sender,
      calls: wrapAndPay,
      traceAssetChanges: true,
    });
    assert.deepEqual(assetChanges, [
      {
        token: { address: ethAddress, decimals: 18, symbol: "ETH" },
        value: { pre: ether, post: ether - 900n, diff: -900n },
      },
      {
        token: { address: WETH, decimals: 18, symbol: "WETH" },
        value: { pre: tokens, post: tokens + 500n, diff: 500n },
      },
    ]);
  });
}

await check("simulateCalls with traceTransfers", async () => {
  const calls = [{ to: stranger, value: 12n }];
  const { results } = await client.simulateCalls({ account: sender, calls, traceTransfers: true });
  const logs = results[0].logs.map((log) => [log.address, ...log.topics.slice(1), log.data]);
  assert.deepEqual(logs, [[ethAddress, pad(sender), pad(stranger), word(12)]]);
});

await check("createAccessList", async () => {
  const call = { account: sender, to: WETH, data: calldata("transfer", payee, 1n) };
  const { accessList, gasUsed } = await client.createAccessList(call);
  assert.deepEqual(
    accessList.map((entry) => entry.address),
    [WETH],
  );
  assert.deepEqual(accessList[0].storageKeys.toSorted(), [balanceSlot(sender), balanceSlot(payee)].toSorted());
  assert(gasUsed > 21_000n);
});

const traceCall = (call, options) => client.request({ method: "debug_traceCall", params: [call, "latest", options] });
const traceTransaction = (hash, options) =>
  client.request({ method: "debug_traceTransaction", params: [hash, options] });
const nextPayment = { from: sender, to: WETH, data: calldata("transfer", payee, 9n) };
// One that is alone in its block, since anvil's traces count the gas of all before it.
const traced = receipts.at(-1);
const paidBeforeTraced = sum(paid.slice(0, -1));

function assertOpcodeLog(trace) {
  assert.equal(trace.failed, false);
  assert.equal(trace.returnValue, word(1));
  assert.deepEqual([trace.structLogs[0].pc, trace.structLogs[0].depth, trace.structLogs[0].stack], [0, 1, []]);
  assert.equal(trace.structLogs.at(-1).op, "RETURN");
  const written = trace.structLogs.filter((step) => step.op === "SSTORE").map((step) => pad(step.stack.at(-1)));
  assert.deepEqual(written, [balanceSlot(sender), balanceSlot(payee)]);
}

await check("debug_traceCall with callTracer", async () => {
  const call = { from: sender, to: WETH, data: calldata("withdraw", 8n) };
  const frame = await traceCall(call, { tracer: "callTracer", tracerConfig: { withLog: true } });
  assert.deepEqual([frame.type, frame.from, frame.to, frame.input], ["CALL", sender, WETH, call.data]);
  assert.deepEqual(
    frame.calls.map((inner) => [inner.from, inner.to, inner.value]),
    [[WETH, sender, "0x8"]],
  );
  assert.deepEqual(
    frame.logs.map((log) => log.data),
    [word(8)],
  );

  const reverted = await traceCall({ ...call, data: calldata("withdraw", TOO_MUCH) }, { tracer: "callTracer" });
  assert.equal(reverted.error, "execution reverted");
});

await check("debug_traceCall with prestateTracer", async () => {
  const state = await traceCall(nextPayment, { tracer: "prestateTracer" });
  assert.equal(state[WETH].code, await client.getCode(weth));
  assert.equal(state[WETH].storage[balanceSlot(payee)], word(sum(paid)));
});

await check("debug_traceCall with the default logger", async () => {
  assertOpcodeLog(await traceCall(nextPayment, {}));
});

await check("debug_traceTransaction with callTracer", async () => {
  const frame = await traceTransaction(traced.transactionHash, { tracer: "callTracer" });
  assert.deepEqual([frame.type, frame.from, frame.to], ["CALL", sender, WETH]);
  assert.equal(frame.input, calldata("transfer", payee, paid.at(-1)));
  assert.equal(frame.output, word(1));
  assert.equal(BigInt(frame.gasUsed), traced.gasUsed);
});

await check("debug_traceTransaction with prestateTracer", async () => {
  const state = await traceTransaction(traced.transactionHash, { tracer: "prestateTracer" });
  assert.equal(state[WETH].storage[balanceSlot(payee)], word(paidBeforeTraced));

  const diff = await traceTransaction(traced.transactionHash, {
    tracer: "prestateTracer",
    tracerConfig: { diffMode: true },
  });
  assert.equal(diff.pre[WETH].storage[balanceSlot(payee)], word(paidBeforeTraced));
  assert.equal(diff.post[WETH].storage[balanceSlot(payee)], word(sum(paid)));
});

await check("debug_traceTransaction with the default logger", async () => {
  const trace = await traceTransaction(traced.transactionHash, {});
  assertOpcodeLog(trace);
  assert.equal(BigInt(trace.gas), traced.gasUsed);
});

process.exit(0);
