import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { serve } from '../support/http.js';
import { here } from './support.js';

/** Options that run one of the official servers over stdio. */
export function official(name, args, env = {}) {
  const main = here(`../../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
  return { command: process.execPath, args: ['--import', here('preload.mjs'), main, ...args], env };
}

function launch({ command, args, env }) {
  const child = spawn(command, args, { env, stdio: ['pipe', 'pipe', 'ignore'] });
  const exited = once(child, 'exit');
  const stop = () => {
    child.kill('SIGKILL');
    return exited;
  };
  return { stdin: child.stdin, lines: createInterface({ input: child.stdout }), exited, stop };
}

export async function everythingOverHttp() {
  const { lines, stop } = launch(official('everything', ['streamableHttp']));
  const port = await new Promise((resolve, reject) => {
    lines.on('line', (line) => line.startsWith('port ') && resolve(line.slice(5)));
    lines.on('close', () => reject(new Error('server-everything exited before it listened.')));
  });
  return { url: `http://127.0.0.1:${port}/mcp`, close: stop };
}

/** server-filesystem has no HTTP mode. This gives each session a process, whose death ends its streams and session. */
export async function overHttp(options) {
  const sessions = new Map();
  let opened = 0;
  const server = await serve(({ method, headers, json, raw }, response) => {
    if (method !== 'POST') return { status: 405 };
    const id = json.method === 'initialize' ? `s${++opened}` : headers['mcp-session-id'];
    if (json.method === 'initialize') {
      const session = { ...launch(options), streams: new Map() };
      sessions.set(id, session);
      session.lines.on('line', (line) => session.streams.get(JSON.parse(line).id)?.end(`data: ${line}\n\n`));
      session.exited.then(() => {
        sessions.delete(id);
        for (const stream of session.streams.values()) stream.end();
      });
    }
    const session = sessions.get(id);
    if (!session) return { status: id ? 404 : 400 };
    session.stdin.write(`${raw}\n`);
    if (json.id === undefined) return { status: 202 };
    response.writeHead(200, { 'content-type': 'text/event-stream', 'mcp-session-id': id }).flushHeaders();
    session.streams.set(json.id, response);
  });
  const close = () => Promise.all([server.close(), ...[...sessions.values()].map(({ stop }) => stop())]);
  return { url: server.url, close };
}
