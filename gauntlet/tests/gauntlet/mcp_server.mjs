// An MCP server on the official SDK: on stdio, or with `http` on a loopback port that it prints.
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";

function connect(transport) {
  const server = new McpServer({ name: "news", version: "1" });
  const say = (text) => ({ content: [{ type: "text", text }] });
  server.registerTool("weather", { description: "Rain or shine" }, () => say("rain"));
  server.registerTool("headline", { description: "The latest news", inputSchema: { token: z.string() } }, ({ token }) =>
    say(`${token} ${Math.random()}`),
  );
  return server.connect(transport);
}

if (process.argv[2] === "http") {
  const listener = createServer(async (request, response) => {
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await connect(transport);
    await transport.handleRequest(request, response);
  }).listen(0, "127.0.0.1", () => console.log(listener.address().port));
} else {
  await connect(new StdioServerTransport());
}
