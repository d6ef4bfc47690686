/** Starts one command, holds it to its limits, and sees that nothing of it is left. */
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, constants as fileFlags, openSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { Socket } from 'node:net';
import { constants } from 'node:os';
import { join } from 'node:path';
import type { Duplex, Readable } from 'node:stream';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { CONTROL_FD, type Enclosure, INFO_FD, RESULT_FD } from './boundary.js';
import { Capture, type Captured } from './capture.js';
import { MB, type Settings } from './settings.js';
import { type Excess, type Gauge, groupGauge, namespaceGauge } from './usage.js';

export interface Launch extends Enclosure {
  argv: string[];
  cwd: string;
  env: Record<string, string>;
  scratch: string;
  stdin?: string;
  /** Opens `RESULT_FD` to the command. */
  wantsResult?: boolean;
}

export interface Outcome {
  /** As in a shell, 128 + n means signal n. */
  exitCode: number;
  /** The limit at which the command was killed, or `blindness` if its usage could no longer be measured. */
  killedFor?: Excess | 'time' | 'blindness';
  stdout: Captured;
  stderr: Captured;
  result: Captured;
}

export const START_DEADLINE_MS = 30_000;
const DRAIN_DEADLINE_MS = 1000;

/** Rejects with the signal's reason if it aborts. Any other rejection means that the command did not run. */
export async function supervise(launch: Launch, settings: Settings, signal?: AbortSignal): Promise<Outcome> {
  const { child, streams } = await start(launch, settings);
  const exited = once(child, 'exit') as Promise<[number | null, NodeJS.Signals]>;
  const control = child.stdio[CONTROL_FD] as Duplex;
  const stdout = collect(streams.stdout, settings);
  const stderr = collect(streams.stderr, settings);
  const result = collect(child.stdio[RESULT_FD] as Readable | null, settings);
  // A command may end without reading what it is sent.
  for (const stream of [control, child.stdin]) stream?.on('error', () => {});

  const group = -(child.pid as number);
  let victim = group;
  let gauge: Gauge | undefined;
  let reason: Outcome['killedFor'];
  let fault: unknown;
  const over = new AbortController();
  const ended = exited.finally(() => over.abort());
  const within = (ms: number): AbortSignal => firstOf(over.signal, signal, ms);

  try {
    await once(control, 'data', { signal: within(START_DEADLINE_MS) });
    // Killing the first process of a namespace kills the rest, and the launcher exits only when they are gone.
    if (launch.namespaced) victim = await firstProcess(child);
    gauge = launch.namespaced ? namespaceGauge(victim, settings.limits) : groupGauge(-group, settings.limits);
    // If the machine runs out of memory the kernel is to pick the command, not the worker. Only Linux has this file.
    await writeFile(`/proc/${Math.abs(victim)}/oom_score_adj`, '1000').catch(() => {});
    signal?.throwIfAborted();
    control.write('\n');
    child.stdin?.end(launch.stdin);
    reason = await watch(gauge, within(settings.timeoutMs)).catch(() => 'blindness');
  } catch (error) {
    fault = error;
  }

  const running = !over.signal.aborted;
  if (running) kill(victim);
  const [code, killedBy] = await ended;
  if (!launch.namespaced) kill(group);
  gauge?.close?.();
  control.destroy();

  const exitCode = code ?? 128 + constants.signals[killedBy];
  const [out, err, returned] = await Promise.all([stdout(), stderr(), result()]);
  // A command may end by itself in the instant before the kill, and then its own exit code stands.
  const killedFor = running && exitCode === 128 + constants.signals.SIGKILL ? reason : undefined;
  if (signal?.aborted && (fault || killedFor)) throw signal.reason;
  if (fault) throw new Error(err.kept.toString().trim() || 'the launcher did not report back', { cause: fault });
  return { exitCode, killedFor, stdout: out, stderr: err, result: returned };
}

/**
 * The parent of the command, and under bubblewrap the first process of its namespace. It waits for the worker's word,
 * so that no command runs unwatched, and stays to turn the command's end into an exit code.
 */
