/** Finds the HTTP response in a client's error. Each library keeps it in its own place. */
import { at, attempt, type HeaderMap, isObject, textAt, toHeaderMap } from './thrown.js';

const MAX_BODY_BYTES = 65_536;
const BODY_DEADLINE_MS = 2000;

export interface Reply {
  status: number;
  headers: HeaderMap;
  /** Parsed if it is JSON, else text. */
  body: unknown;
}

const STATUS = [
  'response.status', // axios, Octokit, ky, Google
  'response.statusCode', // got
  '$metadata.httpStatusCode', // AWS
  'statusCode', // Stripe, Slack, the AI SDK
  'status', // fetch, OpenAI, Anthropic
];
const HEADERS = ['response.headers', '$response.headers', 'responseHeaders', 'headers'];
const BODY = ['response.data', 'responseBody', 'data', 'response.body', 'error', 'body'];

/** By shape, since undici, node-fetch and Node itself each have their own class. */
export function isResponse(value: unknown): value is Response {
  return (
    typeof at(value, 'status') === 'number' &&
    typeof at(value, 'ok') === 'boolean' &&
    typeof at(value, 'arrayBuffer') === 'function'
  );
}

export async function replyOf(error: unknown): Promise<Reply | undefined> {
  // Octokit reports a request that got no answer as a 500 with no response.
  if (at(error, 'name') === 'HttpError' && at(error, 'request') && !at(error, 'response')) return undefined;
  const status = STATUS.map((path) => at(error, path)).find(isStatus);
  if (status === undefined) return undefined;
  const headers = toHeaderMap(HEADERS.map((path) => at(error, path)).find(isObject));
  return { status, headers, body: await bodyOf(error) };
}

function isStatus(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) >= 200 && (value as number) <= 599;
}

async function bodyOf(error: unknown): Promise<unknown> {
  if (isResponse(error)) return parse(await readHead(error));
  const kept = BODY.map((path) => attempt(() => asData(at(error, path)))).find(Boolean);
  const response = at(error, 'response');
  return parse(kept ?? (isResponse(response) ? await readHead(response) : undefined));
}

/** A body that a client has already read. Streams and other live objects are left alone. */
function asData(body: unknown): unknown {
  if (body instanceof ArrayBuffer || body instanceof Uint8Array) {
    return new TextDecoder().decode(new Uint8Array(body).subarray(0, MAX_BODY_BYTES));
  }
  const isData = typeof body === 'string' || Array.isArray(body) || textAt(body, 'constructor.name') === 'Object';
  return isData ? body : undefined;
}

function parse(body: unknown): unknown {
  return typeof body === 'string' && body.length <= MAX_BODY_BYTES ? (attempt(() => JSON.parse(body)) ?? body) : body;
}

/** As much of the body as comes within the limits. The rest is cancelled, which frees the connection. */
async function readHead(response: Response): Promise<string> {
  const reader = attempt(() => response.body?.getReader());
  if (!reader) return '';
  const chunks: Uint8Array[] = [];
  let timer: NodeJS.Timeout | undefined;
  const deadline = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), BODY_DEADLINE_MS);
  });
  try {
    // Empty chunks count too, or a stream of them would starve the timer.
    for (let bytes = 0; bytes < MAX_BODY_BYTES; ) {
      const chunk = (await Promise.race([reader.read(), deadline]))?.value;
      if (!(chunk instanceof Uint8Array)) break;
      chunks.push(chunk.subarray(0, MAX_BODY_BYTES - bytes));
      bytes += chunk.length || 1;
    }
  } catch {
    // The status already tells the failure; a body that breaks off only says less about it.
  }
  clearTimeout(timer);
  attempt(() => reader.cancel().catch(() => {}));
  return new TextDecoder().decode(Buffer.concat(chunks));
}
