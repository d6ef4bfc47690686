import { createOpenAI } from '@ai-sdk/openai';
import Anthropic from '@anthropic-ai/sdk';
import { PutObjectCommand, S3Client } from '@aws-sdk/client-s3';
import * as grpc from '@grpc/grpc-js';
import { request } from '@octokit/request';
import { generateText } from 'ai';
import axios from 'axios';
import OpenAI from 'openai';
import Stripe from 'stripe';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { classify } from '../../activities/failure/classify.js';
import { describeForLog } from '../../activities/failure/redact.js';
import { serve } from '../support/http.js';

const KEY = 'plainwordsnopatternknows';
const messages = [{ role: 'user', content: 'Hello' }];
const prompt = [{ role: 'user', content: [{ type: 'text', text: 'Hello' }] }];

/** Nothing listens on a port below those that the system hands out, and fetch does not bar this one. */
const CLOSED = { url: 'http://127.0.0.1:4', port: 4 };

const model = (url) => createOpenAI({ baseURL: url, apiKey: KEY }).chat('m');
const limit = (timeout) => timeout && AbortSignal.timeout(timeout);

/** Each makes one write, with its own retries off. */
const clients = {
  fetch: ({ url, timeout }) => fetch(url, { method: 'POST', signal: limit(timeout) }),
  axios: ({ url, timeout }) => axios.post(url, {}, { timeout, proxy: false }),
  octokit: ({ url, timeout }) => request('POST /issues', { baseUrl: url, request: { signal: limit(timeout) } }),
  stripe: ({ port, timeout }) =>
    new Stripe(KEY, { host: '127.0.0.1', port, protocol: 'http', maxNetworkRetries: 0, timeout }).refunds.create({}),
  openai: ({ url, timeout }) =>
    new OpenAI({ baseURL: url, apiKey: KEY, maxRetries: 0, timeout }).chat.completions.create({ model: 'm', messages }),
  anthropic: ({ url, timeout, stream }) =>
    new Anthropic({ baseURL: url, apiKey: KEY, maxRetries: 0, timeout }).messages.create({
      model: 'm',
      max_tokens: 1,
      messages,
      stream,
    }),
  aws: ({ url, timeout, maxAttempts = 1 }) =>
    new S3Client({
      endpoint: url,
      region: 'us-east-1',
      credentials: { accessKeyId: 'id', secretAccessKey: KEY },
      forcePathStyle: true,
      maxAttempts,
    }).send(new PutObjectCommand({ Bucket: 'b', Key: 'k', Body: 'x' }), { abortSignal: limit(timeout) }),
  aiSdk: ({ url, timeout }) => model(url).doGenerate({ prompt, abortSignal: limit(timeout) }),
};

const settled = (promise) => promise.catch((error) => error);

async function verdictFrom(client, reply, options) {
  await using server = await serve(typeof reply === 'function' ? reply : () => reply);
  return await classify(await settled(clients[client]({ ...server, ...options })));
}

const shows = (kind, nothingHappened, rest) => ({ failure: { kind }, nothingHappened, ...rest });
const awsError = (code, message = 'No.') => `<Error><Code>${code}</Code><Message>${message}</Message></Error>`;

describe.each(Object.keys(clients))('%s', (client) => {
  const body = client === 'aws' ? awsError('Odd', 'Not now.') : { error: { message: 'Not now.' }, message: 'Not now.' };

  test.each([
    [401, 'auth', true],
    [404, 'rejected', true],
    [429, 'rate_limit', true],
    [503, 'server_error', false],
  ])('%i is %s, with the words and the wait of the receiver', async (status, kind, nothingHappened) => {
    expect(await verdictFrom(client, { status, body, headers: { 'retry-after': '3' } })).toMatchObject({
      failure: { kind, code: `HTTP_${status}`, httpStatus: status, message: expect.stringContaining('Not now.') },
      nothingHappened,
      retryAfterMs: 3000,
    });
  });

  test("a proxy's error page leaves doubt, and is not passed on", async () => {
    const page = '<!DOCTYPE html><html><head><title>Bad gateway</title></head><body><p>nginx</body></html>';
    const verdict = await verdictFrom(client, { status: 502, body: page, headers: { 'content-type': 'text/html' } });
    expect(verdict).toMatchObject(shows('server_error', false));
    expect(verdict.failure.message).not.toMatch(/<|nginx/);
  });

  test('a refused connection shows that nothing happened', async () => {
    const { failure, nothingHappened } = await classify(await settled(clients[client](CLOSED)));
    expect([failure.kind, failure.code, failure.httpStatus]).toEqual(['network', 'ECONNREFUSED', undefined]);
    expect(nothingHappened).toBe(true);
  });

  test('a reset leaves doubt', async () => {
    expect(await verdictFrom(client, (_, response) => void response.destroy())).toMatchObject(shows('network', false));
  });

  test('a timeout leaves doubt', async () => {
    expect(await verdictFrom(client, () => {}, { timeout: 30 })).toMatchObject(shows('timeout', false));
  });
});

