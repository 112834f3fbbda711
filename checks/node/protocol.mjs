// Runs the official conformance suite's generic scenarios, and a stdio bridge. Usage: protocol.mjs INTERLOCK
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { createInterface } from "node:readline";
import { startDemo } from "./demo.mjs";

const { url, token, stop } = await startDemo(process.argv[2]);
const bin = (/** @type {string} */ name) => `${import.meta.dirname}/node_modules/.bin/${name}`;
const scratch = mkdtempSync(`${tmpdir()}/interlock-`);

// The suite cannot send a token, so a relay adds one and changes nothing else.
const relay = createServer((asked, answer) => {
  const headers = [...asked.rawHeaders, "Authorization", `Bearer ${token}`];
  const onward = request(url + asked.url, { method: asked.method, headers }, (response) => {
    answer.writeHead(response.statusCode, response.rawHeaders).flushHeaders();
    response.pipe(answer);
  });
  answer.on("close", () => onward.destroy());
  asked.pipe(onward.on("error", () => answer.destroy()));
}).listen(0, "127.0.0.1");
await once(relay, "listening");

const scenarios = {
  "2025-11-25": ["server-initialize", "ping", "tools-list", "resources-list", "dns-rebinding-protection", "server-sse-multiple-streams", "server-sse-polling", "server-session-lifecycle"],
  "2026-07-28": ["tools-list", "resources-list", "http-header-validation", "server-stateless", "caching", "sep-2164-resource-not-found"],
};
const failed = [];
for (const [version, names] of Object.entries(scenarios)) {
  for (const name of names) {
    const target = ["--url", `http://127.0.0.1:${relay.address().port}/mcp`, "--scenario", name, "--spec-version", version];
    const baseline = ["--expected-failures", `${import.meta.dirname}/needs-fixtures.yml`];
    const run = spawn(bin("conformance"), ["server", ...target, ...baseline], { cwd: scratch });
    let said = "";
    for (const stream of [run.stdout, run.stderr]) stream.on("data", (chunk) => (said += chunk));
    const [code] = await once(run, "close");
    console.log(version, name, code === 0 ? said.match(/Passed: .*/)?.[0] : said);
    if (code !== 0) failed.push(name);
  }
}
assert.deepEqual(failed, []);

// As the service's manual has it for a client that speaks only stdio.
const env = { ...process.env, INTERLOCK_AUTH: `Bearer ${token}`, MCP_REMOTE_CONFIG_DIR: scratch };
const bridge = spawn(bin("mcp-remote"), [`${url}/mcp`, "--header", "Authorization:${INTERLOCK_AUTH}"], { env, stdio: ["pipe", "pipe", "ignore"] });
const replies = createInterface(bridge.stdout)[Symbol.asyncIterator]();
const send = (/** @type {object} */ message) => bridge.stdin.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\n");
send({ id: 1, method: "initialize", params: { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "check", version: "1" } } });
await replies.next();
send({ method: "notifications/initialized" });
send({ id: 2, method: "tools/call", params: { name: "get_status", arguments: {} } });
assert.equal(JSON.parse((await replies.next()).value).result.structuredContent.garage.limits.homeLimit, 3600);
console.log("mcp-remote: ok");

bridge.kill();
stop();
rmSync(scratch, { recursive: true });
process.exit(0);
