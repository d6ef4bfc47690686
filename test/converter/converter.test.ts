import { fileURLToPath } from 'node:url';
import { RawValue } from '@temporalio/common';
import { expect, it } from 'vitest';
import { countingTool, useTemporal } from '../scale/support.js';
import { decideNext, requestsOf, useWorker } from '../support/belayer.js';

const reverse = async (payloads) =>
  payloads.map((payload) => ({ ...payload, data: Buffer.from(payload.data).reverse() }));
const dataConverter = {
  payloadConverterPath: fileURLToPath(new URL('converter.cjs', import.meta.url)),
  payloadCodecs: [{ encode: reverse, decode: reverse }],
};
const belayer = useWorker({ app: { dataConverter } });
const temporal = useTemporal();

it("runs under the app's converter and codec, and outlives signals that it cannot decode", async () => {
  const { tool, calls } = countingTool('pay', () => 'paid', { approval: true });
  const task = await belayer.start({ tools: [tool], script: [{ tool: 'pay', input: { iban: 'secret' } }, 'Done.'] });
  await requestsOf(task);
  for (const [name, encoding] of [
    ['decision', 'json/plain'],
    ['message', 'binary/other'],
  ]) {
    const payload = { metadata: { encoding: Buffer.from(encoding) }, data: Buffer.from('{') };
    await temporal.workflow.getHandle(task.id).signal(name, RawValue.fromPayload(payload));
  }
  await decideNext(task, { action: 'approve' });

  expect(await task.result()).toMatchObject({ state: 'completed', text: 'Done.' });
  expect(calls).toHaveLength(1);
  const { events } = await temporal.workflow.getHandle(task.id).fetchHistory();
  const inputs = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.input.payloads ?? []);
  const stored = inputs.map(({ data }) => Buffer.from(data).toString()).join();
  expect([stored.includes('secret'), stored.includes('terces')]).toEqual([false, true]);
});
