import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";

import { chargerServer } from "./charger.js";

await chargerServer().connect(new StdioServerTransport());
