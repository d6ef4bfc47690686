import { trace } from '@opentelemetry/api';
import { defineAgent, defineApp, defineTool } from 'belayer';
import { scriptedModel } from 'belayer/testing';

const pay = defineTool({
  name: 'pay',
  effect: 'idempotent',
  inputSchema: { type: 'object' },
  retry: { initialBackoff: '10ms' },
  execute(_input, { signal }) {
    trace.getTracer('test').startSpan('inside').end();
    return fetch(process.env.RECEIVER_URL, { method: 'POST', signal });
  },
});

const scripted = scriptedModel([{ tool: 'pay', input: { card: 'private' } }, 'Paid.']);
const usage = { inputTokens: { total: 7 }, outputTokens: { total: 3 } };
const model = { ...scripted, doGenerate: async (options) => ({ ...(await scripted.doGenerate(options)), usage }) };

export default defineApp({ agents: [defineAgent({ name: 'payer', model, tools: [pay] })] });
