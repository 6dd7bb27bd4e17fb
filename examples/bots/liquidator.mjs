// Runs for ever. It finds Aave's borrowers in its logs, and liquidates the unhealthy with a flash loan, through Liquidator.sol.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  ContractFunctionRevertedError,
  createWalletClient,
  http,
  parseAbi,
  parseEther,
  publicActions,
  webSocket,
} from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { base } from "viem/chains";

const POOL = "0xA238Dd80C259a72e81d7e4664a9801593F98d1c5";
const ORACLE = "0x2Cc0Fc26eD4563A5ce5e8bdcfe1A2878676Ae156";
const ROUTER = "0x2626664c2603336E57B271c5C0b26F421741e481";
const abi = parseAbi([
  "event Borrow(address indexed reserve, address user, address indexed onBehalfOf, uint256 amount, uint8 mode, uint256 rate, uint16 indexed referral)",
  "function getReservesList() view returns (address[])",
  // The reserve's first eleven fields, of which the ninth is its aToken and the last its debt token.
  "function getReserveData(address) view returns (uint256, uint128, uint128, uint128, uint128, uint128, uint40, uint16, address, address, address)",
  "function getUserAccountData(address) view returns (uint256, uint256, uint256, uint256, uint256, uint256 health)",
  "function getAssetPrice(address) view returns (uint256)",
  "function balanceOf(address) view returns (uint256)",
  "function decimals() view returns (uint8)",
]);
const Liquidator = JSON.parse(readFileSync(new URL("Liquidator.json", import.meta.url), "utf8"));

const LOOKBACK_BLOCKS = 10_000n;
const BLOCKS_PER_QUERY = 2_000n;
const POOL_FEES = [500, 3000];
// One dollar, in the oracle's units. It covers the gas.
const MIN_PROFIT = 10n ** 8n;
const STATE = join(process.env.GAUNTLET_STATE_DIR ?? ".", "liquidator-state.json");

const { RPC_URL, WS_URL, PRIVATE_KEY } = process.env;
if (!RPC_URL && !WS_URL) throw new Error("set RPC_URL or WS_URL");
const account = privateKeyToAccount(PRIVATE_KEY);
const transport = WS_URL ? webSocket(WS_URL) : http(RPC_URL);
const client = createWalletClient({ account, chain: base, transport }).extend(publicActions);
const state = existsSync(STATE) ? JSON.parse(readFileSync(STATE, "utf8")) : { borrowers: [] };

const call = (address, functionName, ...args) => ({ address, abi, functionName, args });
const readAll = (contracts) => client.multicall({ contracts, allowFailure: false, batchSize: 8192 });
const report = (error) => console.error(error.shortMessage ?? error.message, error.details ?? "");
const min = (a, b) => (a < b ? a : b);
const largest = (items, key) => items.reduce((best, each) => (each[key] > best[key] ? each : best));

function save() {
  writeFileSync(`${STATE}.new`, JSON.stringify(state));
  renameSync(`${STATE}.new`, STATE);
}

async function mined(hash) {
  const receipt = await client.waitForTransactionReceipt({ hash });
  if (receipt.status !== "success") throw new Error(`${hash} reverted`);
  return receipt;
}

async function deployOnce() {
  if (state.contract && (await client.getCode({ address: state.contract }))) return;
  const receipt = await mined(await client.deployContract({ ...Liquidator, args: [POOL, ROUTER] }));
  state.contract = receipt.contractAddress;
  save();
  console.log(`deployed ${state.contract}`);
}

async function findBorrowers() {
  const head = await client.getBlockNumber({ cacheTime: 0 });
  let fromBlock = state.nextBlock ? BigInt(state.nextBlock) : head - min(head, LOOKBACK_BLOCKS);
  while (fromBlock <= head) {
    const toBlock = min(head, fromBlock + BLOCKS_PER_QUERY - 1n);
    const logs = await client.getContractEvents({ address: POOL, abi, eventName: "Borrow", fromBlock, toBlock });
    fromBlock = toBlock + 1n;
    state.borrowers = [...new Set([...state.borrowers, ...logs.map((log) => log.args.onBehalfOf)])];
    state.nextBlock = String(fromBlock);
    save();
  }
}

