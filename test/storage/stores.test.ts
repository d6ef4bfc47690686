import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { S3Client } from '@aws-sdk/client-s3';
import { afterAll, afterEach, beforeAll, describe, expect, test, vi } from 'vitest';
import { folderStore } from '../../activities/storage/folder-store.js';
import { s3Store } from '../../activities/storage/s3-store.js';
import { serve } from '../support/http.js';
import { startS3 } from '../support/s3.js';

let s3;
let client;
let root;
let stores = 0;

beforeAll(async () => {
  root = await mkdtemp(join(tmpdir(), 'belayer-blobs-'));
  s3 = await startS3();
  client = new S3Client(s3.config);
});

afterAll(async () => {
  client?.destroy();
  await s3?.close();
  await rm(root, { recursive: true, force: true });
});

afterEach(() => {
  vi.unstubAllEnvs();
});

const bytes = (text) => Buffer.from(text);
const read = async (store, key) => Buffer.from(await store.get(key));

async function foldersOf(store) {
  const names = [];
  for await (const name of store.folders()) names.push(name);
  return names.sort();
}

describe.each([
  ['a folder', (name) => folderStore(join(root, name))],
  ['S3', (name) => s3Store({ bucket: s3.bucket, prefix: name, client })],
])('blobs in %s', (_, open) => {
  const fresh = () => open(`store${++stores}`);

  test.each([
    ['no bytes', Buffer.alloc(0)],
    ['3 MB of any bytes', randomBytes(3_000_000)],
    ['a view into a larger buffer', new Uint8Array([1, 2, 3, 4, 5]).subarray(1, 3)],
  ])('gives back %s exactly, to another worker', async (_, content) => {
    const name = `store${++stores}`;
    await open(name).put('task/blob', content);
    expect((await read(open(name), 'task/blob')).equals(content)).toBe(true);
  });

  test('has nothing before the first write', async () => {
    const store = fresh();
    expect(await store.get('task/blob')).toBeUndefined();
    expect(await foldersOf(store)).toEqual([]);
    await store.removeFolder('task');
  });

  test('takes the same blob again', async () => {
    const store = fresh();
    await store.put('task/blob', bytes('same'));
    await store.put('task/blob', bytes('same'));
    expect(await read(store, 'task/blob')).toEqual(bytes('same'));
  });

  test('removes one folder, and not another whose name begins the same', async () => {
    const store = fresh();
    const keys = Array.from({ length: 20 }, (_, i) => `a/n${i}`);
    for (const key of [...keys, 'ab/n0']) await store.put(key, bytes(key));
    expect(await foldersOf(store)).toEqual(['a', 'ab']);
    await store.removeFolder('a');
    expect(await Promise.all(keys.map((key) => store.get(key)))).toEqual(keys.map(() => undefined));
    expect(await read(store, 'ab/n0')).toEqual(bytes('ab/n0'));
  });

  test('does not see the blobs of a store beside it', async () => {
    await open('neighbour2').put('task/blob', bytes('theirs'));
    expect(await foldersOf(open('neighbour'))).toEqual([]);
  });

  test('refuses a key or folder of the wrong form', async () => {
    const store = fresh();
    for (const key of ['../blob', 'a/b/c', '/a', 'a', 'A/b', 'a/b\n']) {
      await expect(store.put(key, bytes('x'))).rejects.toThrow('A blob key must be');
      await expect(store.get(key)).rejects.toThrow('A blob key must be');
    }
    for (const folder of ['', '.', 'a/b']) await expect(store.removeFolder(folder)).rejects.toThrow('A blob folder');
  });
});

describe('folderStore', () => {
  test('makes its folder on the first write, for its owner alone', async () => {
    const directory = join(root, 'deep', 'private');
    const store = folderStore(directory);
    await store.get('task/blob');
    expect(existsSync(directory)).toBe(false);
    await store.put('task/blob', bytes('x'));
    const modes = ['', 'task', 'task/blob'].map(async (path) => (await stat(join(directory, path))).mode & 0o777);
    expect(await Promise.all(modes)).toEqual([0o700, 0o700, 0o600]);
  });

  test('shows a reader all of a blob or none while several workers write it', async () => {
    const store = folderStore(join(root, 'race'));
    const content = randomBytes(4_000_000);
    const sizes = new Set();
    let writing = true;
    const writes = Promise.all([1, 2, 3].map(() => store.put('task/blob', content))).finally(() => {
      writing = false;
    });
    while (writing) sizes.add((await store.get('task/blob'))?.length ?? content.length);
    await writes;
    expect([...sizes]).toEqual([content.length]);
    expect(await readdir(join(root, 'race', 'task'))).toEqual(['blob']);
  });

  test('leaves no draft when a write fails', async () => {
    await mkdir(join(root, 'blocked', 'task', 'blob'), { recursive: true });
    await expect(folderStore(join(root, 'blocked')).put('task/blob', bytes('x'))).rejects.toThrow();
    expect(await readdir(join(root, 'blocked', 'task'))).toEqual(['blob']);
  });

  test('rejects, and does not report a missing blob, when its path is a file', async () => {
    await writeFile(join(root, 'file'), '');
    await expect(folderStore(join(root, 'file')).get('task/blob')).rejects.toThrow('ENOTDIR');
  });
});

