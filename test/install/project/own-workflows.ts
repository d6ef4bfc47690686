import { createGate } from 'belayer/workflows';

export * from 'belayer/workflows';

export function welcome(name) {
  return createGate({ agent: 'greeter' }).call('greet', { name });
}
