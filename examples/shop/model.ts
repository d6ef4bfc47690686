import type { LanguageModel } from 'belayer';
import { scriptedModel } from 'belayer/testing';
import { TICKETS } from './tickets.js';

/** Knows the demo's five tickets, and nothing else. */
const scripted = scriptedModel(({ prompt, results }) => {
  const asked = JSON.stringify(prompt.findLast(({ role }) => role === 'user')?.content);
  const ticket = TICKETS.find((each) => asked.includes(each.prompt));
  if (!ticket) return `I am a scripted stand-in for a model. Ask me: "${TICKETS[0]?.prompt}"`;
  if (prompt.at(-1)?.role === 'user') return ticket.call;
  return results.at(-1)?.success ? ticket.answer : 'I am sorry, I could not do that. A colleague will be in touch.';
});

/** A real model if there is a key for one. */
export async function chooseModel(): Promise<LanguageModel> {
  if (process.env.OPENAI_API_KEY) return (await import('@ai-sdk/openai')).openai('gpt-5-mini');
  if (process.env.ANTHROPIC_API_KEY) return (await import('@ai-sdk/anthropic')).anthropic('claude-haiku-4-5');
  return scripted;
}
