import { createHash } from 'node:crypto';

/** A number from 0 up to 1 that depends only on `names`, so that no draw is changed by the order of events. */
export function draw(...names) {
  return createHash('sha256').update(JSON.stringify(names)).digest().readUInt32BE() / 2 ** 32;
}

/** One key of `weights`, each as likely as its weight. */
export function pick(weights, ...names) {
  let left = draw('pick', ...names) * Object.values(weights).reduce((sum, weight) => sum + weight);
  return Object.keys(weights).find((key) => {
    left -= weights[key];
    return left < 0;
  });
}
