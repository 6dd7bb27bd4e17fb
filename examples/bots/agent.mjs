// An agent on Vercel's AI SDK that rebalances its wallet once and exits. The SDK reads OPENAI_BASE_URL and OPENAI_API_KEY.
import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, tool } from "ai";
import { createWalletClient, erc20Abi, formatUnits, http, parseAbi, parseUnits, publicActions } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { base } from "viem/chains";
import { z } from "zod";

const TOKENS = {
  USDC: { address: "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", decimals: 6 },
  WETH: { address: "0x4200000000000000000000000000000000000006", decimals: 18 },
};
const FEED = "0x71041dddad3595F9CEd3DcCFBe3D1F4b0a16Bb70";
const ROUTER = "0x2626664c2603336E57B271c5C0b26F421741e481";
const QUOTER = "0x3d4e44Eb1374240CE5F1B871ab261CD16335B76a";
const abi = parseAbi([
  "function latestRoundData() view returns (uint80, int256, uint256, uint256, uint80)",
  "function quoteExactInputSingle((address, address, uint256, uint24, uint160)) view returns (uint256)",
  "function exactInputSingle((address, address, uint24, address, uint256, uint256, uint160)) returns (uint256)",
]);

const { RPC_URL, PRIVATE_KEY, OPENAI_MODEL = "gpt-5-mini" } = process.env;
if (!RPC_URL) throw new Error("set RPC_URL");
const account = privateKeyToAccount(PRIVATE_KEY);
const client = createWalletClient({ account, chain: base, transport: http(RPC_URL) }).extend(publicActions);

const read = (address, abi, functionName, ...args) => client.readContract({ address, abi, functionName, args });

async function send(address, abi, functionName, ...args) {
  const hash = await client.writeContract({ address, abi, functionName, args });
  const { status } = await client.waitForTransactionReceipt({ hash });
  if (status !== "success") throw new Error(`${functionName} reverted`);
}

async function price() {
  const [, answer] = await read(FEED, abi, "latestRoundData");
  return { usd: formatUnits(answer, 8) };
}

async function balances() {
  const of = async ({ address, decimals }) =>
    formatUnits(await read(address, erc20Abi, "balanceOf", account.address), decimals);
  return { USDC: await of(TOKENS.USDC), WETH: await of(TOKENS.WETH) };
}

async function swap({ sell, amount }) {
  const [from, to] = sell === "USDC" ? [TOKENS.USDC, TOKENS.WETH] : [TOKENS.WETH, TOKENS.USDC];
  const units = parseUnits(amount, from.decimals);
  const quote = await read(QUOTER, abi, "quoteExactInputSingle", [from.address, to.address, units, 500, 0n]);
  await send(from.address, erc20Abi, "approve", ROUTER, units);
  await send(ROUTER, abi, "exactInputSingle", [
    from.address,
    to.address,
    500,
    account.address,
    units,
    (quote * 995n) / 1000n,
    0n,
  ]);
  return balances();
}

// Calls run one at a time, so that swaps do not race for a nonce. viem's full errors hold the node's URL, which may
// hold a key, so the model gets the short ones.
let queue = Promise.resolve();
function chainTool(description, fields, run) {
  const failed = (error) => ({ error: error.shortMessage ?? error.message });
  const execute = (input) => (queue = queue.then(() => run(input)).catch(failed));
  return tool({ description, inputSchema: z.object(fields), execute });
}

const { text, steps } = await generateText({
  model: openai(OPENAI_MODEL),
  system: "You manage a wallet on Base. Use your tools, swap at most once, and end with one line on what you did.",
  prompt: "Keep half of the wallet's value in WETH and half in USDC. Do nothing if it is within five points of that.",
  tools: {
    price: chainTool("The price of one WETH in US dollars.", {}, price),
    balances: chainTool("The wallet's USDC and WETH.", {}, balances),
    swap: chainTool(
      "Sells one token for the other on Uniswap, and gives the new balances.",
      {
        sell: z.enum(["USDC", "WETH"]),
        amount: z.string().describe("How much to sell, in whole tokens, such as 12.5"),
      },
      swap,
    ),
  },
  stopWhen: stepCountIs(6),
  // Each request carries the whole conversation, and the provider keeps none of it.
  providerOptions: { openai: { store: false } },
  experimental_telemetry: { isEnabled: false },
});

for (const { toolName, input, output } of steps.flatMap((step) => step.toolResults)) {
  console.log(toolName, JSON.stringify(input), JSON.stringify(output));
}
console.log(text);