describe('s3Store', () => {
  const storeAt = (endpoint, options) =>
    s3Store({ bucket: 'blobs', client: new S3Client({ ...s3.config, endpoint, maxAttempts: 1 }), ...options });

  test('makes its own client from an endpoint and the credentials in the environment', async () => {
    const { endpoint, region, credentials } = s3.config;
    vi.stubEnv('AWS_EC2_METADATA_DISABLED', 'true');
    vi.stubEnv('AWS_PROFILE', undefined);
    vi.stubEnv('AWS_SESSION_TOKEN', undefined);
    vi.stubEnv('AWS_ACCESS_KEY_ID', credentials.accessKeyId);
    vi.stubEnv('AWS_SECRET_ACCESS_KEY', credentials.secretAccessKey);
    await s3Store({ bucket: s3.bucket, prefix: '/own/client/', endpoint, region }).put('task/blob', bytes('x'));
    expect(await read(s3Store({ bucket: s3.bucket, prefix: 'own/client', client }), 'task/blob')).toEqual(bytes('x'));
  });

  test('lists and removes across pages', async () => {
    const paging = new S3Client(s3.config);
    const twoToAPage = (next) => (args) => next({ ...args, input: { ...args.input, MaxKeys: 2 } });
    paging.middlewareStack.add(twoToAPage, { step: 'initialize' });
    const store = s3Store({ bucket: s3.bucket, prefix: 'paged', client: paging });
    const names = ['a', 'b', 'c', 'd', 'e'];
    for (const name of names) await store.put(`${name}/x`, bytes(name));
    for (const name of names) await store.put(`a/${name}`, bytes(name));
    expect(await foldersOf(store)).toEqual(names);
    await store.removeFolder('a');
    for (const name of [...names, 'x']) expect(await store.get(`a/${name}`)).toBeUndefined();
  });

  test('rejects, and does not report a missing blob, when the bucket is missing', async () => {
    await expect(s3Store({ bucket: 'absent', client }).get('task/blob')).rejects.toThrow(
      'Could not read s3://absent/belayer/task/blob: NoSuchBucket',
    );
  });

  test.each([
    ['never answers', () => {}],
    ['stops in mid-body', (_, response) => void response.writeHead(200, { 'content-length': 9 }).write('half')],
  ])('gives up on a service that %s', async (_, handle) => {
    await using server = await serve(handle);
    await expect(storeAt(server.url, { timeout: '200ms' }).get('task/blob')).rejects.toThrow('within 200ms');
  });

  test('rejects a body that is cut short', async () => {
    await using server = await serve((_, response) => {
      response.writeHead(200, { 'content-length': 9 }).write('half', () => response.destroy());
    });
    await expect(storeAt(server.url).get('task/blob')).rejects.toThrow('Could not read');
  });

  test.each([
    [{ bucket: 's3://blobs' }, "bucket must be a bucket's name"],
    [{ bucket: 'blobs', endpoint: 'localhost:9000' }, 'endpoint must be an http or https URL'],
    [{ bucket: 'blobs', client: {} }, 'client must be an S3Client'],
    [{ bucket: 'blobs', client: { send() {} }, region: 'eu-west-1' }, 'on that client instead'],
    [{ bucket: 'blobs', timeout: 5 }, 'timeout must be a duration'],
  ])('refuses %j at once', (options, message) => {
    expect(() => s3Store(options)).toThrow(message);
  });

  test('names the package to install when it is missing', async () => {
    vi.doMock('@aws-sdk/client-s3', () => Promise.reject(new Error('Cannot find package')));
    await expect(s3Store({ bucket: s3.bucket, client }).get('task/blob')).rejects.toThrow(
      'npm install @aws-sdk/client-s3',
    );
    vi.doUnmock('@aws-sdk/client-s3');
  });
});
