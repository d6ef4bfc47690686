/**
 * A sign-up pipeline with no model: an account, then its first charge and a welcome mail.
 *
 *   API_URL=… STRIPE_SECRET_KEY=sk_test_… npx belayer dev examples/signup/app.ts
 *   npx belayer run signup --plan examples/signup/plan.yaml --id signup/ada
 */
import { defineAgent, defineApp, defineTool, type ExecuteOptions } from 'belayer';
import Stripe from 'stripe';
import { z } from 'zod';

/** `apiUrl` is your own back end: its `/accounts` honours an idempotency key, and its `/mail` does not. */
export function signupApp({ apiUrl, stripe }: { apiUrl: string; stripe: Stripe }) {
  const post = (path: string, body: object, { idempotencyKey, signal }: ExecuteOptions): Promise<Response> => {
    const headers = { 'content-type': 'application/json', 'idempotency-key': idempotencyKey };
    return fetch(apiUrl + path, { method: 'POST', headers, body: JSON.stringify(body), signal });
  };

  const createAccount = defineTool({
    name: 'create_account',
    inputSchema: z.object({ email: z.email() }),
    effect: 'idempotent',
    execute: (input, options) => post('/accounts', input, options),
  });

  const charge = defineTool({
    name: 'charge',
    inputSchema: z.object({ account: z.string(), card: z.string(), cents: z.number().int().positive() }),
    // What a person must supply if they settle a declined card in another way.
    outputSchema: z.object({ payment: z.string().min(1) }),
    effect: 'idempotent',
    async execute({ account, card, cents }, { idempotencyKey }) {
      const order = { amount: cents, currency: 'usd', payment_method: card, metadata: { account } };
      const { id } = await stripe.paymentIntents.create(
        { ...order, confirm: true, off_session: true },
        { idempotencyKey },
      );
      return { payment: id };
    },
  });

  const welcome = defineTool({
    name: 'welcome',
    inputSchema: z.object({ account: z.string(), to: z.email() }),
    effect: 'unsafe',
    execute: (input, options) => post('/mail', input, options),
  });

  return defineApp({ agents: [defineAgent({ name: 'signup', tools: [createAccount, charge, welcome] })] });
}

export default signupApp({
  apiUrl: process.env.API_URL ?? 'http://127.0.0.1:3000',
  // Belayer does the retrying. Stripe takes no abort signal, so it gets a time limit under the tool's.
  stripe: new Stripe(process.env.STRIPE_SECRET_KEY || 'unset', { maxNetworkRetries: 0, timeout: 50_000 }),
});
