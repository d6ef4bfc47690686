/** A scripted stand-in for a model. Like a real one, it gets its first draft wrong and reads why. */
import type { Json } from 'belayer';
import { type ScriptedModel, scriptedModel } from 'belayer/testing';

function luhn(digits: string): Json {
  return {
    name: 'luhn',
    description: 'Tell whether a number passes the Luhn check.',
    parameters: { type: 'object', properties: { number: { type: 'string' } }, required: ['number'] },
    language: 'python',
    code: `
def run(input):
    digits = ${digits}
    total = sum(digits[-1::-2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[-2::-2])
    return {"valid": total % 10 == 0}
`,
    testInput: { number: '18' },
  };
}

export const scriptedToolsmith: ScriptedModel = scriptedModel(({ prompt, tools = [], results }) => {
  const last = results.at(-1);
  if (!tools.some(({ name }) => name === 'luhn')) {
    const digits = last ? '[int(digit) for digit in input["number"]]' : 'list(input["number"])';
    return { tool: 'create_tool', input: luhn(digits) };
  }
  const { valid } = Object(last?.data);
  if (valid !== undefined) return valid ? 'It passes the check.' : 'It fails the check.';
  const question = JSON.stringify(prompt.find(({ role }) => role === 'user'));
  return { tool: 'luhn', input: { number: /\d+/.exec(question)?.[0] ?? '' } };
});
