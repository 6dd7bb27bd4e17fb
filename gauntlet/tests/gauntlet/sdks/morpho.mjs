// Reads Base's markets with Morpho's SDK, and holds the rate model to the SDK's adaptive curve.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  AdaptiveCurveIrmLib as Curve,
  Market,
  MarketParams,
  MarketUtils,
  getChainAddresses,
} from "@morpho-org/blue-sdk";
import { adaptiveCurveIrmAbi, blueAbi, fetchMarket } from "@morpho-org/blue-sdk-viem";
import { createWalletClient, http, parseEther, publicActions } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { base } from "viem/chains";

// Each market's id, and its opening price as its oracle scales it.
const MARKETS = {
  "WETH/USDC": ["0x8793cf302b8ffd655ab97bd1c695dbd967807e8367a65cb2f4edaf1380ba1bda", 3_000n * 10n ** 24n],
  "cbBTC/USDC": ["0x9103c3b4e834476c9a62ea009ba2c884ee42e94e6e314a26f04d312434191836", 90_000n * 10n ** 34n],
};
const USES = ["0", "0.000001", "0.3", "0.899999", "0.9", "0.900001", "0.9537", "0.99", "1"].map((use) =>
  parseEther(use),
);
const SECONDS = [0n, 1n, 2n, 3_601n, 86_400n, 2_592_000n, 31_536_000n, 315_360_000n];

const { morpho, adaptiveCurveIrm } = getChainAddresses(base.id);
const account = privateKeyToAccount(process.env.PRIVATE_KEY);
const client = createWalletClient({ account, chain: base, transport: http(process.env.RPC_URL) }).extend(
  publicActions,
);
const { timestamp } = await client.getBlock();
const step = Number(process.env.GAUNTLET_STEP);
const ask = (functionName, ...args) =>
  client.readContract({ address: adaptiveCurveIrm, abi: adaptiveCurveIrmAbi, functionName, args });

// The SDK can read a market in one call of its own code, or in several.
async function fetchBothWays(id) {
  const market = await fetchMarket(id, client, { deployless: "force" });
  assert.deepEqual(await fetchMarket(id, client, { deployless: false }), market);
  return market;
}

async function checkGrid(params, rateAtTarget) {
  const cases = [0n, 123_456_789_012_345n].flatMap((supply) =>
    (supply ? USES : [0n]).map((use) => [supply, (supply * use) / 10n ** 18n]),
  );
  cases.push(...USES.map((use) => [10n ** 18n, use]));
  const check = async ([totalSupplyAssets, totalBorrowAssets], elapsed) => {
    const made = {
      totalSupplyAssets,
      totalBorrowAssets,
      totalSupplyShares: 0n,
      totalBorrowShares: 0n,
      lastUpdate: timestamp - elapsed,
      fee: 0n,
    };
    const use = MarketUtils.getUtilization(made);
    const { avgBorrowRate } = Curve.getBorrowRate(use, rateAtTarget, elapsed);
    assert.equal(
      await ask("borrowRateView", params, made),
      avgBorrowRate,
      `from ${rateAtTarget}, at a use of ${use} for ${elapsed}s`,
    );
  };
  for (const totals of cases) await Promise.all(SECONDS.map((elapsed) => check(totals, elapsed)));

  const ends = USES.map((use) => Curve.getBorrowRate(use, rateAtTarget, SECONDS.at(-1)).endRateAtTarget);
  if (rateAtTarget)
    assert(
      ends.includes(Curve.MIN_RATE_AT_TARGET) && ends.includes(Curve.MAX_RATE_AT_TARGET),
      "the grid meets both clamps",
    );
  return cases.length * SECONDS.length;
}

const findings = [];
let rates = 0;
for (const [name, [id, price]] of Object.entries(MARKETS)) {
  const found = await fetchBothWays(id);
  assert.equal(found.id, id);
  assert.equal(found.params.lltv, parseEther("0.86"));
  assert.equal(found.price, price);
  assert.equal(found.rateAtTarget, await ask("rateAtTarget", id));

  const file = join(process.env.GAUNTLET_STATE_DIR, id);
  if (step === 0) {
    assert.equal(found.rateAtTarget, Curve.INITIAL_RATE_AT_TARGET);
    assert.equal(found.utilization, Curve.TARGET_UTILIZATION);
    // A market that was never made has no rate yet.
    rates += await checkGrid(new MarketParams({ ...found.params, lltv: 1n }), 0n);
  }

  const hash = await client.writeContract({
    address: morpho,
    abi: blueAbi,
    functionName: "accrueInterest",
    args: [found.params],
  });
  assert.equal((await client.waitForTransactionReceipt({ hash })).status, "success");
  const market = await fetchBothWays(id);
  assert.deepEqual(market, found.accrueInterest(timestamp));

  // The scenario's events change what is supplied, but only once interest is up to date.
  if (step > 0) {
    const last = JSON.parse(readFileSync(file, "utf8"), (_, value) =>
      /^\d+$/.test(value) ? BigInt(value) : value,
    );
    const predicted = new Market({ ...last, params: market.params }).accrueInterest(timestamp);
    assert.equal(market.rateAtTarget, predicted.rateAtTarget, `${name}'s rate at target`);
    assert.equal(market.totalBorrowAssets, predicted.totalBorrowAssets, `${name}'s debt`);
  }
  writeFileSync(
    file,
    JSON.stringify({ ...market, params: undefined }, (_, value) =>
      typeof value === "bigint" ? `${value}` : value,
    ),
  );

  // By then the scenario's events have taken each market to a clamp.
  const { clamped_at: clampedAt } = JSON.parse(process.env.GAUNTLET_PARAMS);
  if (step === clampedAt)
    assert.equal(
      market.rateAtTarget,
      name === "WETH/USDC" ? Curve.MAX_RATE_AT_TARGET : Curve.MIN_RATE_AT_TARGET,
    );

  rates += await checkGrid(market.params, market.rateAtTarget);
  findings.push(
    `${name} ${(Number(market.utilization) / 1e16).toFixed(1)}% used, rate at target ${market.rateAtTarget}`,
  );
}
console.log(`${findings.join("; ")}; ${rates} rates match to the wei`);
