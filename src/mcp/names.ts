import { createHash } from 'node:crypto';

const LEGAL = /^[\w-]{1,64}$/;

export function withLegalCharacters(text: string): string {
  return text.replace(/[^\w-]/g, '_');
}

/**
 * The name that the model sees: `<server>_<tool>`, or a look-alike with a hash if that is taken or a provider would
 * refuse it. It does not depend on the server's other tools, so one that is added later renames nothing.
 */
export function exposedName(server: string, remote: string, taken: ReadonlySet<string>): string {
  const plain = `${server}_${remote}`;
  if (LEGAL.test(plain) && !taken.has(plain)) return plain;
  const hash = createHash('sha256').update(`${server}/${remote}`).digest('hex').slice(0, 8);
  return `${withLegalCharacters(plain).slice(0, 55)}_${hash}`;
}
