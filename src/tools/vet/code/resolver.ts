import type { Dialect } from './dialects.js';
import type { Expression, Outline } from './outline.js';

/** Stands for a member or module whose name is only known at run time. */
export const COMPUTED = '*';

/** Bounds on following aliases, which `node = node.next` would otherwise do for ever. */
const MAX_SEGMENTS = 4;
const MAX_MEANINGS = 256;
const MAX_PASSES = 32;

/** Tells which dotted names an expression may stand for, through imports, assignments and reflection. */
export class Resolver {
  readonly #dialect: Dialect;
  readonly #wildcards: readonly string[];
  readonly #aliases = new Map<string, Set<string>>();
  readonly #cache = new Map<Expression, string[]>();

  constructor({ bindings, wildcards }: Outline, dialect: Dialect) {
    this.#dialect = dialect;
    this.#wildcards = [...new Set(wildcards)];
    for (const { name } of bindings) this.#aliases.set(name, new Set());
    const imported = new Set(bindings.flatMap(({ value }) => (value.kind === 'module' ? [rootOf(value.name)] : [])));
    // Members of the program's own variables lead nowhere that the tables know.
    const isLocal = (name: string): boolean => this.#aliases.has(name) && !imported.has(name) && !this.#isListed(name);

    for (let pass = 0, grew = true; grew; pass++) {
      grew = false;
      for (const { name, value } of bindings) {
        const meanings = this.#aliases.get(name) as Set<string>;
        const before = meanings.size;
        this.#cache.clear();
        for (const meaning of this.names(value)) {
          const root = rootOf(meaning);
          if (root !== '' && !isLocal(root) && meaning.split('.').length <= MAX_SEGMENTS) meanings.add(meaning);
        }
        grew ||= meanings.size > before;
        if (meanings.size > MAX_MEANINGS || pass > MAX_PASSES) throw new RangeError('its aliases are too tangled');
      }
    }
    this.#cache.clear();
  }

  /** A method of an object that is not known has an empty root: `.unlink`. */
  names(expression: Expression): string[] {
    let names = this.#cache.get(expression);
    if (!names) {
      names = [...new Set(this.#resolve(expression).map(this.#dialect.canonical))];
      this.#cache.set(expression, names);
    }
    return names;
  }

  /** The program gives this name a value of its own, and no alias. */
  isOwn(name: string): boolean {
    return this.#aliases.get(name)?.size === 0;
  }

  /** Whether anything harmful can be reached through this name. */
  leadsToHarm(name: string): boolean {
    return name === this.#dialect.globals || containers(this.#dialect).has(name);
  }

  #isListed(name: string): boolean {
    return this.leadsToHarm(name) || this.#dialect.harms.has(name) || this.#dialect.loaders.includes(name);
  }

  #resolve(expression: Expression): string[] {
    switch (expression.kind) {
      case 'module':
        return [expression.name];
      case 'name': {
        const { name } = expression;
        const aliases = [...(this.#aliases.get(name) ?? [])];
        const starred = this.#wildcards.map((module) => `${module}.${name}`).filter((full) => this.#isListed(full));
        // A variable in one scope does not hide a builtin in another, so a builtin always keeps its own meaning.
        const keepsOwn = BUILTIN.test(name) || (aliases.length === 0 && starred.length === 0);
        const shadowsPackage = this.isOwn(name) && !BUILTIN.test(name) && this.#isListed(name);
        return [...aliases, ...starred, ...(keepsOwn && !shadowsPackage ? [name] : [])];
      }
      case 'member':
        return this.#members(expression.object, expression.property);
      case 'call':
        return this.names(expression.callee).flatMap((callee) => this.#result(callee, expression.args));
      default:
        return [];
    }
  }

  #members(object: Expression, property: Expression | undefined): string[] {
    const names = this.names(object);
    const key = property?.kind === 'text' ? property.value.slice(0, 100) : COMPUTED;
    // Past the bound only the last member matters, so a long chain costs no more than a short one.
    return (names.length > 0 ? names : ['']).map((name) => `${name.length > 200 ? '' : name}.${key}`);
  }

  #result(callee: string, [first, second]: Expression[]): string[] {
    const { loaders, getters, results } = this.#dialect;
    if (loaders.includes(callee)) {
      if (first?.kind !== 'text') return [COMPUTED];
      // `__import__('os.path')` returns `os`.
      return callee.endsWith('__import__') ? [first.value, rootOf(first.value)] : [first.value];
    }
    if (first && getters.includes(callee)) return this.#members(first, second);
    const result = results.get(callee);
    return result ? [result] : [];
  }
}

const BUILTIN = /^(eval|exec|getattr|__import__|Function|require|process|globalThis|global)$/;

function rootOf(name: string): string {
  return name.split('.', 1)[0] ?? '';
}

const CONTAINERS = new WeakMap<Dialect, Set<string>>();

function containers(dialect: Dialect): Set<string> {
  let names = CONTAINERS.get(dialect);
  if (!names) {
    const members = [...dialect.harms.keys(), ...dialect.loaders].filter((name) => name.includes('.'));
    names = new Set(members.map(rootOf));
    CONTAINERS.set(dialect, names);
  }
  return names;
}
