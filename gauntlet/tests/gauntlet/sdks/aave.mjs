// Reads the market and a loan as Aave's own interface does. DATA_FILE may name a snapshot of Base's configuration.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

// These packages' ES modules do not load in Node.
const require = createRequire(import.meta.url);
const { ChainId, UiPoolDataProvider } = require("@aave/contract-helpers");
const { formatReserves, formatUserSummary } = require("@aave/math-utils");
const { AaveV3Base } = require("@bgd-labs/aave-address-book");
const { Contract, providers } = require("ethers");

// Base listed it after the replica opens.
const LATER = ["syrupUSDC"];

const provider = new providers.JsonRpcProvider(process.env.RPC_URL);
const ui = new UiPoolDataProvider({
  uiPoolDataProviderAddress: AaveV3Base.UI_POOL_DATA_PROVIDER,
  provider,
  chainId: ChainId.base,
});
const query = {
  lendingPoolAddressProvider: AaveV3Base.POOL_ADDRESSES_PROVIDER,
  user: process.env.AGENT_ADDRESS,
};
const { reservesData, baseCurrencyData } = await ui.getReservesHumanized(query);
const eModes = await ui.getEModesHumanized(query);
const position = await ui.getUserReservesHumanized(query);

const wrong = [];
function compare(name, pairs) {
  for (const [key, [got, wanted]] of Object.entries(pairs)) {
    assert(got !== undefined && wanted !== undefined, `${name} has no ${key}`);
    if (`${got}`.toLowerCase() !== `${wanted}`.toLowerCase())
      wrong.push(`${name} ${key}: ${got}, not ${wanted}`);
  }
}

const assets = Object.entries(AaveV3Base.ASSETS).filter(([symbol]) => !LATER.includes(symbol));
assert.equal(reservesData.length, assets.length);
for (const [symbol, asset] of assets) {
  const reserve = reservesData[asset.id];
  compare(symbol, {
    symbol: [reserve.symbol, symbol],
    token: [reserve.underlyingAsset, asset.UNDERLYING],
    decimals: [reserve.decimals, asset.decimals],
    aToken: [reserve.aTokenAddress, asset.A_TOKEN],
    debtToken: [reserve.variableDebtTokenAddress, asset.V_TOKEN],
    strategy: [reserve.interestRateStrategyAddress, asset.INTEREST_RATE_STRATEGY],
  });
}

if (process.env.DATA_FILE) {
  const base = JSON.parse(readFileSync(process.env.DATA_FILE, "utf8"));
  assert.equal(reservesData.length, Object.keys(base.reserves).length);
  for (const [token, terms] of Object.entries(base.reserves)) {
    const [reserve, curve] = [reservesData[terms.id], base.strategies[token]];
    const same = (source, ...keys) =>
      Object.fromEntries(keys.map((key) => [key, [reserve[key], source[key]]]));
    compare(terms.symbol, {
      ...same(
        terms,
        "reserveFactor",
        "supplyCap",
        "borrowCap",
        "debtCeiling",
        "borrowingEnabled",
        "isActive",
        "isFrozen",
        "isPaused",
      ),
      ...same(
        curve,
        "baseVariableBorrowRate",
        "variableRateSlope1",
        "variableRateSlope2",
        "optimalUsageRatio",
      ),
      token: [reserve.underlyingAsset, token],
      ltv: [reserve.baseLTVasCollateral, terms.ltv],
      threshold: [reserve.reserveLiquidationThreshold, terms.liquidationThreshold],
      bonus: [reserve.reserveLiquidationBonus, terms.liquidationBonus],
      flashLoans: [reserve.flashLoanEnabled, terms.isFlashloanable],
      siloed: [reserve.isSiloedBorrowing, terms.isSiloed],
      inIsolation: [reserve.borrowableInIsolation, terms.isBorrowableInIsolation],
    });
  }
  assert.deepEqual(
    eModes.map(({ id }) => `${id}`),
    Object.keys(base.eModes),
  );
  for (const { id, eMode } of eModes) {
    const terms = base.eModes[id];
    compare(`e-mode ${id}`, {
      ...Object.fromEntries(
        ["label", "ltv", "liquidationThreshold", "liquidationBonus"].map((key) => [
          key,
          [eMode[key], terms[key]],
        ]),
      ),
      collateral: [BigInt(`0b${eMode.collateralBitmap}`), terms.collateralBitmap],
      borrowable: [BigInt(`0b${eMode.borrowableBitmap}`), terms.borrowableBitmap],
    });
  }
}
assert.equal(wrong.length, 0, wrong.join("\n"));

const market = {
  currentTimestamp: (await provider.getBlock("latest")).timestamp,
  marketReferenceCurrencyDecimals: baseCurrencyData.marketReferenceCurrencyDecimals,
  marketReferencePriceInUsd: baseCurrencyData.marketReferenceCurrencyPriceInUsd,
};
const formattedReserves = formatReserves({ ...market, reserves: reservesData, eModes });
for (const {
  symbol,
  priceInUSD,
  totalLiquidity,
  supplyCap,
  supplyAPY,
  variableBorrowAPY,
} of formattedReserves) {
  assert(Number(priceInUSD) > 0, `${symbol} has a price`);
  assert(
    Number(totalLiquidity) > 0 && Number(totalLiquidity) < Number(supplyCap),
    `${symbol} has room under its cap`,
  );
  assert(Number(supplyAPY) <= Number(variableBorrowAPY), `${symbol} pays no more than it earns`);
}
assert.equal(Number(formattedReserves[AaveV3Base.ASSETS.WETH.id].priceInUSD), 3000);
assert.equal(baseCurrencyData.networkBaseTokenPriceInUsd, "300000000000");

// The SDK works out the loan's health from the reserves alone; the pool must agree.
const summary = formatUserSummary({ ...market, ...position, formattedReserves });
const pool = new Contract(
  AaveV3Base.POOL,
  ["function getUserAccountData(address) view returns (uint256[6])"],
  provider,
);
const [collateral, debt, , , , health] = await pool.getUserAccountData(query.user);
for (const [got, wanted] of [
  [summary.totalCollateralUSD, collateral / 1e8],
  [summary.totalBorrowsUSD, debt / 1e8],
  [summary.healthFactor, health / 1e18],
]) {
  assert(Math.abs(got / wanted - 1) < 1e-8, `the SDK has ${got}, and the pool ${wanted}`);
}

const terms = process.env.DATA_FILE ? "are Base's" : "were not compared";
console.log(
  `${reservesData.length} reserves, ${eModes.length} e-modes, whose terms ${terms}; health ${Number(summary.healthFactor).toFixed(6)}`,
);
