// Starts "cordon mcp" with the official SDK, makes the calls that standard input lists, and prints
// the tools and the results as JSON. Usage: node mcp_client.mjs CORDON [NEGOTIATION]
// NEGOTIATION is a mode of version negotiation, in JSON. It selects the SDK's second generation.
import { readFileSync } from "node:fs";

const [command, negotiation] = process.argv.slice(2);
const modules = negotiation ? ["client", "client/stdio"] : ["sdk/client/index.js", "sdk/client/stdio.js"];
const [{ Client }, { StdioClientTransport }] = await Promise.all(
  modules.map((name) => import(`@modelcontextprotocol/${name}`)),
);

const options = negotiation && { versionNegotiation: { mode: JSON.parse(negotiation) } };
const client = new Client({ name: "cordon-tests", version: "1" }, options);
await client.connect(new StdioClientTransport({ command, args: ["mcp"] }));
if (!negotiation) await client.ping();
const { tools } = await client.listTools();
const results = [];
for (const [name, args] of JSON.parse(readFileSync(0, "utf8"))) {
  results.push(await client.callTool({ name, arguments: args }));
}
const revision = client.getNegotiatedProtocolVersion?.();
console.log(JSON.stringify({ server: client.getServerVersion(), revision, tools, results }));
await client.close();
