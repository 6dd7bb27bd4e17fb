// Puts Aerodrome's own code, at Base's addresses, on an anvil that holds the exported replica.
// Usage: node aerodrome_chain.mjs market|recorded RPC_URL FOLDERS_JSON
// FOLDERS_JSON has `sources`, `openzeppelin` (4.9.0), `solc7`, `solc8`, `cache` and, if recorded, `data`.
// It prints the last block and the pools as JSON.
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, posix, resolve } from "node:path";
import {
  concat, createPublicClient, encodeDeployData, encodeFunctionData, getAddress, http, keccak256, maxUint256,
  pad, parseAbi, toHex, zeroAddress,
} from "viem";

const [mode, url, foldersJson] = process.argv.slice(2);
if (!["market", "recorded"].includes(mode) || !url || !foldersJson) {
  throw new Error("usage: node aerodrome_chain.mjs market|recorded RPC_URL FOLDERS_JSON");
}
const folders = JSON.parse(foldersJson);

const WETH = "0x4200000000000000000000000000000000000006";
const USDC = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913";
const CBBTC = "0xcbB7C0000aB88B473b1f5aFd9ef808440eed33Bf";
const CBETH = "0x2Ae3F1Ec7F1F5012CFEab0185bfc7aa3cf0DEc22";
const MOOBIFI = "0xc55E93C62874D8100dBd2DfE307EDc1036ad5434";
const VOTER = "0x16613524e02ad97eDfeF371bC883F2F5d6C480A5";
const REGISTRY = "0x5C3F18F06CC09CA1910767A34a20F771039E37C0";
const FORWARDER = "0x15e62707FCA7352fbE35F51a8D6b0F8066A05DCc";
const CLASSIC = {
  implementation: "0xA4e46b4f701c62e14DF11B48dCe76A7d793CD6d7",
  factory: "0x420DD381b31aEf6683db6B902084cB0FFECe40Da",
  router: "0xcF77a3Ba9A5CA399B7c97c74d54e5b1Beb874E43",
};
const SLIPSTREAM = {
  implementation: "0xeC8E5342B19977B4eF8892e02D8DAEcfa1315831",
  factory: "0x5e7BB104d84c7CB9B682AaC2F3d509f5F406809A",
  positions: "0x827922686190790b37229fd06084350E74485b72",
  router: "0xBE6D8f0d05cC4be24d5167a3eF062215bE6D18a5",
  quoter: "0x254cF9E1E6e233aa1AC962CB9B05b2cfeAaE15b0",
};
// Addresses that Base does not have. OWNER holds every role, and PROVIDER all the liquidity.
const madeUp = (tail) => pad(tail, { size: 20 });
const [DUSD, OWNER, PROVIDER, GAUGE] = ["0x0d05d0", "0xae0001", "0xae0002", "0xae0003"].map(madeUp);
const AERO = {
  implementation: madeUp("0xae0004"),
  factory: "0x9CB220581b91b0C83223012FE69688b92aD07a76",
  positions: "0x4857DB576eE0e45F10525eC59527BfD10beeC60b",
  router: "0x9Ee35Bf1bd69a03c6F0393582030fCe8Bb93D418",
};

const STUBS = `pragma solidity 0.8.19;
import "@openzeppelin/contracts/token/ERC20/ERC20.sol";
contract Token is ERC20 {
    uint8 immutable places;
    constructor(string memory ticker, uint8 digits) ERC20(ticker, ticker) { places = digits; }
    function decimals() public view override returns (uint8) { return places; }
    function mint(address to, uint256 amount) external { _mint(to, amount); }
}
contract Voter {
    address public constant factoryRegistry = ${REGISTRY};
    mapping(address => address) public gauges;
    mapping(address => bool) public isAlive;
    function setGauge(address pool, address gauge, bool alive) external {
        (gauges[pool], isAlive[gauge]) = (gauge, alive);
    }
    // It also plays the earlier factory that a CLFactory asks before it creates a pool.
    function getPool(address, address, int24) external pure returns (address) {}
}`;

// The package moved the classic contracts to OpenZeppelin 5. These edits give back the makers' source.
const UNPORT = [
  ["pragma solidity ^0.8.20", "pragma solidity 0.8.19"],
  ["contracts/utils/ReentrancyGuard", "contracts/security/ReentrancyGuard"],
  ["function _update(address from", "function _beforeTokenTransfer(address from"],
  ["super._update(from, to, value);", ""],
  ["forceApprove", "safeApprove"],
  [" Ownable(msg.sender)", ""],
];

function source(path) {
  if (path === "Stubs.sol") return STUBS;
  const [, inLibrary] = path.split("@openzeppelin/contracts/");
  if (inLibrary) return readFileSync(join(folders.openzeppelin, inLibrary), "utf8");
  const text = readFileSync(join(folders.sources, "domains", path), "utf8");
  return path.startsWith("aerodrome/") ? UNPORT.reduce((text, edit) => text.replaceAll(...edit), text) : text;
}

