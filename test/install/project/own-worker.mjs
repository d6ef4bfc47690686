import { resolve } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { bundleWorkflowCode } from '@temporalio/worker';
import { createWorker } from 'belayer';
import app from './greeter.mjs';

const taskQueue = 'own';
const workflowBundle = await bundleWorkflowCode({ workflowsPath: resolve('own-workflows.ts') });
const worker = await createWorker(app, { taskQueue, temporal: { workflowBundle } });
const running = worker.run();

const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
const options = { taskQueue, workflowId: 'welcome', args: ['Zoë'], workflowExecutionTimeout: '2m' };
console.log(JSON.stringify(await new Client({ connection }).workflow.execute('welcome', options)));
worker.shutdown();
await Promise.all([running, connection.close()]);
