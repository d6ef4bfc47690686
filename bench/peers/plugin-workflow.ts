import { temporalProvider } from '@temporalio/vercel-ai-sdk/workflow';
import { proxyActivities } from '@temporalio/workflow';
import { generateText, stepCountIs, tool } from 'ai';
import { z } from 'zod';

const { readPage } = proxyActivities<{ readPage(page: number): Promise<string> }>({ startToCloseTimeout: '1m' });

export async function reader(steps: number): Promise<string> {
  const { text } = await generateText({
    model: temporalProvider.languageModel('stand-in'),
    prompt: String(steps),
    tools: {
      read_page: tool({
        description: 'Read a page.',
        inputSchema: z.object({ page: z.number() }),
        execute: ({ page }) => readPage(page),
      }),
    },
    stopWhen: stepCountIs(100),
  });
  return text;
}
