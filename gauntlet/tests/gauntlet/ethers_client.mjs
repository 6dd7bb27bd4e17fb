// ethers, given an endpoint, its key and a recipient. It prints what it finds as JSON.
import { Contract, JsonRpcProvider, Wallet } from "ethers";

const [url, key, to] = process.argv.slice(2);
const provider = new JsonRpcProvider(url, undefined, { cacheTimeout: -1 });
const wallet = new Wallet(key, provider);
const abi = ["function transfer(address, uint256)", "event Transfer(address indexed, address indexed, uint256)"];
const usdc = new Contract("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", abi, wallet);
const refusal = (promise) => promise.then(() => "sent", (error) => error.reason ?? error.error?.message ?? error.message);

const receipt = await (await usdc.transfer(to, 5)).wait();
const block = await provider.getBlock(receipt.blockHash, true);
const reverted = await usdc.transfer(to, 10n ** 12n, { gasLimit: 100_000 });
console.log(
  JSON.stringify({
    sender: block.prefetchedTransactions[0].from,
    logs: (await usdc.queryFilter(usdc.filters.Transfer(null, to))).map((log) => `${log.args[2]}`),
    revertedStatus: (await provider.getTransactionReceipt(reverted.hash)).status,
    nonce: await wallet.getNonce(),
    estimate: await refusal(usdc.transfer(to, 10n ** 12n)),
    tip: await refusal(wallet.sendTransaction({ to, maxPriorityFeePerGas: 10n ** 10n, maxFeePerGas: 10n ** 11n })),
    allowance: await refusal(wallet.sendTransaction({ to, value: 2n * 10n ** 18n, gasLimit: 21_000 })),
    delegation: await refusal(
      wallet.sendTransaction({ to, gasLimit: 100_000, authorizationList: [await wallet.authorize({ address: usdc.target })] }),
    ),
  }),
);
