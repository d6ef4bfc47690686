import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const CACHE = fileURLToPath(new URL('../../node_modules/.cache/rclone', import.meta.url));

async function findRclone() {
  const cached = join(CACHE, 'bin', 'rclone');
  const onPath = (process.env.PATH ?? '').split(delimiter).map((folder) => join(folder, 'rclone'));
  const found = [...onPath, cached].find((path) => existsSync(path));
  if (found) return found;
  const install = [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    CACHE,
    '--override-channels',
    '-c',
    'conda-forge',
    'rclone',
  ];
  await promisify(execFile)('micromamba', install).catch((cause) => {
    throw new Error('The S3 tests need rclone 1.65 or later. Put it on PATH, or micromamba to install it with.', {
      cause,
    });
  });
  return cached;
}

/** A real S3 server on loopback with one empty bucket. `config` is all that an `S3Client` needs to reach it. */
export async function startS3() {
  const rclone = await findRclone();
  const root = await mkdtemp(join(tmpdir(), 'belayer-s3-'));
  const bucket = 'blobs';
  await mkdir(join(root, bucket));
  const credentials = { accessKeyId: 'test-access-key', secretAccessKey: 'test-secret-key' };
  const authKey = `${credentials.accessKeyId},${credentials.secretAccessKey}`;
  const args = ['serve', 's3', root, '--addr', '127.0.0.1:0', '--auth-key', authKey, '--config', ''];
  const server = spawn(rclone, args, { stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(server, 'close');
  const close = async () => {
    server.kill('SIGKILL');
    await exited;
    await rm(root, { recursive: true, force: true });
  };
  const endpoint = await new Promise((resolve, reject) => {
    const log = [];
    createInterface(server.stderr).on('line', (line) => {
      log.push(line);
      const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(line) ?? [];
      if (url) resolve(url);
    });
    exited.then(() => reject(new Error(`rclone (1.65 or later is needed) did not start:\n${log.join('\n')}`)), reject);
  });
  return { bucket, config: { endpoint, region: 'us-east-1', credentials, forcePathStyle: true }, close };
}
