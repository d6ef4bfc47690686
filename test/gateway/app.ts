import { defineAgent, defineApp, defineTool } from 'belayer';

console.log('The app is loading.');

const post = (name, url, options) =>
  defineTool({ name, inputSchema: { type: 'object' }, execute: () => fetch(url, { method: 'POST' }), ...options });

const tools = [
  post('rate', process.env.RATES_URL, { effect: 'read', retry: { initialBackoff: '10ms' } }),
  post('pay', process.env.BANK_URL, { effect: 'unsafe', approval: true }),
];

export default defineApp({ agents: [defineAgent({ name: 'clerk', tools })], storage: process.env.BLOBS });
