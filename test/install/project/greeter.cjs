const { defineAgent, defineApp, defineTool, ToolError } = require('belayer');

const greet = defineTool({
  name: 'greet',
  effect: 'read',
  inputSchema: {},
  execute({ name }, { attempt }) {
    // The worker must know this error for its own, although it was loaded in another way.
    if (attempt === 1) throw new ToolError('Busy.', { retryable: true });
    return `Hello, ${name}.`;
  },
});

module.exports = defineApp({ agents: [defineAgent({ name: 'greeter', tools: [greet] })] });
