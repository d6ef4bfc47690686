#!/usr/bin/env node
import { inspect } from 'node:util';
import { CommanderError } from 'commander';
import { EXIT, exitCodeOf } from './exit.js';
import { plainLines } from './print.js';
import { createProgram } from './program.js';

// The reader has gone, as `head` does.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : EXIT.error));

try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
  } else {
    const text = process.env.BELAYER_DEBUG || !(error instanceof Error) ? inspect(error) : error.message;
    console.error(`error: ${plainLines(text)}`);
    process.exitCode = exitCodeOf(error);
  }
}

// An app may hold sockets or timers that would keep the process alive after its command is done.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
process.exit();