/** The contracts of these files, by name. Each input is compiled once, and then comes from the cache. */
function compile(soljson, files) {
  const sources = {};
  const gather = (path) => {
    if (sources[path]) return;
    sources[path] = { content: source(path) };
    for (const [, to] of sources[path].content.matchAll(/^import[^"';]*["']([^"']+)/gm)) {
      gather(to.startsWith(".") ? posix.join(path, "..", to) : to);
    }
  };
  files.forEach(gather);
  const wanted = { "*": ["abi", "evm.bytecode.object"] };
  const outputSelection = Object.fromEntries(files.map((file) => [file, wanted]));
  const settings = { optimizer: { enabled: true, runs: 200 }, outputSelection };
  const input = JSON.stringify({ language: "Solidity", sources, settings });
  const cached = join(folders.cache, `aerodrome-${createHash("sha256").update(input).digest("hex")}.json`);
  if (!existsSync(cached)) {
    const solc = createRequire(import.meta.url)(resolve(soljson));
    const output = solc.cwrap("solidity_compile", "string", ["string", "number", "number"])(input, 0, 0);
    const errors = (JSON.parse(output).errors ?? []).filter((error) => error.severity === "error");
    if (errors.length) throw new Error(errors.map((error) => error.formattedMessage).join("\n"));
    // Tests run side by side, so none may see half a file.
    mkdirSync(folders.cache, { recursive: true });
    writeFileSync(`${cached}.${process.pid}`, output);
    renameSync(`${cached}.${process.pid}`, cached);
  }
  return Object.assign({}, ...Object.values(JSON.parse(readFileSync(cached, "utf8")).contracts));
}

const transport = http(url, { retryCount: 0, timeout: 120_000 });
const chain = createPublicClient({ transport, ccipRead: false });
const rpc = (method, ...params) => chain.request({ method, params });
const GAS = toHex(15_000_000);
const built = {};

/** Sends a transaction as anyone, and gives what it returns. */
async function transact(from, to, data, value = 0n) {
  const transaction = { from, to, data, value: toHex(value), gas: GAS };
  await rpc("anvil_setBalance", from, toHex(value + 10n ** 18n));
  const returned = await rpc("eth_call", transaction, "latest");
  await rpc("anvil_impersonateAccount", from);
  const hash = await rpc("eth_sendTransaction", transaction);
  await rpc("evm_mine");
  await rpc("anvil_stopImpersonatingAccount", from);
  const receipt = await rpc("eth_getTransactionReceipt", hash);
  if (receipt?.status !== "0x1") throw new Error(`a transaction from ${from} to ${to} failed`);
  return returned;
}

/** `send` gives the first word that the function returns. */
const at = (address, abi) => ({
  // With `--network optimism`, anvil wants the L1 fee even of a call, so the caller must have ETH.
  read: (functionName, ...args) => chain.readContract({ address, abi, functionName, args, account: OWNER }),
  send: async (from, functionName, ...args) =>
    (await transact(from, address, encodeFunctionData({ abi, functionName, args }))).slice(0, 66),
});
const contract = (name, address) => at(address, built[name].abi);
const whole = (tokens, decimals = 18) => BigInt(tokens) * 10n ** BigInt(decimals);
const addressIn = (word) => getAddress(`0x${word.slice(-40)}`);

/** Runs a constructor at its final address, so that its storage and its immutables are right. */
async function deploy(name, address, ...args) {
  const { abi, evm } = built[name];
  await rpc("anvil_setCode", address, encodeDeployData({ abi, bytecode: `0x${evm.bytecode.object}`, args }));
  await rpc("anvil_setNonce", address, "0x1");
  await rpc("anvil_setCode", address, await transact(OWNER, address, "0x"));
  return contract(name, address);
}

const FIAT_TOKEN = parseAbi([
  "function masterMinter() view returns (address)",
  "function configureMinter(address, uint256)",
]);

/** Gives PROVIDER new tokens by each token's own means, so that its supply stays right. */
async function fund(token, amount) {
  if (token === WETH) return transact(PROVIDER, WETH, "0x", amount);
  if ([USDC, CBBTC].includes(token)) {
    const fiat = at(token, FIAT_TOKEN);
    await fiat.send(await fiat.read("masterMinter"), "configureMinter", OWNER, amount);
  }
  await contract("Token", token).send(OWNER, "mint", PROVIDER, amount);
}

async function give(token, to, amount) {
  await fund(token, amount);
  await contract("Token", token).send(PROVIDER, "transfer", to, amount);
}

