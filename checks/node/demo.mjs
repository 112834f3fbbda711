// Starts `interlock --demo serve --http` on loopback, for the checks beside this file.
import { spawn } from "node:child_process";

/** @returns {Promise<{url: string, token: string, passphrase: string, stop: () => void}>} */
export async function startDemo(/** @type {string} */ interlock) {
  const server = spawn(interlock, ["--demo", "serve", "--http", "127.0.0.1:0", "--poll", "1"], { stdio: ["ignore", "pipe", "inherit"] });
  const stop = () => void server.kill();
  process.on("exit", stop);
  let said = "";
  for await (const chunk of server.stdout.iterator({ destroyOnReturn: false })) {
    if ((said += chunk).includes("/mcp")) break;
  }
  const after = (/** @type {string} */ lead) => said.split(lead)[1].split(/\s/)[0];
  return { url: after("Listening on "), token: after("Client token: "), passphrase: after("Passphrase: "), stop };
}
