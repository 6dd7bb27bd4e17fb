// What every client here does from its account: it buys WETH with 100 USDC, and then tries with 400.
import assert from "node:assert/strict";
import { createPublicClient, encodeFunctionData, erc20Abi, http, parseAbi, parseUnits } from "viem";
import { base } from "viem/chains";

const USDC = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";
const WETH = "0x4200000000000000000000000000000000000006";
const ROUTER = "0x2626664c2603336E57B271c5C0b26F421741e481";
const QUOTER = "0x3d4e44Eb1374240CE5F1B871ab261CD16335B76a";
const abi = parseAbi([
  "function approve(address, uint256) returns (bool)",
  "function quoteExactInputSingle((address, address, uint256, uint24, uint160)) view returns (uint256)",
  "function exactInputSingle((address, address, uint24, address, uint256, uint256, uint160)) returns (uint256)",
]);

// Without a URL, viem would fall back on Base's public node.
export function env(name) {
  assert(process.env[name], `${name} is not set`);
  return process.env[name];
}

export const client = createPublicClient({ chain: base, transport: http(env("RPC_URL")) });

function balances(account) {
  const of = (address) =>
    client.readContract({ address, abi: erc20Abi, functionName: "balanceOf", args: [account] });
  return Promise.all([of(USDC), of(WETH)]);
}

// Gives the error that `send` threw, if any, once the balances agree with it.
async function swap(account, dollars, send) {
  const amount = parseUnits(dollars, 6);
  const quote = await client.readContract({
    address: QUOTER,
    abi,
    functionName: "quoteExactInputSingle",
    args: [[USDC, WETH, amount, 500, 0n]],
  });
  const least = (quote * 99n) / 100n;
  const call = (to, functionName, ...args) => ({ to, data: encodeFunctionData({ abi, functionName, args }) });
  const [usdc, weth] = await balances(account);
  const refusal = await send([
    call(USDC, "approve", ROUTER, amount),
    call(ROUTER, "exactInputSingle", [USDC, WETH, 500, account, amount, least, 0n]),
  ]).then(
    () => undefined,
    (error) => error,
  );
  const [usdcAfter, wethAfter] = await balances(account);
  assert.equal(usdc - usdcAfter, refusal ? 0n : amount, `the USDC spent on ${dollars}`);
  assert(refusal ? wethAfter === weth : wethAfter - weth >= least, `the WETH bought with ${dollars}`);
  return refusal;
}

// `send` makes a list of calls from the account as one batch, and throws unless they succeeded.
export async function swapTwice(account, send) {
  const failure = await swap(account, "100", send);
  if (failure) throw failure;
  console.log("100 landed");

  const refusal = await swap(account, "400", send);
  if (!refusal) return console.log("400 landed");
  // viem's `details` are the server's own words. Its `message` repeats the whole request.
  console.log(`400 refused: ${(refusal.details || refusal.message).replace(/\s+/g, " ")}`);
}