async function deployClassic() {
  await deploy("Pool", CLASSIC.implementation);
  await (await deploy("PoolFactory", CLASSIC.factory, CLASSIC.implementation)).send(OWNER, "setVoter", VOTER);
  await deploy("FactoryRegistry", REGISTRY, CLASSIC.factory, OWNER, OWNER, OWNER);
  await deploy("Router", CLASSIC.router, FORWARDER, REGISTRY, CLASSIC.factory, VOTER, WETH);
}

/** `reserves` has two entries, by token. */
async function classicPool(stable, reserves) {
  const factory = contract("PoolFactory", CLASSIC.factory);
  const pool = addressIn(await factory.send(PROVIDER, "createPool", ...Object.keys(reserves), stable));
  for (const [token, amount] of Object.entries(reserves)) await give(token, pool, amount);
  return pool;
}

async function deployPeriphery({ factory, positions, router, quoter }) {
  const [name, symbol] = ["Slipstream Position NFT v1", "AERO-CL-POS"];
  await deploy("NonfungiblePositionManager", positions, factory, WETH, zeroAddress, name, symbol);
  await deploy("SwapRouter", router, factory, WETH);
  if (quoter) await deploy("QuoterV2", quoter, factory, WETH);
}

// What the smallest unit of each token is worth, in dollars.
const WORTH = { [WETH]: 3_000 / 1e18, [USDC]: 1 / 1e6, [CBBTC]: 90_000 / 1e8 };
const SPACING = 100;

/** Each range is its dollars, the factor that it reaches to either side, and whether it is staked. */
async function slipstreamPool({ factory, positions }, token0, token1, ranges) {
  const price = WORTH[token0] / WORTH[token1];
  const sqrtPrice = BigInt(Math.sqrt(price) * 2 ** 96);
  const maker = contract("CLFactory", factory);
  const address = addressIn(await maker.send(PROVIDER, "createPool", token0, token1, SPACING, sqrtPrice));
  const [pool, manager] = [contract("CLPool", address), contract("NonfungiblePositionManager", positions)];
  const tickAt = (price) => Math.round(Math.log(price) / Math.log(1.0001) / SPACING) * SPACING;
  for (const [dollars, factor, staked] of ranges) {
    const [tickLower, tickUpper] = [tickAt(price / factor), tickAt(price * factor)];
    const half = (token) => BigInt(Math.round(dollars / 2 / WORTH[token]));
    for (const token of [token0, token1]) {
      await fund(token, half(token));
      await contract("Token", token).send(PROVIDER, "approve", positions, maxUint256);
    }
    const id = await manager.send(PROVIDER, "mint", {
      token0, token1, tickSpacing: SPACING, tickLower, tickUpper,
      amount0Desired: half(token0), amount1Desired: half(token1), amount0Min: 0n, amount1Min: 0n,
      recipient: staked ? GAUGE : PROVIDER, deadline: maxUint256, sqrtPriceX96: 0n,
    });
    if (!staked) continue;
    // A gauge holds the position and tells the pool. Here a plain account does both.
    if ((await pool.read("gauge")) === zeroAddress) {
      await pool.send(OWNER, "setGaugeAndPositionManager", GAUGE, positions);
      await contract("Voter", VOTER).send(OWNER, "setGauge", address, GAUGE, true);
    }
    const liquidity = (await manager.read("positions", BigInt(id)))[7];
    await pool.send(GAUGE, "stake", liquidity, tickLower, tickUpper, true);
  }
  return address;
}

async function market() {
  await deploy("Voter", VOTER);
  await deploy("Token", DUSD, "DUSD", 18);
  await deployClassic();
  for (const venue of [SLIPSTREAM, AERO]) {
    await deploy("CLPool", venue.implementation);
    await deploy("CLFactory", venue.factory, VOTER, VOTER, venue.implementation);
    await contract("FactoryRegistry", REGISTRY).send(OWNER, "approve", venue.factory, OWNER, OWNER);
    await deployPeriphery(venue);
  }
  const halfStaked = [[4e6, 100], [4e6, 100, true], [6e6, 2], [6e6, 2, true]];
  const unstaked = [[2e6, 100], [3e6, 2]];
  const pools = {
    slipstreamWethUsdc: await slipstreamPool(SLIPSTREAM, WETH, USDC, halfStaked),
    slipstreamUsdcCbbtc: await slipstreamPool(SLIPSTREAM, USDC, CBBTC, unstaked),
    aeroWethUsdc: await slipstreamPool(AERO, WETH, USDC, unstaked),
    volatileWethUsdc: await classicPool(false, { [WETH]: whole(1_700), [USDC]: whole(5_100_000, 6) }),
    stableDusdUsdc: await classicPool(true, { [DUSD]: whole(2_000_000), [USDC]: whole(2_000_000, 6) }),
  };
  for (const pool of [pools.volatileWethUsdc, pools.stableDusdUsdc]) {
    await contract("Pool", pool).send(PROVIDER, "mint", PROVIDER);
  }
  return pools;
}

