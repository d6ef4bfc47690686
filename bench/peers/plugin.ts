/** Temporal's own AI SDK plugin, set up as its manual says. */
import { fileURLToPath } from 'node:url';
import { createOpenAI } from '@ai-sdk/openai';
import { AiSdkPlugin } from '@temporalio/vercel-ai-sdk';
import { NativeConnection, Worker } from '@temporalio/worker';
import { readPage, serveSide, setup } from '../speed/child.js';

const openai = createOpenAI({ baseURL: `${setup.url}/v1`, apiKey: 'none' });

await serveSide(
  await Worker.create({
    connection: await NativeConnection.connect({ address: setup.address }),
    taskQueue: setup.taskQueue,
    workflowsPath: fileURLToPath(new URL('plugin-workflow.ts', import.meta.url)),
    activities: { readPage },
    plugins: [new AiSdkPlugin({ modelProvider: { ...openai, languageModel: openai.chat } })],
  }),
);
