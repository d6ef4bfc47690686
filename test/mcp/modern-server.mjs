// A server on the official SDK that speaks only the 2026 generation. Run as a program, it serves stdio.
import { fileURLToPath } from 'node:url';
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

export function createServer() {
  const server = new McpServer({ name: 'modern', version: '1' });
  server.registerTool('key', {}, (context) => ({
    content: [{ type: 'text', text: context.mcpReq._meta['belayer/idempotency-key'] }],
  }));
  server.registerTool('misreport', { outputSchema: z.object({ id: z.number() }) }, () => ({
    content: [],
    structuredContent: { id: 'seven' },
  }));
  return server;
}

if (process.argv[1] === fileURLToPath(import.meta.url)) serveStdio(createServer, { legacy: 'reject' });
