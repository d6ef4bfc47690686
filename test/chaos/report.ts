const SHOWN = 5;

/** How often each value occurs, as text. */
export function tally(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  const sorted = [...counts].sort(([, a], [, b]) => b - a);
  return sorted.map(([value, count]) => `${value}: ${count}`).join(', ') || 'none';
}

export function sum(items, countOf) {
  return items.reduce((total, item) => total + countOf(item), 0);
}

export function note(label, figure) {
  console.log(`      ${label}: ${figure}`);
}

/** Prints a check. One that fails makes the process exit with 1. */
export function check(label, figure, holds) {
  console.log(`${holds ? 'ok  ' : 'FAIL'}  ${label}: ${figure}`);
  if (!holds) process.exitCode = 1;
}

export function expectNone(label, offenders) {
  check(label, offenders.length, offenders.length === 0);
  for (const offender of offenders.slice(0, SHOWN)) console.log(`        ${JSON.stringify(offender)}`);
}

export function expectAtLeast(least, label, count) {
  check(label, count < least ? `${count}, of at least ${least}` : count, count >= least);
}
