import { readFileSync } from 'node:fs';
import Stripe from 'stripe';
import { afterAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { signupApp } from '../../examples/signup/app.js';
import { decideNext, startApp } from '../support/belayer.js';
import { serve } from '../support/http.js';
import { serveStripe } from './stripe.js';

const charges = [];
const stripe = await serveStripe(({ form }) => {
  const error = { type: 'card_error', code: 'card_declined', message: 'Your card was declined.' };
  if (form.payment_method === 'pm_card_chargeDeclined') return { status: 402, body: { error } };
  charges.push(form);
  return { body: { id: 'pi_1' } };
});
// The id lies in the middle of a result that is too large to keep inline.
const filler = 'x'.repeat(50_000);
const api = await serve(({ url, json }) => ({
  body: url === '/accounts' ? { before: filler, id: `acct_${json.email}`, email: json.email, after: filler } : {},
}));
const belayer = await startApp(
  signupApp({ apiUrl: api.url, stripe: new Stripe('sk_test_1', { ...stripe.config, maxNetworkRetries: 0 }) }),
);
afterAll(() => Promise.all([belayer.close(), stripe.close(), api.close()]));

const PLAN = readFileSync('examples/signup/plan.yaml', 'utf8');
const signUp = (email, text = PLAN) =>
  belayer.client.start('signup', { plan: parse(text.replace('ada@example.com', email)) });
const sentFor = (email) => api.requests.filter(({ raw }) => raw.includes(email)).map(({ url, json }) => [url, json]);
const onceEach = (email) => [
  ['/accounts', { email }],
  ['/mail', { account: `acct_${email}`, to: email }],
];
const chargesOf = (email) => charges.filter((form) => form['metadata[account]'] === `acct_${email}`);

describe.concurrent('the sign-up pipeline', () => {
  it('goes on with another card after a decline, and repeats neither account nor mail', async () => {
    const task = await signUp('a@example.com');
    const input = { account: 'acct_a@example.com', card: 'pm_card_visa', cents: 900 };

    expect(await decideNext(task, { action: 'retry', input })).toMatchObject({
      kind: 'escalation',
      input: { ...input, card: 'pm_card_chargeDeclined' },
      observation: { attempts: 1, inDoubt: false, error: { httpStatus: 402 } },
    });
    expect(await task.result()).toMatchObject({ state: 'completed', output: { charge: { payment: 'pi_1' } } });
    expect(chargesOf('a@example.com')).toMatchObject([{ amount: '900', payment_method: 'pm_card_visa' }]);
    expect(sentFor('a@example.com')).toEqual(onceEach('a@example.com'));
  });

  it("takes a person's result in place of the charge, if it fits the outputSchema", async () => {
    const task = await signUp('b@example.com');
    const { pending } = await task.wait();

    expect(await task.decide(pending[0].id, { action: 'resolve', data: { paid: true } })).toEqual({
      outcome: 'refused',
      reason: expect.stringContaining('payment: '),
    });
    await decideNext(task, { action: 'resolve', data: { payment: 'transfer-7' } });
    expect(await task.result()).toMatchObject({ state: 'completed', output: { charge: { payment: 'transfer-7' } } });
    expect(chargesOf('b@example.com')).toEqual([]);
    expect(sentFor('b@example.com')).toEqual(onceEach('b@example.com'));
  });

  it('refuses a reference to no earlier step before anything runs', async () => {
    await expect(signUp('c@example.com', PLAN.replace('account.email', 'charge.email'))).rejects.toMatchObject({
      code: 'INVALID_INPUT',
      message: 'Step 2.2 refers to "charge", which is not the id of an earlier step.',
    });
    expect(sentFor('c@example.com')).toEqual([]);
  });
});
