// A stdio MCP server of the 2025 generation, written by hand so that it starts at once and can misbehave at will.
// Usage: scripted-server.mjs <log file> [mode]. It appends its starts and the calls it gets to the log, as JSON lines.
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [log, mode] = process.argv.slice(2);
const record = (entry) => appendFileSync(log, `${JSON.stringify({ pid: process.pid, ...entry })}\n`);
const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
const text = (text) => ({ content: [{ type: 'text', text }] });

const tools = {
  echo: ({ say = '' }) => text(say),
  die: () => process.exit(3),
  hang: () => undefined,
  freeze: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 120_000),
  fail: () => ({ ...text('Upstream timed out.'), isError: true }),
  grow() {
    tools.added = () => text('new');
    send({ method: 'notifications/tools/list_changed' });
    return text('grown');
  },
};

if (mode === 'stuck') {
  process.on('SIGTERM', () => {});
  setTimeout(() => {}, 120_000);
}
record({ started: true });
console.log('Starting up\n{"level":"info"}');

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (mode === 'stuck' || id === undefined) continue;
  let result = {};
  if (method === 'initialize') {
    const serverInfo = { name: 'scripted', version: '1' };
    result = { protocolVersion: '2025-11-25', capabilities: { tools: { listChanged: true } }, serverInfo };
  } else if (method === 'tools/list') {
    result = { tools: Object.keys(tools).map((name) => ({ name, inputSchema: { type: 'object' } })) };
  } else if (method === 'tools/call') {
    record({ call: params.name, meta: params._meta });
    result = tools[params.name](params.arguments);
  }
  if (result) send({ id, result });
}
