// Raw replies, checked against the schemas of Ethereum's execution-apis. Needs RPC_URL and PRIVATE_KEY.
//
// Their makers publish no package. MetaMask's embeds an older revision, which is brought up to date below.
import assert from "node:assert/strict";
import specs from "@metamask/api-specs";
import Ajv from "ajv";
import { encodeFunctionData, keccak256, numberToHex, parseAbi, parseGwei } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { WETH, WETH_ABI, check, env, freshAddress, isAnvil, rpc, until } from "./checks.mjs";

const { methods, components } = specs.MetaMaskOpenRPCDocument;
const types = components.schemas;
const results = Object.fromEntries(methods.map((method) => [method.name, method.result?.schema]));

const ref = (name) => ({ $ref: `#/components/schemas/${name}` });
const listOf = (items) => ({ type: "array", items });
const orNull = (schema) => ({ anyOf: [{ type: "null" }, schema] });
const having = (properties) => ({ type: "object", required: Object.keys(properties), properties });
const quantities = (...names) => Object.fromEntries(names.map((name) => [name, ref("uint")]));

// What later revisions changed.
delete types.Block.additionalProperties;
types.Block.properties.requestsHash = ref("hash32");
types.Log.properties.blockTimestamp = ref("uint");
const [placeInChain] = types.TransactionInfo.allOf;
delete placeInChain.unevaluatedProperties;
placeInChain.properties.blockTimestamp = ref("uint");
placeInChain.required.push("blockTimestamp");

// An empty list is both a list of hashes and a list of logs.
types.FilterResults = { anyOf: types.FilterResults.oneOf };

// What OP chains add: fee fields in receipts, and deposits, which have no signature and no fees.
const opReceiptFields = [
  "l1Fee",
  "l1GasPrice",
  "l1GasUsed",
  "l1BaseFeeScalar",
  "l1BlobBaseFee",
  "l1BlobBaseFeeScalar",
  "operatorFeeScalar",
  "operatorFeeConstant",
  "daFootprintGasScalar",
  "depositNonce",
  "depositReceiptVersion",
];
Object.assign(types.ReceiptInfo.properties, quantities(...opReceiptFields));
types.TransactionSigned.oneOf.push(
  having({ type: { const: "0x7e" }, sourceHash: ref("hash32"), input: ref("bytes"), ...quantities("gas", "value") }),
);

// Methods that the package leaves out.
const outcome = { returnData: ref("bytes"), gasUsed: ref("uint") };
const revert = having({ code: { const: 3 }, message: { type: "string", pattern: "^execution reverted" } });
const simulatedCall = {
  oneOf: [
    having({ ...outcome, status: { const: "0x1" }, logs: listOf(ref("Log")) }),
    having({ ...outcome, status: { const: "0x0" }, error: revert }),
  ],
};
const simulatedBlock = { ...types.Block };
Object.assign(results, {
  eth_maxPriorityFeePerGas: ref("uint"),
  eth_getBlockReceipts: orNull(listOf(ref("ReceiptInfo"))),
  eth_sendRawTransactionSync: ref("ReceiptInfo"),
  eth_createAccessList: having({ accessList: ref("AccessList"), gasUsed: ref("uint") }),
  eth_simulateV1: listOf({ allOf: [simulatedBlock, having({ calls: listOf(simulatedCall) })] }),
});

// Where anvil 1.7.1 departs from the schemas.
if (await isAnvil()) {
  types.ReceiptInfo.properties.blockTimestamp = {};
  simulatedBlock.required = types.Block.required.filter((name) => name !== "size");
  revert.properties = { code: { type: "integer" }, message: { type: "string" } };
}

const ajv = new Ajv({ strict: false, allErrors: true });
const validators = new Map();

function problems(method, reply) {
  if (!validators.has(method)) validators.set(method, ajv.compile({ ...results[method], components }));
  const validate = validators.get(method);
  if (validate(reply)) return [];
  const lines = validate.errors.map(
    (error) => `${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`,
  );
  return [...new Set(lines)];
}

