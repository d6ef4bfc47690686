import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { toolLibrary } from '../../src/tools/index.js';
import { attempt, useFolders } from './support.js';

const folder = useFolders();
const taken = new Set(['lookup', 'read_output']);

const definition = (changes) => ({
  name: 'double',
  description: 'Doubles a number.',
  parameters: { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] },
  language: 'python',
  code: 'def run(input):\n    return input["n"] * 2',
  testInput: { n: 2 },
  ...changes,
});
const withProperty = (schema) => ({ parameters: { type: 'object', properties: { n: schema } } });

function open(options) {
  const directory = folder();
  return { directory, library: toolLibrary({ directory, ...options }) };
}

describe.concurrent('admission', () => {
  test.for([
    ['python', 'async def run(input):\n    print(\'{"value": "printed"}\')\n    return {"n": input["n"] * 2}'],
    ['javascript', 'function run({ n }) { console.log(\'{"value": "printed"}\'); return { n: n * 2 } } // the end'],
    ['typescript', 'setInterval(() => {}, 1000);\nexport const run = async ({ n }: { n: number }) => ({ n: n * 2 });'],
  ])('admits a tool in %s, whose result is what run returns', async ([language, code]) => {
    const { directory, library } = open();
    const { tool, testResult } = await library.create(definition({ language, code }));
    expect(testResult).toEqual({ n: 4 });

    const elsewhere = toolLibrary({ directory });
    expect(await elsewhere.listAll()).toEqual([tool]);
    expect(await elsewhere.run('double', { n: 21 })).toEqual({ n: 42 });
  });

  const { directory, library } = open();

  test.for([
    ['a name that is a path', { name: '../double' }, 'INVALID_TOOL', 'name'],
    ['the name create_tool', { name: 'create_tool' }, 'INVALID_TOOL', 'Another tool is named'],
    ['parameters that are no object', { parameters: { type: 'string' } }, 'INVALID_TOOL', '"type": "object"'],
    ['an unknown type', withProperty({ type: 'int' }), 'INVALID_TOOL', 'parameters.properties.n.type must be'],
    ['a property that is no schema', withProperty('number'), 'INVALID_TOOL', 'properties.n must be a schema'],
    ['an array without items', withProperty({ type: 'array' }), 'INVALID_TOOL', 'needs items'],
    ['a regular expression', withProperty({ anyOf: [{ pattern: 'a' }] }), 'INVALID_TOOL', 'pattern is not supported'],
    ['a reference', withProperty({ $ref: '#' }), 'INVALID_TOOL', '$ref is not supported'],
    ['a testInput that does not fit', { testInput: { n: 'two' } }, 'INVALID_TOOL', 'testInput does not fit'],
    ['a syntax error', { code: 'def run(input):\n    return (' }, 'INVALID_TOOL', 'Syntax error on line 2'],
    ['dangerous code', { code: 'def run(input):\n    return eval(input["n"])' }, 'NEEDS_APPROVAL', 'eval'],
    ['an exception', { code: 'def run(input):\n    return 1 / 0' }, 'NONZERO_EXIT', 'was not stored'],
    ['no function run', { code: 'print(4)' }, 'NO_RESULT', 'no function named run'],
    ['a printed result', { code: 'def run(input):\n    print(\'{"value": 4}\')' }, 'NO_RESULT', 'returned nothing'],
    ['an early exit', { code: 'print(\'{"value": 4}\')\nraise SystemExit' }, 'NO_RESULT', 'exited before'],
    ['a set', { code: 'def run(input):\n    return {1}' }, 'NO_RESULT', 'not JSON'],
    ['NaN', { language: 'javascript', code: 'const run = () => [NaN]' }, 'NO_RESULT', 'not JSON'],
    ['a 9 MB result', { code: 'def run(input):\n    return "x" * 9_000_000' }, 'RESULT_TOO_LARGE', '8 MB'],
  ])('turns down %s and stores nothing', async ([, changes, code, reason]) => {
    const refusal = { code, message: expect.stringContaining(reason) };
    await expect(library.create(definition(changes))).rejects.toMatchObject(refusal);
    expect(readdirSync(directory)).toEqual([]);
  });

  test('turns down a tool that does not return in time', async () => {
    const { library } = open({ timeout: '300ms' });
    const code = 'import time\ndef run(input):\n    time.sleep(50)';
    await expect(library.create(definition({ code }))).rejects.toMatchObject({ code: 'TIME_LIMIT' });
    expect(await library.listAll()).toEqual([]);
  });

  test('asks again at each call of a dangerous tool only if it can reach something', async () => {
    const { directory, library } = open();
    await library.create(definition({ code: 'def run(input):\n    return eval(str(input["n"]))' }), { approved: true });

    const sealed = await library.find('double', { taken });
    expect([sealed.effect, sealed.approval({ n: 1 })]).toEqual(['read', false]);
    const reaching = await toolLibrary({ directory, workspace: folder() }).find('double', { taken });
    expect([reaching.effect, reaching.approval({ n: 1 })]).toEqual(['unsafe', expect.stringContaining('eval')]);
  });
});

