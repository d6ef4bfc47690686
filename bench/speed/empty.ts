/** The floor for any design with an activity for the model and one for the tool: both do nothing. */
import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';
import { serveSide, setup } from './child.js';

await serveSide(
  await Worker.create({
    connection: await NativeConnection.connect({ address: setup.address }),
    taskQueue: setup.taskQueue,
    workflowsPath: fileURLToPath(new URL('empty-workflow.ts', import.meta.url)),
    activities: { nothing: async () => {} },
  }),
);