/** Makes a request, and returns its result if that fits the method's schema. */
async function ask(method, ...params) {
  assert(results[method], `no schema for ${method}`);
  const reply = await rpc(method, params);
  const found = problems(method, reply);
  assert(found.length === 0, `${method} ${JSON.stringify(params)} gave ${JSON.stringify(reply)}\n${found.join("\n")}`);
  return reply;
}

/** Like `ask`, where null or an empty list would fit the schema and prove nothing. */
async function askForSome(method, ...params) {
  const reply = await ask(method, ...params);
  assert(reply !== null && reply.length !== 0, `${method} ${JSON.stringify(params)} gave nothing`);
  return reply;
}

const account = privateKeyToAccount(env("PRIVATE_KEY"));
const from = account.address;
const calldata = (functionName, ...args) => encodeFunctionData({ abi: parseAbi(WETH_ABI), functionName, args });
const deposit = { from, to: WETH, data: calldata("deposit"), value: "0x64" };
const overdraft = { from, to: WETH, data: calldata("withdraw", 10n ** 30n) };
const unknownHash = keccak256("0x00");

const firstBlock = await ask("eth_blockNumber");
let nonce = Number(await ask("eth_getTransactionCount", from, "pending"));
const payee = freshAddress(`schemas payee ${nonce}`);
const gasPrice = 2n * BigInt(await ask("eth_gasPrice"));
const fees = { maxFeePerGas: gasPrice, maxPriorityFeePerGas: parseGwei("0.001") };
const sign = (fields) => account.signTransaction({ chainId: 8453, nonce: nonce++, gas: 100_000n, ...fields });

await check("the chain and its fees", async () => {
  assert.equal(await ask("eth_chainId"), numberToHex(8453));
  for (const method of ["web3_clientVersion", "eth_syncing", "eth_accounts", "eth_maxPriorityFeePerGas"])
    await ask(method);
});

const filters = {};
await check("new filters", async () => {
  filters.logs = await ask("eth_newFilter", { address: WETH, fromBlock: firstBlock });
  filters.blocks = await ask("eth_newBlockFilter");
  filters.pending = await ask("eth_newPendingTransactionFilter");
});

const hashes = [];
await check("sends of each type, a creation and a revert", async () => {
  const accessList = [{ address: WETH, storageKeys: [unknownHash] }];
  const transactions = [
    { type: "eip1559", ...fees, to: WETH, data: deposit.data, value: 100n },
    { type: "eip2930", gasPrice, accessList, to: WETH, data: calldata("transfer", payee, 1n) },
    { type: "legacy", gasPrice, to: payee, value: 1n },
    // PUSH1 1 PUSH0 RETURN, which deploys one byte.
    { type: "eip1559", ...fees, data: "0x60015ff3" },
    { type: "eip1559", ...fees, to: WETH, data: overdraft.data },
  ];
  for (const fields of transactions) {
    const signed = await sign(fields);
    hashes.push(keccak256(signed));
    assert.equal(await ask("eth_sendRawTransaction", signed), hashes.at(-1));
  }
  const last = await ask(
    "eth_sendRawTransactionSync",
    await sign({ ...fees, to: WETH, data: deposit.data, value: 1n }),
  );
  hashes.push(last.transactionHash);
});

await check("transactions and receipts", async () => {
  const summaries = [];
  for (const hash of hashes) {
    const receipt = await askForSome("eth_getTransactionReceipt", hash);
    const transaction = await askForSome("eth_getTransactionByHash", hash);
    const index = receipt.transactionIndex;
    assert.deepEqual(await ask("eth_getTransactionByBlockHashAndIndex", receipt.blockHash, index), transaction);
    assert.deepEqual(await ask("eth_getTransactionByBlockNumberAndIndex", receipt.blockNumber, index), transaction);
    assert.equal(receipt.type, transaction.type);
    summaries.push([Number(receipt.type), Number(receipt.status), receipt.contractAddress !== null]);
  }
  assert.deepEqual(summaries, [
    [2, 1, false],
    [1, 1, false],
    [0, 1, false],
    [2, 1, true],
    [2, 0, false],
    [2, 1, false],
  ]);
});