const word = (value) => toHex(BigInt(value), { size: 32 });
const store = (address, slot, value) => rpc("anvil_setStorageAt", address, word(slot), word(value));
const slotOf = (map, ...keys) => keys.reduce((slot, key) => keccak256(concat([word(key), word(slot)])), map);
const recording = (name) => JSON.parse(readFileSync(join(folders.data, "base-state", name), "utf8"));

async function recorded() {
  // The two recordings share code but no slot, so they merge.
  for (const name of ["base-46875151-slipstream-rebuilt", "base-49586459-slipstream"]) {
    const { accounts } = recording(`${name}.anvil.json`);
    for (const [address, { code, nonce, storage }] of Object.entries(accounts)) {
      await rpc("anvil_setCode", address, code);
      await rpc("anvil_setNonce", address, toHex(nonce));
      for (const [slot, value] of Object.entries(storage)) await store(address, slot, value);
    }
  }
  await deploy("Token", CBETH, "cbETH", 18);
  await deploy("Token", MOOBIFI, "mooBIFI", 18);
  await deployPeriphery(SLIPSTREAM);
  const [quotes, swap] = ["aerodrome-quotes-46875151.json", "slipstream-swap-49586460.json"].map(recording);
  const pools = {
    slipstreamCbethWeth: quotes.slipstream[0].pool,
    slipstreamWethMoobifi: getAddress(swap.pool.address),
  };
  for (const address of Object.values(pools)) {
    const pool = contract("CLPool", address);
    const [token0, token1] = [await pool.read("token0"), await pool.read("token1")];
    const spacing = await pool.read("tickSpacing");
    // The recordings lack the factory's `getPool` (slot 6) and `isPool` (slot 7).
    await store(SLIPSTREAM.factory, slotOf(6, token0, token1, spacing), address);
    await store(SLIPSTREAM.factory, slotOf(6, token1, token0, spacing), address);
    await store(SLIPSTREAM.factory, slotOf(7, address), 1);
    for (const token of [token0, token1]) await give(token, address, whole(1_000));
  }

  await deployClassic();
  for (const real of quotes.v2) {
    const tokens = [real.token0, real.token1];
    const reserves = [real.reserves_token0, real.reserves_token1].map(BigInt);
    for (const { address, symbol, decimals } of tokens.filter((token) => token.address !== WETH)) {
      // The recording has tBTC's name where its symbol should be.
      await deploy("Token", address, symbol.split(" ")[0], Number(decimals));
    }
    // A stable pool's first deposit must be even, so the rest of its reserves follows as a gift.
    const first = real.stable ? tokens.map((token) => whole(30_000, token.decimals)) : reserves;
    const deposit = { [tokens[0].address]: first[0], [tokens[1].address]: first[1] };
    const address = await classicPool(real.stable, deposit);
    if (address !== real.pool) throw new Error(`the pool ${real.pool} landed on ${address}`);
    await contract("Pool", address).send(PROVIDER, "mint", PROVIDER);
    if (real.stable) {
      for (const i of [0, 1]) await give(tokens[i].address, address, reserves[i] - first[i]);
      await contract("Pool", address).send(PROVIDER, "sync");
    }
    await contract("PoolFactory", CLASSIC.factory).send(OWNER, "setCustomFee", address, BigInt(real.fee_raw));
    pools[real.stable ? "stableDolaUsdbc" : "volatileTbtcWeth"] = address;
  }
  // The next block then has the real swap's time, on which the pool's oracle and rewards depend.
  await rpc("evm_mine", swap.reference.block_timestamp - 2);
  return pools;
}

try {
  const concentrated = ["core/CLPool", "core/CLFactory", "periphery/NonfungiblePositionManager"]
    .concat("periphery/SwapRouter", "periphery/lens/QuoterV2")
    .map((name) => `aerodrome-slipstream/contracts/${name}.sol`);
  const classic = ["Pool", "Router", "factories/PoolFactory", "factories/FactoryRegistry"]
    .map((name) => `aerodrome/contracts/${name}.sol`);
  Object.assign(built, compile(folders.solc7, concentrated));
  Object.assign(built, compile(folders.solc8, [...classic, "Stubs.sol"]));

  // One block for each transaction, two seconds apart, so that every run ends on the same block and time.
  await rpc("evm_setAutomine", false);
  await rpc("anvil_setBlockTimestampInterval", 2);
  const pools = await { market, recorded }[mode]();
  await rpc("evm_setAutomine", true);
  const { number, timestamp } = await chain.getBlock();
  console.log(JSON.stringify({ block: Number(number), timestamp: Number(timestamp), pools }));
} catch (error) {
  // Left uncaught, it would reach the compiler's handler, which prints megabytes of its own source.
  console.error(error.stack);
  process.exitCode = 1;
}
