import { Writable } from 'node:stream';

/** Sends whatever this process writes to `process.stdout` to stderr, and returns the only stream that still gets there. */
export function reserveStdout(): Writable {
  const write = process.stdout.write.bind(process.stdout);
  process.stdout.write = (...args: unknown[]): boolean => {
    Reflect.apply(process.stderr.write, process.stderr, args);
    // A writer that was told to wait would wait for a `drain` of the wrong stream.
    return true;
  };
  // A client that has gone takes stderr with it, and the task must still be ended.
  process.stderr.on('error', () => {});
  return new Writable({ write: (chunk, _encoding, done) => void write(chunk, done) });
}
