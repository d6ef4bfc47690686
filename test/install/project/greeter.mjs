import { defineAgent, defineApp, defineTool } from 'belayer';
import { scriptedModel } from 'belayer/testing';

const greet = defineTool({ name: 'greet', effect: 'read', inputSchema: {}, execute: ({ name }) => `Hello, ${name}.` });
const model = scriptedModel([{ tool: 'greet', input: { name: 'Zoë' } }, ({ results }) => results[0].data]);

export default defineApp({ agents: [defineAgent({ name: 'greeter', model, tools: [greet] })] });
