import { createRequire } from 'node:module';
import { dirname } from 'node:path';

const require = createRequire(import.meta.url);

/** Belayer's own package.json. */
export const manifest: { version: string } = require('belayer/package.json');

export const packageRoot: string = dirname(require.resolve('belayer/package.json'));
