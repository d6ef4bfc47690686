import { defineTool } from 'belayer';
import { z } from 'zod';
import { httpTool, requestsOf } from '../support/belayer.js';

const REPLIES = {
  '/charge': { status: 429, body: { error: { message: 'Too many requests. Try again shortly.' } } },
  '/mail': { status: 504, body: { error: { message: 'No reply from the relay.' } } },
};

/** The receiver of the scene's tools. */
export function sceneReplies({ url }) {
  return REPLIES[url] ?? { body: { status: 'delivered', totalCents: 24_900, paidWith: 'card' } };
}

/** Starts tasks that leave a request of every kind, and returns those by name. */
export async function startScene(shared, url) {
  const tool = (name, effect, path, options) => httpTool(name, effect, url + path, options);
  const refund = tool('refund', 'idempotent', '/refund', {
    description: 'Refunds an order to the card that paid for it.',
    inputSchema: z.object({
      orderId: z.string(),
      cents: z.number().int().positive().max(50_000).describe('The amount, in cents.'),
      reason: z.enum(['damaged', 'late', 'unwanted']),
      tellCustomer: z.boolean().optional(),
    }),
    approval: () => 'Refunds over $100 need approval.',
  });
  const shell = defineTool({
    name: 'shell',
    effect: 'unsafe',
    inputSchema: z.object({ command: z.string() }),
    approval: () => 'It deletes files: rm -rf exports/2024',
    execute: () => ({ exitCode: 0 }),
  });
  const start = async (agent, id, identity, prompt, calls, tools) => {
    if (!shared.app.agents.some(({ name }) => name === agent)) shared.add({ name: agent, tools, script: calls });
    const work = prompt ? { prompt } : { plan: calls };
    return (await requestsOf(await shared.client.start(agent, { id, identity, ...work })))[0];
  };
  const scene = {};

  const mail = {
    to: 'accounts@example.com',
    subject: 'Your March invoice',
    body: 'Your invoice is ready.\nIt is due on 30 April.',
  };
  scene.doubt = await start(
    'invoicing',
    'invoices-march',
    'account-12',
    'Send the March invoice to account 12.',
    [{ tool: 'send_email', input: mail }, 'Sent.'],
    [tool('send_email', 'unsafe', '/mail', { description: 'Sends an email to a customer.' })],
  );
  const order = { orderId: 'A-1042' };
  scene.approval = await start(
    'support',
    'ticket-4812',
    'customer-7',
    'My lamp arrived with a cracked base. Can I have my money back?',
    [
      { tool: 'find_order', input: order },
      { tool: 'refund', input: { ...order, cents: 24_900, reason: 'damaged' } },
      'I have refunded your order.',
    ],
    [tool('find_order', 'read', '/order'), refund],
  );
  for (const [index, cents] of [1900, 4900, 1900].entries()) {
    const input = { subscription: `S-${310 + index}`, cents };
    scene.failure = await start(
      'billing',
      `renewal-${310 + index}`,
      undefined,
      undefined,
      [{ tool: 'charge', input }],
      [tool('charge', 'idempotent', '/charge')],
    );
  }
  const command = 'tar czf archive/2024.tgz exports/2024\nrm -rf exports/2024';
  scene.command = await start(
    'housekeeping',
    'nightly-cleanup',
    undefined,
    "Archive last year's exports.",
    [{ tool: 'shell', input: { command } }, 'Done.'],
    [shell],
  );
  const refused = () => {
    throw Object.assign(new Error('The API key has expired.'), { statusCode: 401 });
  };
  scene.model = await start('research', 'weekly-digest', undefined, 'Summarise this week.', refused, []);
  return scene;
}
