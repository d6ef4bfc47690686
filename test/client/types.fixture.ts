/** For the compiler only. `types.test.ts` demands an error on each line marked "wrong", and on no other. */
import type { ModelMessage } from 'ai';
import { defineAgent, defineApp, defineTool, type Json, type Scope } from 'belayer';
import { connect } from 'belayer/client';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';

const refund = defineTool({
  name: 'refund',
  inputSchema: z.object({ order: z.string(), cents: z.number().default(0) }),
  effect: 'idempotent',
  approval: ({ cents }) => cents > 100,
  operation: (input) => input.ordr, // wrong
  execute(input, _options: Scope<{ tenant: string }>) {
    expectTypeOf(input).toEqualTypeOf<{ order: string; cents: number }>();
    expectTypeOf(input.cents).toEqualTypeOf<string>(); // wrong
  },
});
defineTool({ name: 'no_effect', inputSchema: z.object({}), execute() {} }); // wrong

const support = defineAgent({
  name: 'support',
  tools: [refund],
  contextSchema: z.object({ tenant: z.string() }),
  outputSchema: z.object({ refunded: z.boolean() }),
  instructions: ({ context }) => context.tenant,
  authorize: ({ context }) => context.manager, // wrong
});
defineAgent({ name: 'other', tools: [refund], contextSchema: z.object({ tenant: z.number() }) }); // wrong

// A tool that ignores the context fits an agent that has one.
const ping = defineTool({ name: 'ping', inputSchema: z.object({}), effect: 'read', execute: () => 'pong' });
const shop = defineAgent({
  name: 'shop',
  tools: [ping, refund],
  contextSchema: z.object({ tenant: z.string(), note: z.string().optional(), plan: z.string().default('free') }),
});

const app = defineApp({ agents: [support, shop, defineAgent({ name: 'plain', tools: [ping] })] });
const client = await connect<typeof app>();
const context = { tenant: 'acme' };
declare const messages: ModelMessage[];

const task = await client.start('support', { messages, context });
await client.start('plain', { prompt: [{ type: 'image', image: new Uint8Array() }] });
await client.start('shop', { prompt: 'Hi.', context: { ...context, plan: 'pro' } });
await client.start('suport', { prompt: 'Hi.', context }); // wrong
await client.start('support', { prompt: 'Hi.' }); // wrong
await client.start('support', { prompt: 'Hi.', context: { tenant: 7 } }); // wrong
await client.schedule('support', { id: 'a', cron: '0 3 * * *', prompt: 'Hi.', context });
await client.schedule('support', { id: 'a', cron: '0 3 * * *', prompt: 'Hi.' }); // wrong
await task.wait({ timeout: '20' }); // wrong

const { output } = await task.result();
expectTypeOf(output).toEqualTypeOf<{ refunded: boolean } | undefined>();
expectTypeOf((await client.task<'support'>('a').wait()).output).toEqualTypeOf<typeof output>();
expectTypeOf((await client.task<'plain'>('a').wait()).output).toEqualTypeOf<Json | undefined>();
output?.refund; // wrong

await (await connect()).start('any name', { prompt: 'Hi.', context });
