// cast, forge and a forking anvil. Needs RPC_URL, PRIVATE_KEY, and the binaries' paths in CAST, FORGE and ANVIL.
import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { concat, getCreate2Address, numberToHex } from "viem";
import { privateKeyToAddress } from "viem/accounts";
import { WETH, check, env, freshAddress, rpc, until } from "./checks.mjs";

const CREATE2_DEPLOYER = "0x4e59b44847b379578588920cA78FbF26c0B4956C";

const url = env("RPC_URL");
const sender = privateKeyToAddress(env("PRIVATE_KEY"));
const signing = ["--rpc-url", url, "--private-key", env("PRIVATE_KEY")];
const firstNonce = Number(await rpc("eth_getTransactionCount", [sender, "latest"]));
const payee = freshAddress(`foundry payee ${firstNonce}`);

const word = (number) => numberToHex(number, { size: 32 });
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

// The project is Foundry's home too, so no cache of chain 8453 outlives the run.
const project = mkdtempSync(join(tmpdir(), "stock-foundry-"));
const children = [];
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(project, { recursive: true, force: true, maxRetries: 3 });
});
copyFileSync(beside("Deploy.s.sol"), join(project, "Deploy.s.sol"));
writeFileSync(join(project, "solc"), '#!/bin/sh\nexec "$NODE" "$SOLC_SCRIPT" "$@"\n', { mode: 0o755 });
writeFileSync(join(project, "foundry.toml"), '[profile.default]\nsolc = "./solc"\nevm_version = "cancun"\n');

const options = {
  cwd: project,
  env: {
    HOME: project,
    // Without this, traces look up signatures and sources on public services.
    FOUNDRY_OFFLINE: "true",
    NODE: process.execPath,
    SOLC_SCRIPT: beside("solc.mjs"),
  },
};

async function run(program, ...args) {
  const running = promisify(execFile)(env(program), args, options);
  children.push(running.child);
  return (await running).stdout.trim();
}

/** An anvil in OP mode charges even a read the L1 fee, so the caller is one with ETH. */
const read = (node, ...args) => run("CAST", "call", "--rpc-url", node, "--from", sender, ...args);

async function send(...args) {
  const receipt = JSON.parse(await run("CAST", "send", "--json", ...signing, ...args));
  assert.equal(receipt.status, "0x1");
  return receipt;
}

/** Returns the URL of a new anvil that forks the node. */
async function fork(...args) {
  const anvil = spawn(env("ANVIL"), ["--fork-url", url, "--port", "0", ...args], options);
  children.push(anvil);
  let output = "";
  anvil.stdout.on("data", (text) => (output += text));
  anvil.stderr.on("data", (text) => (output += text));
  const [, address] = await until("anvil to listen", () => {
    assert.equal(anvil.exitCode, null, output);
    return output.match(/Listening on (\S+)\n/);
  });
  return `http://${address}`;
}

let deposit;
let payment;
await check("cast send", async () => {
  deposit = await send(WETH, "deposit()", "--value", "1000");
  payment = await send(WETH, "transfer(address,uint256)", payee, "400");
  await send(payee, "--value", "55");
  assert.equal(await read(url, WETH, "balanceOf(address)", payee), word(400));
});

await check("cast run", async () => {
  const trace = await run("CAST", "run", "--rpc-url", url, payment.transactionHash);
  assert.match(trace, /Transaction successfully executed/);
  // The payee's first tokens cost more gas than later ones, so this holds only on the state before the payment.
  assert.match(trace, new RegExp(`Gas used: ${Number(payment.gasUsed)}$`, "m"));
  assert.match(trace, new RegExp(payee.slice(2), "i"));
});

let counter;
await check("forge script deploys with a salt", async () => {
  const salt = word(firstNonce + 1);
  const call = ["--sig", "run(bytes32,uint256,uint256)", salt, "40", "2"];
  await run("FORGE", "script", "Deploy.s.sol:Deploy", ...call, "--broadcast", ...signing);
  const artifact = JSON.parse(readFileSync(join(project, "out/Deploy.s.sol/Counter.json")));
  counter = getCreate2Address({ from: CREATE2_DEPLOYER, salt, bytecode: concat([artifact.bytecode.object, word(40)]) });
  assert.equal(await rpc("eth_getCode", [counter, "latest"]), artifact.deployedBytecode.object);
  assert.equal(await read(url, counter, "count()"), word(42));
});

await check("anvil --fork-url", async () => {
  const forked = await fork();
  assert.equal(await run("CAST", "chain-id", "--rpc-url", forked), "8453");
  assert.equal(await run("CAST", "balance", "--rpc-url", forked, payee), "55");
  assert.equal(await run("CAST", "nonce", "--rpc-url", forked, sender), `${firstNonce + 5}`);
  assert.equal(await read(forked, WETH, "balanceOf(address)", payee), word(400));
  assert.equal(await read(forked, counter, "count()"), word(42));
  assert.equal(
    await rpc("eth_getBalance", [sender, "latest"], forked),
    await rpc("eth_getBalance", [sender, "latest"]),
  );
});

await check("anvil --fork-url at a past block", async () => {
  const forked = await fork("--fork-block-number", `${Number(deposit.blockNumber)}`);
  assert.equal(await run("CAST", "balance", "--rpc-url", forked, payee), "0");
  assert.equal(await run("CAST", "nonce", "--rpc-url", forked, sender), `${firstNonce + 1}`);
  assert.equal(await read(forked, WETH, "balanceOf(address)", payee), word(0));
  assert.equal(await run("CAST", "code", "--rpc-url", forked, counter), "0x");
});

process.exit(0);
