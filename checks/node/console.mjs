// Uses the console in Chromium, as its owner would. Usage: console.mjs INTERLOCK [FOLDER_FOR_SCREENSHOTS]
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { chromium } from "playwright-core";
import { startDemo } from "./demo.mjs";

const [interlock, shots] = process.argv.slice(2);
const { url, token, passphrase, stop } = await startDemo(interlock);
const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"]).toString().trim() });
const page = await browser.newPage({ viewport: { width: 1000, height: 660 } });
const surprises = [];
page.on("dialog", (dialog) => surprises.push(dialog.message()));
page.on("request", (request) => request.url().startsWith(url) || surprises.push(request.url()));
const sees = (text) => page.getByText(text).first().waitFor({ timeout: 10_000 });

const hostile = `"><img src=x onerror=alert(1)><script>alert(2)</script>`;
const _meta = { "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} };
const called = await fetch(`${url}/mcp`, {
  method: "POST",
  headers: {
    authorization: `Bearer ${token}`, accept: "application/json, text/event-stream", "content-type": "application/json",
    "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": "set_led_brightness",
  },
  body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "set_led_brightness", arguments: { intensity: 0, charger: hostile }, _meta } }),
});
assert.equal((await called.json()).result.structuredContent.status, "invalid");

// Signing in needs only the keyboard.
await page.goto(url);
await page.keyboard.press("Tab");
await page.keyboard.type(passphrase);
await page.keyboard.press("Enter");
await sees("3.60 kW");

for (const [device, width, height, colorScheme] of [["phone", 360, 740, "dark"], ["desk", 1000, 660, "light"]]) {
  await page.setViewportSize({ width, height });
  await page.emulateMedia({ colorScheme });
  for (const path of ["", "waiting", "log", "change?id=1", "energy", "policy"]) {
    assert.equal((await page.goto(`${url}/${path}`)).status(), 200);
    if (shots) await page.screenshot({ path: `${shots}/${device}-${path.split("?")[0] || "now"}.png` });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `/${path} is wider than a ${device}`);
  }
}

await page.goto(`${url}/log?target=${encodeURIComponent(hostile)}`);
assert.equal(await page.getByLabel("Target").inputValue(), hostile);
await page.goto(`${url}/log`);
await page.getByRole("link", { name: "<img src=x" }).click();
await sees("<script>alert(2)");
assert.equal(await page.locator("img, script").count(), 0);

// Being signed in approves nothing.
await page.goto(`${url}/waiting`);
await page.getByLabel("Passphrase").fill("a guess by the agent");
await page.keyboard.press("Enter");
await sees("That is not the passphrase");
await page.waitForTimeout(1200);
await page.goto(`${url}/waiting`);
await page.getByLabel("Passphrase").fill(passphrase);
await page.keyboard.press("Enter");
await page.locator(".badge", { hasText: "applied" }).first().waitFor();

await page.getByRole("button", { name: "Freeze writes" }).click();
await sees("All writes are frozen");
await page.getByLabel("Passphrase").fill(passphrase);
await page.getByRole("button", { name: "Unfreeze" }).click();
await sees("Freeze writes");
assert.deepEqual(surprises, []);

// Another site on this machine can neither frame the console nor post to it.
const other = createServer((_, response) => {
  response.setHeader("content-type", "text/html");
  response.end(`<iframe src="${url}/"></iframe><form method="post" action="${url}/freeze"><button>go</button></form>`);
}).listen(0, "127.0.0.1");
await once(other, "listening");
await page.goto(`http://127.0.0.1:${other.address().port}/`);
assert.equal(await page.frameLocator("iframe").getByText("Freeze writes").count(), 0);
await page.getByRole("button").click();
await sees("another Origin");

other.close();
await browser.close();
stop();
console.log("console: ok");