await check("blocks and their receipts", async () => {
  // Some blocks from before this script are included, since they hold other senders' transactions.
  let block = await askForSome("eth_getBlockByNumber", "latest", true);
  while (block !== null && Number(block.number) > Number(firstBlock) - 16) {
    const count = numberToHex(block.transactions.length);
    await askForSome("eth_getBlockByNumber", block.number, false);
    await askForSome("eth_getBlockByHash", block.hash, false);
    assert.equal(await ask("eth_getBlockTransactionCountByNumber", block.number), count);
    assert.equal(await ask("eth_getBlockTransactionCountByHash", block.hash), count);
    assert.equal(await ask("eth_getUncleCountByBlockNumber", block.number), "0x0");
    assert.equal(await ask("eth_getUncleCountByBlockHash", block.hash), "0x0");
    assert.equal((await ask("eth_getBlockReceipts", block.hash)).length, block.transactions.length);
    block = await ask("eth_getBlockByHash", block.parentHash, true);
  }
  for (const tag of ["safe", "finalized"]) await ask("eth_getBlockByNumber", tag, false);
});

await check("what does not exist is null", async () => {
  assert.equal(await ask("eth_getBlockByNumber", "0xffffffffff", false), null);
  assert.equal(await ask("eth_getBlockByHash", unknownHash, false), null);
  assert.equal(await ask("eth_getTransactionByHash", unknownHash), null);
  assert.equal(await ask("eth_getTransactionReceipt", unknownHash), null);
});

await check("logs and filters", async () => {
  await askForSome("eth_getLogs", { address: WETH, fromBlock: firstBlock });
  await askForSome("eth_getFilterLogs", filters.logs);
  for (const [kind, id] of Object.entries(filters)) {
    await until(`changes of ${kind}`, async () => (await ask("eth_getFilterChanges", id)).length > 0);
    assert.equal(await ask("eth_uninstallFilter", id), true);
  }
});

await check("state", async () => {
  assert.equal(await ask("eth_getBalance", payee, "latest"), "0x1");
  assert.equal(await ask("eth_getTransactionCount", from, "latest"), numberToHex(nonce));
  assert.equal(await ask("eth_getCode", payee, "latest"), "0x");
  assert.equal(await ask("eth_getStorageAt", payee, "0x0", "latest"), numberToHex(0, { size: 32 }));
});

await check("calls, estimates and simulations", async () => {
  await ask("eth_call", { from, to: WETH, data: calldata("balanceOf", payee) }, "latest");
  await ask("eth_estimateGas", deposit);
  await ask("eth_createAccessList", deposit, "latest");
  const [block] = await ask("eth_simulateV1", { blockStateCalls: [{ calls: [deposit, overdraft] }] }, "latest");
  assert.deepEqual(
    block.calls.map((call) => call.status),
    ["0x1", "0x0"],
  );
});

await check("fee history", async () => {
  const history = await ask("eth_feeHistory", "0x2", "latest", [25, 75]);
  assert.deepEqual([history.baseFeePerGas.length, history.gasUsedRatio.length], [3, 2]);
  assert.deepEqual(
    history.reward.map((rewards) => rewards.length),
    [2, 2],
  );
});

await check("the schemas refuse a wrong reply", async () => {
  const receipt = await rpc("eth_getTransactionReceipt", [hashes[0]]);
  const transaction = await rpc("eth_getTransactionByHash", [hashes[0]]);
  const block = await rpc("eth_getBlockByHash", [receipt.blockHash, true]);
  const wrong = [
    ["eth_blockNumber", "0x01"],
    ["eth_getTransactionReceipt", { ...receipt, surprise: "0x1" }],
    ["eth_getTransactionReceipt", { ...receipt, l1Fee: 1 }],
    ["eth_getTransactionByHash", { ...transaction, yParity: undefined }],
    ["eth_getTransactionByHash", { ...transaction, type: "0x7e" }],
    ["eth_getBlockByHash", { ...block, stateRoot: undefined }],
  ];
  for (const [method, reply] of wrong) assert.notDeepEqual(problems(method, reply), [], JSON.stringify(reply));
});

process.exit(0);
