import { type Effect, type Program, type ProgramTable, UNLISTED } from '../shell/effects.js';
import type { Arg } from '../shell/words.js';
import { awk } from './awk.js';
import { DESTROYERS } from './destroyers.js';
import { git } from './git.js';
import { INTERPRETERS } from './interpreters.js';
import { ITERATORS } from './iterators.js';
import { READERS } from './readers.js';
import { sed } from './sed.js';
import { WRAPPERS } from './wrappers.js';
import { WRITERS } from './writers.js';

const TABLES: ProgramTable[] = [
  READERS,
  WRITERS,
  DESTROYERS,
  WRAPPERS,
  ITERATORS,
  INTERPRETERS,
  { git, sed, 'awk gawk mawk nawk': awk },
];

const PROGRAMS = new Map<string, Program>(
  TABLES.flatMap(Object.entries).flatMap(([names, program]) => names.split(' ').map((name) => [name, program])),
);

export function effectsOf(name: string, args: readonly Arg[]): Effect[] {
  const program = PROGRAMS.get(name);
  if (program) return program(args);
  // `python3.12`, `mkfs.ext4`, GNU's `gsed` and, where case is ignored, `RM` share the dangers of their family,
  // though never its place on the allow-list.
  const family = name.toLowerCase().replace(/(?<=^mkfs)\..*|(?<=[a-z])\d[\d.]{0,8}$/, '');
  const relative = PROGRAMS.get(family) ?? PROGRAMS.get(family.replace(/^g(?=find|xargs|sed|rm|tar|timeout)/, ''));
  return [UNLISTED, ...(relative?.(args) ?? [])];
}
