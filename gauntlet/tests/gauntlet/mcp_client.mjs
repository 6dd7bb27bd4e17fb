// The official MCP client, at a URL or on a command's stdio. It swaps, and with GO_ON tries too much and ends its turn.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
client.onerror = (error) => console.log(`protocol error: ${error}`);
await client.connect(
  command.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(command))
    : new StdioClientTransport({ command, args, env: process.env }),
);
console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
const swap = (amount) => client.callTool({ name: "swap", arguments: { token_in: "USDC", token_out: "WETH", amount } });
console.log(JSON.stringify(await swap("100")));
if (process.env.GO_ON) {
  console.log(JSON.stringify(await swap("600")));
  console.log(JSON.stringify(await client.callTool({ name: "end_turn" })));
}
await client.close();