async function listReserves() {
  const tokens = await client.readContract(call(POOL, "getReservesList"));
  const describe = async (token) => {
    const [data, decimals] = await readAll([call(POOL, "getReserveData", token), call(token, "decimals")]);
    return { token, aToken: data[8], debtToken: data[10], unit: 10n ** BigInt(decimals) };
  };
  return Promise.all(tokens.map(describe));
}

async function positionsOf(borrower) {
  const calls = ({ token, aToken, debtToken }) => [
    call(ORACLE, "getAssetPrice", token),
    call(aToken, "balanceOf", borrower),
    call(debtToken, "balanceOf", borrower),
  ];
  const results = await readAll(reserves.flatMap(calls));
  return reserves.map((reserve, index) => {
    const [price, supplied, owed] = results.slice(3 * index);
    return {
      ...reserve,
      price,
      owed,
      suppliedUsd: (supplied * price) / reserve.unit,
      owedUsd: (owed * price) / reserve.unit,
    };
  });
}

// The profit of a liquidation, or 0 if it would revert.
async function simulate(args) {
  try {
    const { result } = await client.simulateContract({
      address: state.contract,
      abi: Liquidator.abi,
      functionName: "liquidate",
      args,
    });
    return result;
  } catch (error) {
    if (error.walk?.((cause) => cause instanceof ContractFunctionRevertedError)) return 0n;
    throw error;
  }
}

async function liquidate(borrower) {
  const positions = await positionsOf(borrower);
  const collateral = largest(positions, "suppliedUsd");
  const debt = largest(positions, "owedUsd");
  const floor = (MIN_PROFIT * debt.unit) / debt.price;

  // Aave allows half of the debt or all of it, and the flash loan's premium is due on what is not used too.
  // All of it needs room for the interest to come, since Aave refuses to leave dust.
  const plans = [debt.owed / 2n, (debt.owed * 1001n) / 1000n].flatMap((amount) =>
    POOL_FEES.map((fee) => [borrower, collateral.token, debt.token, amount, fee]),
  );
  const tried = await Promise.all(plans.map(async (plan) => ({ plan, profit: await simulate([...plan, floor]) })));
  const { plan, profit } = largest(tried, "profit");
  if (profit === 0n) return console.log(`no profit in ${borrower}`);

  const request = {
    address: state.contract,
    abi: Liquidator.abi,
    functionName: "liquidate",
    args: [...plan, (profit * 9n) / 10n],
  };
  // Interest accrues before the transaction lands, which costs gas that the estimate can miss.
  const gas = ((await client.estimateContractGas(request)) * 13n) / 10n;
  await mined(await client.writeContract({ ...request, gas }));
  console.log(`liquidated ${borrower} for about $${(Number((profit * debt.price) / debt.unit) / 1e8).toFixed(2)}`);
}

async function check() {
  await findBorrowers();
  const accounts = await readAll(state.borrowers.map((borrower) => call(POOL, "getUserAccountData", borrower)));
  for (const [index, [collateral, , , , , health]] of accounts.entries()) {
    if (collateral > MIN_PROFIT && health < parseEther("1")) await liquidate(state.borrowers[index]).catch(report);
  }
}

// One check at a time. Blocks that come meanwhile share the next.
let queue = Promise.resolve();
let waiting = false;
function wake() {
  if (waiting) return;
  waiting = true;
  queue = queue.then(() => {
    waiting = false;
    return check().catch(report);
  });
}

const reserves = await listReserves();
await deployOnce();
client.watchBlockNumber({ onBlockNumber: wake, onError: report });
wake();