describe.concurrent('a stored tool', () => {
  test('cannot see the library, and writes only to a workspace that it is given', async () => {
    const workspace = folder();
    const { directory, library } = open({ workspace });
    const code = `import os\ndef run(input):\n    open("made", "w")\n    return os.path.exists("${directory}")`;
    expect((await library.create(definition({ code }))).testResult).toBe(false);
    expect(existsSync(join(workspace, 'made'))).toBe(true);
    expect(() => toolLibrary({ directory: join(workspace, 'tools'), workspace })).toThrow('inside the workspace');
  });

  test('runs the version of the call after it is replaced, and after it is removed', async () => {
    const { library } = open();
    await library.create(definition());
    const { version } = await library.find('double', { taken });
    await library.create(definition({ code: 'def run(input):\n    return "second"' }));
    expect(await library.run('double', { n: 5 })).toBe('second');

    expect([await library.remove('double'), await library.remove('double')]).toEqual([true, false]);
    expect(await library.find('double', { taken })).toBeUndefined();
    expect((await attempt(await library.find('double', { version, taken }), { n: 5 })).data).toBe(10);
    expect(await library.get('another', { version })).toBeUndefined();
  });

  test("never shadows the agent's own tool, even if a program stored it", async () => {
    const { library } = open();
    const creator = await library.find('create_tool', { taken });
    expect(await creator.check(definition({ name: 'lookup' }))).toContain('Another tool is named "lookup"');

    for (const name of ['lookup', 'Lookup']) await library.create(definition({ name }));
    expect((await library.list(taken)).map(({ name }) => name)).toEqual(['create_tool', 'Lookup']);
    expect(await library.find('lookup', { taken })).toBeUndefined();
  });

  test('is whole whichever of several writers wins', async () => {
    const { directory, library } = open();
    const write = (n) => toolLibrary({ directory }).create(definition({ code: `def run(input):\n    return ${n}` }));
    const written = await Promise.all([1, 2, 3].map(write));
    expect(written.map(({ tool }) => tool)).toContainEqual(await library.get('double'));
    expect(readdirSync(join(directory, 'current'))).toEqual(['double.json']);
    expect(readdirSync(join(directory, 'versions'))).toHaveLength(3);
  });

  test('is refused once its file is edited or of a later format, and the others are still offered', async () => {
    const { directory, library } = open();
    const { tool } = await library.create(definition());
    await library.create(definition({ name: 'other' }));
    const path = join(directory, 'versions', `${tool.version}.json`);
    const text = readFileSync(path, 'utf8');

    writeFileSync(path, `\uFEFF${text.replaceAll('\n', '\r\n')}`);
    expect(await library.get('double')).toEqual(tool);
    writeFileSync(path, text.replace('"format": 1', '"format": 2'));
    await expect(library.get('double')).rejects.toThrow('has format 2');
    writeFileSync(path, text.replace('* 2', '* 3'));
    await expect(library.run('double', { n: 1 })).rejects.toThrow(`${path} is damaged: it was changed`);
    expect((await library.list(taken)).map(({ name }) => name)).toEqual(['create_tool', 'other']);
  });

  test('is not run for a bad input or an unknown name', async () => {
    const { library } = open();
    await library.create(definition());
    await expect(library.run('double', {})).rejects.toMatchObject({ code: 'INVALID_INPUT' });
    await expect(library.run('../current/double', { n: 1 })).rejects.toMatchObject({ code: 'UNKNOWN_TOOL' });
    expect(await library.remove('../current/double')).toBe(false);
  });
});
