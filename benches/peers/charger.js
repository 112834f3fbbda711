// The least that a server on the TypeScript SDK must do to answer two of Interlock's reads.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";

const DEVICE_LIFE_MS = 30_000;
let remembered = { at: -Infinity };

async function get(path) {
  const response = await fetch(`http://${process.env.CHARGER}${path}`);
  if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
  return response.json();
}

// Interlock remembers this reply too, so both make the same requests.
async function device() {
  if (Date.now() - remembered.at > DEVICE_LIFE_MS) remembered = { device: await get("/device"), at: Date.now() };
  return remembered.device;
}

const named = (connectors, element) => connectors.filter(({ name }) => !element || name === element);
const clock = (minutes) => new Date(minutes * 60_000).toISOString().slice(11, 16);

async function status({ element }) {
  const [{ name, stat }] = named(await get("/modules/evsm/elements"), element);
  const { stat: power } = await get("/modules/modulator?level=stat");
  const { limitPower, maxPower, ampacity } = await device();
  return {
    charging: { connector: name, code: stat.state, sessionId: stat.idCharge, user: stat.user || null },
    power: { home: power.homePower, car: power.evsePower, total: power.totalPower, unit: "W" },
    limits: { homeLimit: limitPower, chargerMax: maxPower, currentLimitA: ampacity },
  };
}

async function schedule({ element }) {
  const connectors = named(await get("/modules/scheduler/elements?level=cfg"), element);
  const windows = connectors.flatMap(({ name, data }) =>
    data.cfg.tasks.flatMap(({ id, active, initTime }) =>
      initTime.timeList.map(({ hourMin, duration, maxPower }) => ({
        id,
        connector: name,
        start: clock(hourMin),
        end: clock(hourMin + duration),
        active: Boolean(active),
        maxPowerW: maxPower || null,
      })),
    ),
  );
  return { windows };
}

export function chargerServer() {
  const server = new McpServer({ name: "peer", version: "1" });
  for (const [name, read] of [["get_status", status], ["get_charging_schedule", schedule]]) {
    server.registerTool(name, { description: name, inputSchema: { element: z.string().optional() } }, async (args) => {
      const value = { garage: await read(args) };
      return { content: [{ type: "text", text: JSON.stringify(value) }], structuredContent: value };
    });
  }
  return server;
}