describe('what providers mean by a status', () => {
  const error = (status, error, headers) => ({ status, body: { error: { message: 'No.', ...error } }, headers });
  const secondary = { status: 403, body: { message: 'You have exceeded a secondary rate limit.' } };
  const spendCap = { type: 'rate_limit_error', details: { error_code: 'enforced_spend_limit_reached' } };
  const noRetry = { 'stripe-should-retry': 'false' };

  test.each([
    ['octokit', 'a secondary limit', secondary, shows('rate_limit', true, { retryAfterMs: 60_000 })],
    ['octokit', 'a missing permission', { status: 403, body: { message: 'Not accessible' } }, shows('auth', true)],
    ['openai', 'no credit', error(429, { type: 'insufficient_quota' }), shows('quota', true)],
    ['aiSdk', 'no credit', error(429, { code: 'insufficient_quota' }), shows('quota', true)],
    ['aiSdk', 'a quota per minute', error(429, { message: 'Quota exceeded per minute' }), shows('rate_limit', true)],
    ['aiSdk', 'a success that is not JSON', { status: 200, body: 'oops' }, shows('server_error', false)],
    ['anthropic', 'overload', error(529, { type: 'overloaded_error' }), shows('server_error', false)],
    ['anthropic', 'the spend cap', error(429, spendCap), shows('quota', true)],
    ['anthropic', 'no credit', error(400, { message: 'Your credit balance is too low.' }), shows('quota', true)],
    ['stripe', 'throttling by 400', error(400, { code: 'rate_limit' }), shows('rate_limit', true)],
    ['stripe', 'a declined card', error(402, { type: 'card_error', code: 'card_declined' }), shows('rejected', true)],
    ['stripe', 'a key in use', error(409, { code: 'idempotency_key_in_use' }), shows('server_error', false)],
    ['stripe', 'a key with other input', error(400, { type: 'idempotency_error' }), shows('rejected', true)],
    ['stripe', 'a stored 500', error(500, {}, noRetry), shows('server_error', false, { retryable: false })],
    ['aws', 'throttling by 400', { status: 400, body: awsError('ThrottlingException') }, shows('rate_limit', true)],
    ['aws', 'throttling by 503', { status: 503, body: awsError('SlowDown') }, shows('rate_limit', false)],
    ['aws', 'a timeout by 400', { status: 400, body: awsError('RequestTimeout') }, shows('timeout', false)],
    ['aws', 'an expired token', { status: 400, body: awsError('ExpiredToken') }, shows('auth', true)],
  ])('%s: %s', async (client, _, reply, expected) => {
    expect(await verdictFrom(client, reply)).toMatchObject(expected);
  });

  test('anthropic: overload in the middle of a stream', async () => {
    const body = 'event: error\ndata: {"type":"error","error":{"type":"overloaded_error"}}\n\n';
    await using server = await serve(() => ({ body, headers: { 'content-type': 'text/event-stream' } }));
    const stream = await clients.anthropic({ ...server, stream: true });
    expect(await classify(await settled(stream[Symbol.asyncIterator]().next()))).toMatchObject(
      shows('server_error', false),
    );
  });
});

describe('a refusal that follows an earlier request leaves doubt', () => {
  test.each(['fetch', 'axios'])('%s, after a redirect', async (client) => {
    const reply = (_, __, count) =>
      count === 1 ? { status: 303, headers: { location: '/receipt' } } : { status: 404 };
    expect(await verdictFrom(client, reply)).toMatchObject(shows('rejected', false));
  });

  test('axios, after a redirect to a closed port', async () => {
    const verdict = await verdictFrom('axios', { status: 303, headers: { location: CLOSED.url } });
    expect(verdict).toMatchObject(shows('network', false));
  });

  test('stripe, after the retry that cannot be turned off', async () => {
    await using server = await serve(() => server.close());
    expect(await classify(await settled(clients.stripe(server)))).toMatchObject(shows('network', false));
    expect(server.requests).toHaveLength(1);
  });

  test("aws, after the client's own retry", async () => {
    const reply = (_, __, count) => ({ status: count === 1 ? 500 : 403, body: awsError('Odd') });
    expect(await verdictFrom('aws', reply, { maxAttempts: 2 })).toMatchObject(shows('auth', false));
  });

  test.each([
    [500, false],
    [429, true],
  ])('the AI SDK, whose RetryError holds a %i and a 429', async (first, nothingHappened) => {
    const headers = { 'retry-after-ms': '1' };
    await using server = await serve((_, __, count) => ({ status: count === 1 ? first : 429, headers }));
    const thrown = await settled(generateText({ model: model(server.url), messages, maxRetries: 1 }));
    expect(thrown.name).toBe('AI_RetryError');
    expect(await classify(thrown)).toMatchObject(shows('rate_limit', nothingHappened));
  });
});

