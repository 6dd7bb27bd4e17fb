// Holds viem's estimates of a transaction's fees to what its receipt says.
import assert from "node:assert/strict";
import {
  concat,
  createWalletClient,
  encodeFunctionData,
  erc20Abi,
  http,
  keccak256,
  publicActions,
  toHex,
} from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { base } from "viem/chains";
import { publicActionsL2 } from "viem/op-stack";

const USDC = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";
const PAYEE = "0x7a3f9c51e8b2d4067f1a5c93be28d640c7e1f5a9";

const account = privateKeyToAccount(process.env.PRIVATE_KEY);
const client = createWalletClient({ account, chain: base, transport: http(process.env.RPC_URL) })
  .extend(publicActions)
  .extend(publicActionsL2());

function near(estimate, paid, percent, what) {
  const off = estimate > paid ? estimate - paid : paid - estimate;
  assert(paid > 0n && off * 100n <= paid * percent, `${what}: estimated ${estimate}, paid ${paid}`);
}

async function compare(data) {
  const request = { account, to: USDC, data };
  const total = await client.estimateTotalFee(request);
  const l1Fee = await client.estimateL1Fee(request);
  const operatorFee = await client.estimateOperatorFee(request);
  const gas = await client.estimateGas(request);
  const gasPrice = await client.getGasPrice();
  assert.equal(operatorFee, 0n);
  assert.equal(total, l1Fee + gas * gasPrice);

  const receipt = await client.waitForTransactionReceipt({ hash: await client.sendTransaction(request) });
  const paid = receipt.l1Fee + receipt.gasUsed * receipt.effectiveGasPrice;
  assert.equal(receipt.status, "success");
  assert.equal(receipt.effectiveGasPrice, gasPrice);
  assert(gas >= receipt.gasUsed);

  // viem prices a stand-in for the transaction, and the oracle guesses at its signature.
  near(l1Fee, receipt.l1Fee, 5n, "the L1 fee");
  near(gas, receipt.gasUsed, 5n, "gas");
  near(total, paid, 5n, "the total");
  return `L1 fee ${l1Fee}/${receipt.l1Fee}, gas ${gas}/${receipt.gasUsed}`;
}

// A bare transfer pays the least L1 fee that there is; one with a memo that does not compress pays by its size.
const transfer = encodeFunctionData({ abi: erc20Abi, functionName: "transfer", args: [PAYEE, 10_000_000n] });
const memo = Array.from({ length: 16 }, (_, index) => keccak256(toHex(index)));
const bare = await compare(transfer);
const long = await compare(concat([transfer, ...memo]));
console.log(`estimated/paid: ${bare}; with a memo, ${long}`);
