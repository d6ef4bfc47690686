#!/usr/bin/env node
import { EXIT } from './exit.js';
import { runCommandLine } from './program.js';

// The reader has gone, as `head` does.
process.stdout.on('error', (error: NodeJS.ErrnoException) => process.exit(error.code === 'EPIPE' ? 0 : EXIT.error));

await runCommandLine(process.argv.slice(2));

// An app may hold sockets or timers that would keep the process alive after its command is done.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
process.exit();
