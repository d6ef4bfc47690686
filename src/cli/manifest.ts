import { createRequire } from 'node:module';

/** Belayer's own package.json. */
export const manifest: { version: string } = createRequire(import.meta.url)('belayer/package.json');
