import { expect } from 'vitest';
import { vetCommand } from '../../src/tools/vet/command.js';

/** One command a line, exactly as typed. */
export const lines = (strings) =>
  strings.raw[0]
    .trim()
    .split('\n')
    .map((line) => line.trim());

export function expectAll(verdict, commands) {
  const wrong = commands
    .map((command) => ({ command, ...vetCommand(command) }))
    .filter((vetting) => vetting.verdict !== verdict);
  expect(wrong).toEqual([]);
}
