// Drives neutron with the official TypeScript client, in the current repository:
//   node client.mjs stdio
//   node client.mjs http URL
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";

const require = createRequire(process.env.NEUTRON_TEST_INTEROP_DIR + "/");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

const [kind, url] = process.argv.slice(2);
const neutron = (...args) => execFileSync("neutron", args, { encoding: "utf8", stdio: "pipe" }).trim();

async function open(transport) {
  const client = new Client({ name: "interop", version: "1" });
  await client.connect(transport);
  return client;
}

const overHTTP = (headers) => open(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));

const connect = (name) =>
  kind === "http"
    ? overHTTP({ Authorization: `Bearer ${neutron("mcp", "token", name)}` })
    : open(new StdioClientTransport({ command: "neutron", args: ["mcp"], env: { ...process.env, NEUTRON_PRINCIPAL: name } }));

async function call(client, name, args, ok = true) {
  const result = await client.callTool({ name, arguments: args });
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  assert.equal(!result.isError, ok, result.content[0].text);
  return result.structuredContent;
}

const bot = await connect("bot@example.com");
assert.deepEqual(
  (await bot.listTools()).tools.map((tool) => tool.name),
  ["audit_log_query", "context_recover", "lease_promote", "list", "propose", "reply", "show", "status", "verify", "wait", "withdraw"],
);

const path = `${kind}.txt`;
const change = { message: "Add a file", files: [{ path, content: "héllo\n" }] };
assert.match((await call(bot, "propose", { ...change, approved: true }, false)).error.message, /"approved" claims authority/);
const rejected = await call(bot, "propose", { ...change, message: "Too short" });
neutron("reject", rejected.id, "-m", "Say more");
assert.equal((await call(bot, "status", { id: rejected.id })).feedback[0].message, "Say more");
const unwanted = await call(bot, "propose", { ...change, message: "Unwanted" });
assert.equal((await call(bot, "withdraw", { id: unwanted.id })).state, "withdrawn");

const { id, transaction_id } = await call(bot, "propose", change);
assert.ok(!existsSync(path));
assert.deepEqual((await call(bot, "list", {})).proposals.map((p) => [p.id, p.proposer]), [[id, "bot@example.com"]]);
assert.match((await call(bot, "show", { id })).diff, /^\+héllo$/m);
assert.equal((await call(bot, "audit_log_query", { transaction_id })).events[0].artifact, id);
await assert.rejects(call(bot, "audit_log_query", {}), { code: -32008 });

neutron("approve", id, "--yes", "--apply", "--commit");
assert.equal(readFileSync(path, "utf8"), "héllo\n");
assert.deepEqual((await call(bot, "status", { id })).invalidated_paths, [path]);
assert.equal((await call(bot, "verify", { range: "HEAD~1..HEAD" })).commits[0].verdict, "verified");

const reader = await connect("reader@example.com");
const denial = await call(reader, "propose", change).then(assert.fail, (error) => error);
assert.equal(denial.code, -32008);
assert.equal((await call(reader, "audit_log_query", { transaction_id: denial.data.transaction_id })).events[0].to, "denied");

const admin = await connect("admin@example.com");
if (kind === "http") {
  assert.ok((await call(admin, "audit_log_query", {})).events.some((event) => event.operation === "apply"));
  await assert.rejects(overHTTP({}), { code: 401 });
} else {
  await assert.rejects(call(admin, "audit_log_query", {}), { code: -32008 });
  // This client writes the id last, and must still get its answer.
  await assert.rejects(call(bot, "show", { id: "a".repeat(17 << 20) }), /limit-exceeded/);
  await call(bot, "list", {});
}
await Promise.all([bot, reader, admin].map((client) => client.close()));
console.log("passed");