describe('a credential that the receiver echoes', () => {
  test.each([
    ['a bearer token', { headers: { authorization: `Bearer ${KEY}` } }],
    ['a header', { headers: { 'X-Shop-Key': KEY } }],
    ['a cookie', { headers: { cookie: `theme=dark; sid=${KEY}` } }],
    ['a password', { auth: { username: 'ann', password: KEY } }],
    ['a query parameter', { params: { key: KEY } }],
    ['a field of the body', { data: { client_secret: KEY } }],
  ])('is in neither the verdict nor the log when it was %s', async (_, config) => {
    await using server = await serve(() => ({ status: 401, body: { message: `We do not know ${KEY} here.` } }));
    const thrown = await settled(axios({ url: server.url, method: 'POST', proxy: false, ...config }));
    const wrapped = new Error('The refund failed.', { cause: thrown });
    expect((await classify(wrapped)).failure.message).toBe('HTTP 401 Unauthorized: We do not know [redacted] here.');
    expect(describeForLog(wrapped)).toContain('We do not know [redacted] here.');
    expect(describeForLog(wrapped)).not.toContain(KEY);
  });
});

describe('gRPC', () => {
  const json = { to: (value) => Buffer.from(JSON.stringify(value)), from: (bytes) => JSON.parse(bytes) };
  const server = new grpc.Server();
  let client;

  beforeAll(async () => {
    const handle = ({ request }, reply) => {
      const metadata = grpc.Metadata.fromHttp2Headers(request.trailers ?? {});
      if (request.code) reply({ code: request.code, details: 'Not now.', metadata });
      else if (request.bytes) reply(null, 'x'.repeat(request.bytes));
    };
    server.register('/shop/Refund', handle, json.to, json.from, 'unary');
    const port = await new Promise((resolve, reject) => {
      const insecure = grpc.ServerCredentials.createInsecure();
      server.bindAsync('127.0.0.1:0', insecure, (error, port) => (error ? reject(error) : resolve(port)));
    });
    client = new grpc.Client(`ipv4:127.0.0.1:${port}`, grpc.credentials.createInsecure(), {
      'grpc.enable_retries': 0,
      'grpc.enable_http_proxy': 0,
      'grpc.max_receive_message_length': 100,
    });
  });

  afterAll(() => {
    client.close();
    server.forceShutdown();
  });

  const call = (request, options = {}) =>
    new Promise((resolve) => client.makeUnaryRequest('/shop/Refund', json.to, json.from, request, options, resolve));

  test.each([
    ['CANCELLED', 'timeout', false],
    ['UNKNOWN', 'server_error', false],
    ['INVALID_ARGUMENT', 'rejected', true],
    ['PERMISSION_DENIED', 'auth', true],
    ['RESOURCE_EXHAUSTED', 'rate_limit', true],
    ['ABORTED', 'rejected', true],
    ['INTERNAL', 'server_error', false],
    ['UNAVAILABLE', 'network', false],
    ['UNAUTHENTICATED', 'auth', true],
  ])('%s is %s', async (name, kind, nothingHappened) => {
    const verdict = await classify(await call({ code: grpc.status[name] }));
    expect(verdict).toMatchObject({ failure: { kind, code: `GRPC_${name}` }, nothingHappened });
  });

  test('a passed deadline leaves doubt', async () => {
    expect(await classify(await call({}, { deadline: Date.now() + 30 }))).toMatchObject(shows('timeout', false));
  });

  test('an oversize reply is not throttling, and leaves doubt', async () => {
    expect(await classify(await call({ bytes: 1000 }))).toMatchObject(shows('rejected', false));
  });

  test('pushback is a wait hint', async () => {
    const thrown = await call({ code: grpc.status.UNAVAILABLE, trailers: { 'grpc-retry-pushback-ms': '250' } });
    expect((await classify(thrown)).retryAfterMs).toBe(250);
  });
});
