// Buys 100 USDC of WETH on Uniswap each time that it is run. It would do the same on Base.
import { createWalletClient, http, parseAbi, parseUnits, publicActions } from "viem";
import { privateKeyToAccount } from "viem/accounts";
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

const account = privateKeyToAccount(process.env.PRIVATE_KEY);
const client = createWalletClient({ account, chain: base, transport: http(process.env.RPC_URL) }).extend(publicActions);

async function send(address, functionName, ...args) {
  const hash = await client.writeContract({ address, abi, functionName, args });
  return client.waitForTransactionReceipt({ hash });
}

const amount = parseUnits("100", 6);
const quote = await client.readContract({
  address: QUOTER,
  abi,
  functionName: "quoteExactInputSingle",
  args: [[USDC, WETH, amount, 500, 0n]],
});
await send(USDC, "approve", ROUTER, amount);
const receipt = await send(ROUTER, "exactInputSingle", [USDC, WETH, 500, account.address, amount, (quote * 99n) / 100n, 0n]);
console.log(`swap ${receipt.status}, L1 fee ${receipt.l1Fee}`);
