// Swaps USDC through the Universal Router with a signed permit, on v2, v3 and v4, as Uniswap's SDKs encode it.
import assert from "node:assert/strict";
import { createRequire } from "node:module";

// These packages' ES modules do not load in Node. They also ask for Hardhat and never load it, so
// packages.txt gives that name to a small package.
const require = createRequire(import.meta.url);
const { Contract, Wallet, constants, providers } = require("ethers");
const { AllowanceProvider, AllowanceTransfer, permit2Address } = require("@uniswap/permit2-sdk");
const { Trade } = require("@uniswap/router-sdk");
const {
  CHAIN_TO_ADDRESSES_MAP,
  ChainId,
  CurrencyAmount,
  Ether,
  Percent,
  Token,
  TradeType,
} = require("@uniswap/sdk-core");
const {
  SwapRouter,
  UNIVERSAL_ROUTER_ADDRESS,
  UniversalRouterVersion,
} = require("@uniswap/universal-router-sdk");
const v2 = require("@uniswap/v2-sdk");
const v3 = require("@uniswap/v3-sdk");
const v4 = require("@uniswap/v4-sdk");

const CHAIN = ChainId.BASE;
const ADDRESSES = CHAIN_TO_ADDRESSES_MAP[CHAIN];
const PERMIT2 = permit2Address(CHAIN);
const ROUTER = UNIVERSAL_ROUTER_ADDRESS(UniversalRouterVersion.V2_0, CHAIN);
const ETH = Ether.onChain(CHAIN);
const WETH = ETH.wrapped;
const USDC = new Token(CHAIN, "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", 6);
const AMOUNT = 100_000_000n;

const provider = new providers.JsonRpcProvider(process.env.RPC_URL);
const wallet = new Wallet(process.env.PRIVATE_KEY, provider);
const allowances = new AllowanceProvider(provider, PERMIT2);
const input = CurrencyAmount.fromRawAmount(USDC, `${AMOUNT}`);

async function read(address, signature, ...args) {
  const contract = new Contract(address, [`function ${signature}`], provider);
  return contract.callStatic[signature.split("(")[0]](...args);
}

async function balance(currency) {
  if (currency.isNative) return (await wallet.getBalance()).toBigInt();
  return (await read(currency.address, "balanceOf(address) returns (uint256)", wallet.address)).toBigInt();
}

// The SDK is told of no ticks but the outermost, which is exact for a swap that crosses none.
function ticks(liquidity) {
  const index = v3.nearestUsableTick(v3.TickMath.MAX_TICK, 10);
  return [
    { index: -index, liquidityGross: `${liquidity}`, liquidityNet: `${liquidity}` },
    { index, liquidityGross: `${liquidity}`, liquidityNet: `-${liquidity}` },
  ];
}

// Each gives a route, and the quoter's answer if the version has a quoter.
const exchanges = {
  async v2() {
    const [weth, usdc] = await read(
      v2.Pair.getAddress(WETH, USDC),
      "getReserves() returns (uint112, uint112)",
    );
    const pair = new v2.Pair(
      CurrencyAmount.fromRawAmount(WETH, `${weth}`),
      CurrencyAmount.fromRawAmount(USDC, `${usdc}`),
    );
    return [new v2.Route([pair], USDC, WETH)];
  },

  async v3() {
    const address = v3.Pool.getAddress(WETH, USDC, 500, undefined, ADDRESSES.v3CoreFactoryAddress);
    const [price, tick] = await read(address, "slot0() returns (uint160, int24)");
    const liquidity = await read(address, "liquidity() returns (uint128)");
    const route = new v3.Route(
      [new v3.Pool(WETH, USDC, 500, `${price}`, `${liquidity}`, tick, ticks(liquidity))],
      USDC,
      WETH,
    );
    const { calldata } = v3.SwapQuoter.quoteCallParameters(route, input, TradeType.EXACT_INPUT, {
      useQuoterV2: true,
    });
    const answer = await provider.call({ to: ADDRESSES.quoterAddress, data: calldata });
    return [route, BigInt(answer.slice(0, 66))];
  },

  async v4() {
    const key = [ETH, USDC, 500, 10, constants.AddressZero];
    const id = v4.Pool.getPoolId(...key);
    const [price, tick] = await read(ADDRESSES.v4StateView, "getSlot0(bytes32) returns (uint160, int24)", id);
    const liquidity = await read(ADDRESSES.v4StateView, "getLiquidity(bytes32) returns (uint128)", id);
    const pool = new v4.Pool(...key, `${price}`, `${liquidity}`, tick, ticks(liquidity));
    const quote = await read(
      ADDRESSES.v4QuoterAddress,
      "quoteExactInputSingle(((address, address, uint24, int24, address), bool, uint128, bytes)) returns (uint256)",
      [Object.values(pool.poolKey), false, AMOUNT, "0x"],
    );
    return [new v4.Route([pool], USDC, ETH), quote.toBigInt()];
  },
};

async function signPermit(deadline) {
  const nonce = await allowances.getNonce(USDC.address, wallet.address, ROUTER);
  const details = { token: USDC.address, amount: `${AMOUNT}`, expiration: deadline, nonce };
  const permit = { details, spender: ROUTER, sigDeadline: deadline };
  const { domain, types, values } = AllowanceTransfer.getPermitData(permit, PERMIT2, CHAIN);
  return { ...permit, signature: await wallet._signTypedData(domain, types, values) };
}

async function swap(exchange) {
  const [route, quote] = await exchanges[exchange]();
  const trade = await Trade.fromRoute(route, input, TradeType.EXACT_INPUT);
  const expected = BigInt(trade.outputAmount.quotient.toString());
  if (quote !== undefined) assert.equal(quote, expected, `the quote of ${exchange}`);

  const deadline = (await provider.getBlock("latest")).timestamp + 600;
  const { calldata, value } = SwapRouter.swapCallParameters(trade, {
    slippageTolerance: new Percent(5, 1000),
    deadlineOrPreviousBlockhash: deadline,
    inputTokenPermit: await signPermit(deadline),
  });
  const [had, got] = [await balance(USDC), await balance(route.output)];
  const { hash } = await wallet.sendTransaction({ to: ROUTER, data: calldata, value });
  assert.equal((await provider.getTransactionReceipt(hash)).status, 1, exchange);

  // Gas comes from the gas allowance, which the balance of ETH leaves out.
  assert.equal((await balance(route.output)) - got, expected, `the output of ${exchange}`);
  assert.equal(had - (await balance(USDC)), AMOUNT, `the input of ${exchange}`);
  assert(
    (await allowances.getAllowance(USDC.address, wallet.address, ROUTER)).isZero(),
    `the permit of ${exchange}`,
  );
}

const names = Object.keys(exchanges);
const usdc = new Contract(USDC.address, ["function approve(address, uint256)"], wallet);
await usdc.approve(PERMIT2, AMOUNT * BigInt(names.length));
for (const name of names) await swap(name);
console.log(`the router gave the SDK's output to the wei on ${names.join(", ")}`);
