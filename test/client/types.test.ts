import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';

it('checks agent names, context, output and tool input at compile time', () => {
  const fixture = 'test/client/types.fixture.ts';
  const lines = readFileSync(fixture, 'utf8').split('\n');
  const wrong = lines.flatMap((line, index) => (line.endsWith('// wrong') ? `${fixture}(${index + 1}` : []));

  const { stdout } = spawnSync('npx', ['tsc', '--noEmit', '--project', 'test/client'], { encoding: 'utf8' });
  expect([...new Set(stdout.match(/^\S+\(\d+/gm))], stdout).toEqual(wrong);
});
