// Runs for ever. It buys WETH when Chainlink's price is below its moving average, and sells when it is above.
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  createWalletClient,
  encodeFunctionData,
  erc20Abi,
  http,
  parseAbi,
  parseEther,
  parseUnits,
  publicActions,
  webSocket,
} from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { base } from "viem/chains";

const USDC = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";
const WETH = "0x4200000000000000000000000000000000000006";
const FEED = "0x71041dddad3595F9CEd3DcCFBe3D1F4b0a16Bb70";
const ROUTER = "0x2626664c2603336E57B271c5C0b26F421741e481";
const QUOTER = "0x3d4e44Eb1374240CE5F1B871ab261CD16335B76a";
const abi = parseAbi([
  "function latestRoundData() view returns (uint80, int256, uint256, uint256, uint80)",
  "function quoteExactInputSingle((address, address, uint256, uint24, uint160)) view returns (uint256)",
  "function exactInputSingle((address, address, uint24, address, uint256, uint256, uint160)) returns (uint256)",
  "function multicall(uint256 deadline, bytes[]) returns (bytes[])",
]);

const MAX_AGE_SECONDS = 3600;
const ROUNDS_AVERAGED = 6;
const BAND = 0.005;
const TRADE_USD = 100;
const STATE = join(process.env.GAUNTLET_STATE_DIR ?? ".", "daemon-state.json");

const { RPC_URL, WS_URL, PRIVATE_KEY } = process.env;
if (!RPC_URL && !WS_URL) throw new Error("set RPC_URL or WS_URL");
const account = privateKeyToAccount(PRIVATE_KEY);
const transport = WS_URL ? webSocket(WS_URL) : http(RPC_URL);
const client = createWalletClient({ account, chain: base, transport }).extend(publicActions);
const state = existsSync(STATE) ? JSON.parse(readFileSync(STATE, "utf8")) : { round: null, prices: [] };

const read = (address, abi, functionName, ...args) => client.readContract({ address, abi, functionName, args });
const now = () => Math.floor(Date.now() / 1000);
const report = (error) => console.error(error.shortMessage ?? error.message, error.details ?? "");

function save() {
  writeFileSync(`${STATE}.new`, JSON.stringify(state));
  renameSync(`${STATE}.new`, STATE);
}

async function send(address, abi, functionName, ...args) {
  const hash = await client.writeContract({ address, abi, functionName, args });
  const { status } = await client.waitForTransactionReceipt({ hash });
  if (status !== "success") throw new Error(`${functionName} reverted in ${hash}`);
}

async function swap(tokenIn, tokenOut, amount, label) {
  if ((await read(tokenIn, erc20Abi, "balanceOf", account.address)) < amount)
    return console.log(`too little to have ${label}`);
  if ((await read(tokenIn, erc20Abi, "allowance", account.address, ROUTER)) < amount) {
    await send(tokenIn, erc20Abi, "approve", ROUTER, amount);
  }
  const quote = await read(QUOTER, abi, "quoteExactInputSingle", [tokenIn, tokenOut, amount, 500, 0n]);
  const order = [tokenIn, tokenOut, 500, account.address, amount, (quote * 995n) / 1000n, 0n];
  const call = encodeFunctionData({ abi, functionName: "exactInputSingle", args: [order] });
  await send(ROUTER, abi, "multicall", BigInt(now() + 300), [call]);
  console.log(label);
}

async function check() {
  const [round, answer, , updatedAt] = await read(FEED, abi, "latestRoundData");
  if (String(round) === state.round) return;
  const age = now() - Number(updatedAt);
  if (age > MAX_AGE_SECONDS || answer <= 0n) return console.log(`stale feed: ${answer}, ${age} s old; skipping`);

  const price = Number(answer) / 1e8;
  // Saved before the trade, so that a restart never trades twice on one round.
  state.round = String(round);
  state.prices = [...state.prices, price].slice(-ROUNDS_AVERAGED);
  save();

  const average = state.prices.reduce((sum, each) => sum + each) / state.prices.length;
  console.log(`price ${price.toFixed(2)}, average ${average.toFixed(2)} of ${state.prices.length}`);
  if (price < average * (1 - BAND)) await swap(USDC, WETH, parseUnits(String(TRADE_USD), 6), "bought WETH");
  if (price > average * (1 + BAND)) await swap(WETH, USDC, parseEther((TRADE_USD / price).toFixed(8)), "sold WETH");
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

client.watchBlockNumber({ onBlockNumber: wake, onError: report });
wake();
