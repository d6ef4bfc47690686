import type { VetCall, VetOptions, VetRule, Vetting } from './vetting.js';

/** Characters of source in one vetting, counting text that is parsed again, such as the script of `bash -c`. */
export const MAX_LENGTH = 100_000;
/** Commands that start commands, and scripts within scripts. */
export const MAX_DEPTH = 32;
const MAX_REASONS = 10;

class PastLimit extends Error {}

/** What one vetting has found so far, across every language that its source nests. */
export class Findings {
  readonly #dangers = new Set<string>();
  readonly #changes = new Set<string>();
  readonly #rules: readonly VetRule[];
  #length = 0;
  #depth = 0;

  private constructor(rules: readonly VetRule[]) {
    this.#rules = rules;
  }

  /** Fails closed: whatever stops `inspect`, the verdict is `dangerous`. */
  static collect(options: VetOptions | undefined, source: unknown, inspect: (findings: Findings) => void): Vetting {
    const findings = new Findings(options?.rules ?? []);
    try {
      if (typeof source !== 'string') throw new TypeError(`expected a string, got ${typeof source}`);
      inspect(findings);
    } catch (error) {
      findings.dangerous(error instanceof PastLimit ? error.message : `It cannot be vetted: ${messageOf(error)}.`);
    }
    if (findings.#dangers.size > 0) return { verdict: 'dangerous', reasons: listed(findings.#dangers) };
    if (findings.#changes.size > 0) return { verdict: 'ordinary', reasons: listed(findings.#changes) };
    return { verdict: 'read_only', reasons: [] };
  }

  dangerous(reason: string): void {
    this.#dangers.add(reason);
  }

  ordinary(reason: string): void {
    this.#changes.add(reason);
  }

  /** Runs `inspect` one level deeper, on `length` more characters of source. */
  descend(length: number, inspect: () => void): void {
    this.#length += length;
    if (this.#length > MAX_LENGTH) throw new PastLimit(`It is too long to vet: over ${MAX_LENGTH} characters.`);
    if (++this.#depth > MAX_DEPTH) throw new PastLimit(`It is nested too deeply to vet: over ${MAX_DEPTH} levels.`);
    inspect();
    this.#depth--;
  }

  /** Puts a call to the user's rules. True if one allows it, and the built-in verdict is to be dropped. */
  allows(call: VetCall): boolean {
    let allowed = false;
    for (const rule of this.#rules) {
      try {
        const ruling: { dangerous?: unknown; allow?: unknown } | undefined = rule(call);
        if (!ruling) continue;
        if (typeof ruling.dangerous === 'string') this.dangerous(ruling.dangerous);
        else if (ruling.allow === 'read_only' || ruling.allow === 'ordinary') allowed = true;
        else
          throw new TypeError('it must return { dangerous: reason }, { allow: verdict } or undefined, synchronously');
        if (ruling.allow === 'ordinary') this.ordinary(`A rule allows ${quoted(call.name)} as ordinary.`);
      } catch (error) {
        this.dangerous(`A vetting rule failed on ${quoted(call.name)}: ${messageOf(error)}.`);
      }
    }
    return allowed;
  }
}

/** Source text as a reason shows it: short, on one line, and with nothing that a terminal would obey. */
export function quoted(text: string): string {
  return `\`${plain(text, 60)}\``;
}

export function plain(text: string, length = 160): string {
  const shown = text.slice(0, length).replace(/[\p{C}\s]+/gu, ' ');
  return text.length > length ? `${shown}…` : shown;
}

function messageOf(error: unknown): string {
  return plain(error instanceof Error ? error.message : 'something other than an Error was thrown').replace(/\.$/, '');
}

function listed(reasons: Set<string>): string[] {
  const more = reasons.size - MAX_REASONS;
  return more > 0 ? [...[...reasons].slice(0, MAX_REASONS), `And ${more} more.`] : [...reasons];
}
