import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { codeTool } from '../../src/tools/code-tool.js';
import { shellTool } from '../../src/tools/shell-tool.js';
import { attempt, useFolders } from './support.js';

const folder = useFolders();
const workspace = folder();
const tool = codeTool({ workspace });

mkdirSync(join(workspace, 'node_modules/twice'), { recursive: true });
writeFileSync(join(workspace, 'node_modules/twice/index.js'), 'module.exports = (n) => n * 2;');
writeFileSync(join(workspace, 'local.mjs'), 'export const n = 21;');
writeFileSync(join(workspace, 'local.py'), 'n = 21');

describe.concurrent('run_code', () => {
  test.for([
    ['python', 'import sys, local\nprint(local.n * 2, repr(sys.stdin.read()), "é")'],
    [
      'javascript',
      "import { n } from './local.mjs';\nconsole.log(require('twice')(await n), [`'`, `'`].join(require('fs').readFileSync(0)), 'é')",
    ],
    [
      'typescript',
      `#!/usr/bin/env tsx
       import twice from 'twice';
       import { n, type Unused } from './local.mjs';
       enum Mark { Accent = 'é' }
       const { readFileSync } = await import('node:fs');
       console.log(twice(n as number), \`'\${readFileSync(0)}'\`, Mark.Accent);`,
    ],
  ])('runs %s that imports from the workspace and finds no input', async ([language, code]) => {
    expect(await tool.check({ language, code })).toBeUndefined();
    expect((await attempt(tool, { language, code })).data).toEqual({ exitCode: 0, stdout: "42 '' é\n", stderr: '' });
  });

  test.for([
    ['python', '\uFEFFprint("so far")\r\n\r\nraise ValueError("boom")\r\n', /line 3.*boom/s],
    ['javascript', '\uFEFFconsole.log("so far")\r\n\r\nthrow new Error("boom")\r\n', /boom.*\]:3:/s],
    ['typescript', '\uFEFFconsole.log("so far")\r\ntype A = 1\r\nthrow new Error("boom")\r\n', /boom.*\]:3:/s],
  ])('reports an exception in %s with its line, from a source with a BOM and CRLF', async ([language, code, trace]) => {
    expect(await tool.check({ language, code })).toBeUndefined();
    expect(await attempt(tool, { language, code })).toMatchObject({
      code: 'NONZERO_EXIT',
      data: { exitCode: 1, stdout: 'so far\n', stderr: expect.stringMatching(trace) },
    });
  });

  test.for([
    ['python', 'open("ran", "w")\nif True print(1)'],
    ['python', 'open("ran", "w")\nreturn 1'],
    ['javascript', 'require("fs").writeFileSync("ran", "")\nconst n: number = 1'],
    ['typescript', 'require("fs").writeFileSync("ran", "")\nconst n: = 1'],
  ])('finds the line of a syntax error in %s without running anything', async ([language, code]) => {
    expect(await tool.check({ language, code })).toMatch(/^Syntax error on line 2: \S/);
    expect(existsSync(join(workspace, 'ran'))).toBe(false);
  });
});

describe('who is asked', () => {
  const asks = (command, options) => shellTool({ workspace, ...options }).approval({ command });

  test('in a sandbox, only a dangerous command needs approval', () => {
    expect([asks('ls'), asks('touch a'), asks('rm -r data')]).toEqual([false, false, expect.stringContaining('rm')]);
  });

  test('without a sandbox, all but a read-only command does', () => {
    expect(asks('ls', { isolation: 'none' })).toBe(false);
    expect(asks('touch a', { isolation: 'none' })).toContain('without a sandbox');
  });

  test("a user's rule gives the reason", () => {
    const rules = [({ name }) => (name === 'deploy' ? { dangerous: 'It deploys.' } : undefined)];
    expect(asks('ls && deploy', { rules })).toContain('It deploys.');
  });

  test('code is vetted too', () => {
    expect(tool.approval({ language: 'python', code: 'print(1)' })).toBe(false);
    expect(tool.approval({ language: 'python', code: 'import shutil\nshutil.rmtree("data")' })).toContain('rmtree');
  });
});
