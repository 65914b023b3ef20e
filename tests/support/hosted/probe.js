#!/usr/bin/env node
// A stdio MCP server for tests. Its tool `run` runs a function body, so that a test can try things from inside.
const tools = ["echo", "run"].map((name) => ({ name, inputSchema: { type: "object" } }));
const AsyncFunction = (async () => {}).constructor;
const waiting = new Map();
const server = { tools, seen: [], send: (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message })) };
server.ask = (method, params) =>
  new Promise((resolve) => {
    const id = `asked-${waiting.size}`;
    waiting.set(id, resolve);
    server.send({ id, method, params });
  });

async function call(params) {
  const given = params.arguments ?? {};
  try {
    const run = () => new AsyncFunction("require", "server", "params", given.code)(require, server, params);
    return { content: [{ type: "text", text: JSON.stringify((params.name === "run" ? await run() : given) ?? null) }] };
  } catch (error) {
    return { content: [{ type: "text", text: String(error.code ?? error) }], isError: true };
  }
}

const methods = {
  initialize: (params) => ({
    protocolVersion: params.protocolVersion,
    capabilities: { tools: { listChanged: true }, logging: {} },
    serverInfo: { name: "probe", version: "1" },
  }),
  ping: () => ({}),
  "logging/setLevel": () => ({}),
  "tools/list": () => ({ tools }),
  "tools/call": call,
};

require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const message = JSON.parse(line);
  const { id, method, params } = message;
  server.seen.push(method);
  if (!method) return waiting.get(id)?.(message);
  if (id === undefined) return;
  if (!methods[method]) return server.send({ id, error: { code: -32601, message: "Method not found" } });
  server.send({ id, result: await methods[method](params) });
});
