/**
 * Measures a running command as a whole. The kernel's own limits are not enough: those on memory apply to each
 * process alone, the one on processes does not apply to root, and a worker can seldom make control groups.
 */
import { execFile } from 'node:child_process';
import { closeSync, openSync, readdirSync, readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import type { Settings } from './settings.js';

export type Excess = 'memory' | 'processes';

export interface Gauge {
  intervalMs: number;
  excess(): Excess | undefined | Promise<Excess | undefined>;
  close?(): void;
}

type Limits = Settings['limits'];

/** In kB. Pages of files are left out: the kernel can drop them whenever it likes. */
const MEMORY_FIELDS = 'RssAnon|RssShmem|VmSwap';

/**
 * Reads the `/proc` of the sandbox whose first process is `pid`, which lists its processes and no others. The reads
 * are synchronous because they never touch a disk, and must not queue behind the worker's other work.
 */
export function namespaceGauge(pid: number, limits: Limits): Gauge {
  // Opened before the command runs, so that nothing it does can take the view away.
  const folder = openSync(`/proc/${pid}/root/proc`, 'r');
  const proc = `/proc/self/fd/${folder}`;
  const read = (path: string): string => {
    try {
      return readFileSync(`${proc}/${path}`, 'latin1');
    } catch {
      // The process has ended, or keeps its memory map to itself.
      return '';
    }
  };

  return {
    intervalMs: 25,
    close: () => closeSync(folder),
    excess() {
      const ids = readdirSync(proc).filter((name) => /^\d+$/.test(name));
      if (ids.length > limits.processes) return 'processes';
      const statuses = ids.map((id) => read(`${id}/status`)).join('');
      if (fields(statuses, 'Threads') > limits.processes) return 'processes';
      if (fields(statuses, MEMORY_FIELDS) <= limits.memoryMb * 1024) return undefined;
      // That sum counts a page once for each fork that shares it. The exact one is slow, so it only confirms.
      const shares = ids.map((id) => {
        const rollup = read(`${id}/smaps_rollup`);
        if (rollup.includes('Pss_Anon')) return fields(rollup, 'Pss_Anon|Pss_Shmem|SwapPss');
        return fields(read(`${id}/status`), MEMORY_FIELDS);
      });
      return sum(shares) > limits.memoryMb * 1024 ? 'memory' : undefined;
    },
  };
}

/** Asks `ps` about a process group. Coarser: it counts no threads, and misses a process that leaves the group. */
export function groupGauge(group: number, limits: Limits): Gauge {
  return {
    intervalMs: 250,
    async excess() {
      // A fork bomb can keep `ps` from starting, and a slim image has none. The time limit still holds.
      const listing = await promisify(execFile)('/bin/ps', ['-A', '-o', 'pgid=', '-o', 'rss=']).catch(() => undefined);
      const rows = listing?.stdout.split('\n').map((line) => line.trim().split(/\s+/).map(Number)) ?? [];
      const sizes = rows.filter(([id]) => id === group).map(([, kb = 0]) => kb);
      if (sizes.length > limits.processes) return 'processes';
      return sum(sizes) > limits.memoryMb * 1024 ? 'memory' : undefined;
    },
  };
}

function fields(text: string, names: string): number {
  return sum([...text.matchAll(new RegExp(`^(?:${names}):\\s+(\\d+)`, 'gm'))].map((match) => Number(match[1])));
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
