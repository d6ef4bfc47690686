import { randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { connect } from 'belayer';
import { expect, inject, it, onTestFinished } from 'vitest';
import { useTemporal } from '../scale/support.js';
import { nodeArgs, startProcess } from '../support/cli.js';

const temporal = useTemporal();

it("lists an own workflow's request, takes a decision on it, and meters a stated cause", async () => {
  const [address, taskQueue, workflowId] = [inject('temporalAddress'), randomUUID(), randomUUID()];
  const env = {
    TEMPORAL_ADDRESS: address,
    BELAYER_TASK_QUEUE: taskQueue,
    TSX_TSCONFIG_PATH: fileURLToPath(new URL('../../tsconfig.json', import.meta.url)),
  };
  await using worker = startProcess(process.execPath, nodeArgs('examples/own-workflow/worker.ts'), { env });
  const client = await connect({ address, taskQueue, namespace: 'default', tls: false });
  onTestFinished(() => client.close());
  const workflow = await temporal.workflow.start('returnOrder', { workflowId, taskQueue, args: ['order-81'] });
  await worker.until(/RUNNING/);

  const listed = async () => (await client.pending({ identity: 'customer-7' })).requests;
  await expect.poll(listed).toMatchObject([{ taskId: workflowId, agent: 'returns', kind: 'approval', tool: 'refund' }]);
  const task = client.task(workflowId);
  expect(await task.decide((await listed())[0].id, { action: 'approve' })).toEqual({ outcome: 'accepted' });

  const { outcome, meter } = await workflow.result();
  expect(outcome).toBe('voucher');
  expect(meter.byCause).toEqual({ initial: 1, rate_limit: 1, replan: 1 });
  expect(await task.status()).toMatchObject({ state: 'completed', identity: 'customer-7', meter });
  await expect.poll(listed).toEqual([]);
  const { code, stdout } = await worker.stop();
  expect([code, stdout]).toEqual([0, 'Sent customer-7 a voucher for 25000 cents.\n']);
});
