import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { defineAgent, defineApp, defineTool } from 'belayer';
import { z } from 'zod';

const stock = defineTool({
  name: 'stock',
  effect: 'read',
  inputSchema: z.object({ item: z.string() }),
  execute: ({ item }) => ({ item, count: 3 }),
});
const settings = { baseURL: process.env.MODEL_URL, apiKey: 'test' };

export default defineApp({
  agents: [
    defineAgent({ name: 'openai', model: createOpenAI(settings)('gpt-5'), tools: [stock] }),
    defineAgent({ name: 'anthropic', model: createAnthropic(settings)('claude-sonnet-4-5'), tools: [stock] }),
  ],
});
