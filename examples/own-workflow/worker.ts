/**
 * One worker for workflows and activities of your own, and for Belayer's gate.
 *
 *   temporal server start-dev
 *   npx tsx examples/own-workflow/worker.ts
 *   temporal workflow start --task-queue belayer --type returnOrder --workflow-id return-81 --input '"order-81"'
 *   npx belayer pending
 *   npx belayer approve <request>
 *   npx belayer meter return-81
 */
import { fileURLToPath } from 'node:url';
import { createWorker, defineAgent, defineApp, defineTool, ToolError } from 'belayer';
import { z } from 'zod';

// The order book, the card processor and the voucher service are stand-ins.
export const activities = {
  lookUpOrder: async (orderId: string) => ({ orderId, customer: 'customer-7', cents: 25_000 }),
};

const inputSchema = z.object({ orderId: z.string(), cents: z.number().int() });

const refund = defineTool({
  name: 'refund',
  inputSchema,
  effect: 'idempotent',
  approval: ({ cents }) => cents > 10_000,
  execute(_input, { attempt }) {
    if (attempt === 1) throw new ToolError('The card processor is busy.', { retryAfter: '200ms' });
    throw new ToolError('The card has been closed.', { code: 'CARD_CLOSED' });
  },
});

const voucher = defineTool({
  name: 'voucher',
  inputSchema,
  effect: 'unsafe',
  execute: ({ cents }, { identity }) => console.log(`Sent ${identity} a voucher for ${cents} cents.`),
});

// An agent without a model is a set of tools and their rules.
const app = defineApp({ agents: [defineAgent({ name: 'returns', tools: [refund, voucher] })] });

const workflowsPath = fileURLToPath(new URL('workflows.ts', import.meta.url));
const worker = await createWorker(app, { workflowsPath, activities });
await worker.run();
