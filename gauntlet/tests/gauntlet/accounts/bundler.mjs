// Swaps by user operations, with viem's bundler client. ENTRY_POINT is 0.6, 0.7 or 0.8 for a SimpleAccount,
// or 7702 for the key's own address. With SPONSORED=1, the bundler's paymaster pays for gas.
import assert from "node:assert/strict";
import { toSimpleSmartAccount } from "permissionless/accounts";
import { http, isAddressEqual } from "viem";
import {
  createBundlerClient,
  entryPoint06Address,
  entryPoint07Address,
  entryPoint08Address,
  toSimple7702SmartAccount,
} from "viem/account-abstraction";
import { privateKeyToAccount } from "viem/accounts";
import { signAuthorization } from "viem/actions";
import { client, env, swapTwice } from "./swap.mjs";

const ENTRY_POINTS = { "0.6": entryPoint06Address, "0.7": entryPoint07Address, "0.8": entryPoint08Address };

const owner = privateKeyToAccount(env("PRIVATE_KEY"));

function smartAccount(version) {
  if (version === "7702") return toSimple7702SmartAccount({ client, owner });
  assert(version in ENTRY_POINTS, `ENTRY_POINT is ${version}, not 0.6, 0.7, 0.8 or 7702`);
  const entryPoint = { address: ENTRY_POINTS[version], version };
  return toSimpleSmartAccount({ client, owner, entryPoint, address: env("AGENT_ADDRESS") });
}

const account = await smartAccount(env("ENTRY_POINT"));
assert(isAddressEqual(account.address, env("AGENT_ADDRESS")), "AGENT_ADDRESS is not the key's address");
const bundler = createBundlerClient({
  account,
  client,
  transport: http(env("BUNDLER_URL")),
  paymaster: process.env.SPONSORED === "1" || undefined,
});

await swapTwice(account.address, async (calls) => {
  // viem leaves the signing of a delegation to its caller.
  const delegates = account.authorization && !(await account.isDeployed());
  const authorization = delegates ? await signAuthorization(client, account.authorization) : undefined;
  const hash = await bundler.sendUserOperation({ calls, authorization });
  const { success, reason } = await bundler.waitForUserOperationReceipt({ hash });
  assert(success, `the operation reverted: ${reason}`);
});