function keeper({ namespaced }: Launch, { limits }: Settings): string {
  // The gauge enforces the limits. These are the kernel's backstops, loose enough that the gauge is normally first.
  // `-d` and not `-v`: Node reserves gigabytes of address space that it never uses.
  const backstops = `ulimit -c 0; ulimit -d ${(limits.memoryMb * 2 + 512) * 1024}`;
  // Outside a user namespace the kernel would count all of the user's processes.
  const processes = namespaced ? `ulimit -u ${limits.processes * 2}` : '';
  // The control socket closes when the worker dies. Bubblewrap notices that by itself.
  const lifeline = namespaced ? '' : `{ read -r <&${CONTROL_FD}; kill -KILL 0; } >&- 9>&- ${RESULT_FD}>&- &`;
  // Whatever the worker inherited from its own parent would otherwise be open inside the sandbox.
  const closeOthers = `for fd in /dev/fd/*; do fd=\${fd##*/}; ((fd > ${CONTROL_FD})) && eval "exec $fd>&-"; done`;
  return `${closeOthers}
echo >&${CONTROL_FD} && read -r <&${CONTROL_FD} || exit
exec 9>&2 2>/dev/null
${lifeline}
(
  ${backstops}
  ${processes}
  exec nice -n 10 "$@" 2>&9 9>&- ${CONTROL_FD}>&-
)
exit $?`;
}

async function start(
  launch: Launch,
  settings: Settings,
): Promise<{ child: ChildProcess; streams: { stdout: Socket; stderr: Socket } }> {
  const { launcher, argv, cwd, env, scratch, namespaced, stdin, wantsResult } = launch;
  // Node's own "pipes" are sockets, on which `echo > /dev/stderr` fails.
  await promisify(execFile)('mkfifo', ['stdout', 'stderr'], { cwd: scratch });
  const [stdout, stderr] = [openPipe(join(scratch, 'stdout')), openPipe(join(scratch, 'stderr'))];
  const [program, ...args] = [...launcher, '/bin/bash', '--norc', '-c', keeper(launch, settings), 'keeper', ...argv];
  const pipeIf = (wanted: unknown): 'pipe' | 'ignore' => (wanted ? 'pipe' : 'ignore');
  try {
    const stdio = [pipeIf(stdin), stdout.writer, stderr.writer, pipeIf(wantsResult), pipeIf(true), pipeIf(namespaced)];
    const child = spawn(program as string, args, { cwd, env, stdio, detached: true });
    await once(child, 'spawn');
    return { child, streams: { stdout: stdout.reader, stderr: stderr.reader } };
  } catch (error) {
    for (const { reader } of [stdout, stderr]) reader.destroy();
    throw error;
  } finally {
    for (const { writer } of [stdout, stderr]) closeSync(writer);
  }
}

function openPipe(path: string): { reader: Socket; writer: number } {
  const fd = openSync(path, fileFlags.O_RDONLY | fileFlags.O_NONBLOCK);
  return { writer: openSync(path, 'w'), reader: new Socket({ fd, writable: false }) };
}

async function firstProcess(child: ChildProcess): Promise<number> {
  const info = (await json(child.stdio.at(INFO_FD) as Readable)) as { 'child-pid': number };
  return info['child-pid'];
}

/** Resolves with the limit that the command passes, or with `time` once `until` aborts. */
async function watch(gauge: Gauge, until: AbortSignal): Promise<Excess | 'time'> {
  while (await sleep(gauge.intervalMs, true, { signal: until }).catch(() => false)) {
    const excess = await gauge.excess();
    if (excess) return excess;
  }
  return 'time';
}

/** Starts reading. Call what it returns once the command has ended. */
function collect(stream: Readable | null, { limits }: Settings): () => Promise<Captured> {
  const capture = new Capture(limits.outputMb * MB);
  const closed = new Promise((resolve) => stream?.on('close', resolve) ?? resolve(undefined));
  stream?.on('data', (chunk) => capture.write(chunk)).on('error', () => {});
  return async () => {
    // Without a namespace, a process that left the group can hold the pipe open for ever.
    const deadline = setTimeout(() => setImmediate(() => stream?.destroy()), DRAIN_DEADLINE_MS);
    await closed;
    clearTimeout(deadline);
    return capture.end();
  };
}

/** Not `AbortSignal.any` of `AbortSignal.timeout`: on Node 20 the garbage collector can take that timer away. */
function firstOf(over: AbortSignal, cancelled: AbortSignal | undefined, ms: number): AbortSignal {
  const first = new AbortController();
  const timer = setTimeout(() => first.abort(), ms);
  first.signal.addEventListener('abort', () => clearTimeout(timer));
  for (const source of [over, cancelled]) {
    if (source?.aborted) first.abort();
    source?.addEventListener('abort', () => first.abort(), { signal: first.signal });
  }
  return first.signal;
}

function kill(pid: number): void {
  try {
    process.kill(pid, 'SIGKILL');
  } catch {
    // It has just ended by itself.
  }
}
