import { createHash } from 'node:crypto';

/** `size` line numbers out of `total`, from 1 and in order: those whose hash with the seed is lowest. */
export function sample(total: number, size: number, seed: string): number[] {
  return Array.from({ length: total }, (_, index) => index + 1)
    .map((line) => ({ line, rank: createHash('sha256').update(`${seed}:${line}`).digest().readUIntBE(0, 6) }))
    .sort((a, b) => a.rank - b.rank)
    .slice(0, size)
    .map(({ line }) => line)
    .sort((a, b) => a - b);
}
