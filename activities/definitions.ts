/** What an app is made of. `src/define.ts` checks and builds these; activities run them. */
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { DataConverter } from '@temporalio/common';
import type { Cause, Decision, Effect, Json, Observation, Request, Scope, Stored } from '../workflows/contract.js';
import type { Duration } from '../workflows/duration.js';
import type { RetryOptions } from '../workflows/rules/backoff.js';
import type { BlobStore } from './storage/blob-store.js';

export type Awaitable<T> = T | PromiseLike<T>;

export interface JsonSchema {
  '~standard'?: never;
  [keyword: string]: unknown;
}

/** A Standard Schema that can also give its JSON Schema (zod 4, ArkType and others), or plain JSON Schema. */
export type Schema<T = unknown> = StandardSchemaV1<unknown, T> | JsonSchema;

/** What a receiver says is left of its quota. */
export interface Quota {
  remaining: number;
  /** The size of the quota, if known. */
  limit?: number;
  resetAt: Date;
}

export interface ExecuteOptions<Context = Json> extends Scope<Context> {
  /** The same for every attempt of this operation. Hand it to the receiver. */
  idempotencyKey: string;
  /** From 1. */
  attempt: number;
  cause: Cause;
  /** Aborts at the timeout, on cancellation, and when a worker that is shutting down can wait no longer. */
  signal: AbortSignal;
  /** What a person decided about this call, if one was asked. */
  decision?: Observation['decision'];
  /** Keeps content whole in the blob store, where `read_output` can page it. An image is shown to the model. */
  store(content: string | Uint8Array, options?: { mediaType?: string }): Promise<Stored>;
  /** Tells the tool's `dependency` how much quota is left: as numbers, or as a response's rate-limit headers. */
  reportQuota(quota: Quota | Headers | Record<string, unknown>): void;
}

export interface ReconcileOptions<Context = Json> extends Scope<Context> {
  idempotencyKey: string;
  signal: AbortSignal;
}

export type Reconciled = { happened: true; data?: unknown } | { happened: false } | undefined;

// biome-ignore lint/suspicious/noExplicitAny: a list holds tools of many input and context types; `unknown` fits none.
type Whatever = any;

export interface Tool<Input = Whatever, Context = Whatever> {
  /** 1 to 64 letters, digits, `_` or `-`. */
  name: string;
  description?: string;
  inputSchema: Schema<Input>;
  /** Checks a result that a person supplies in the tool's place. */
  outputSchema?: Schema;
  effect: Effect;
  execute(input: Input, options: ExecuteOptions<Context>): unknown;
  /** For each attempt. Default `'60s'`. */
  timeout?: Duration;
  retry?: RetryOptions;
  /** Whether a person must approve the call. A string means yes, and is the reason they are shown. */
  approval?: boolean | ((input: Input, scope: Scope<Context>) => Awaitable<boolean | string>);
  /** The business identity of a call within a task. Default: its whole input. */
  operation?(input: Input, scope: Scope<Context>): Awaitable<Json>;
  /** Looks at the world after doubt. `undefined` means that it cannot tell. */
  reconcile?(input: Input, options: ReconcileOptions<Context>): Awaitable<Reconciled>;
  /** How long after an attempt the receiver may still apply it. Default `'5s'`. */
  settle?: Duration;
  fallback?: Tool | { tool: Tool; input(input: Input, scope: Scope<Context>): unknown };
  /** How long the receiver remembers a key. Default `'24h'`. */
  keyLifetime?: Duration;
  /** One of the app's `dependencies`. */
  dependency?: string;
  /** A result of more bytes than this goes to the blob store. Default 16,384. */
  inlineLimit?: number;
  /** Runs after `inputSchema` and before anyone is asked. A string makes the call `invalid`, and says why. */
  check?(input: Input): Awaitable<string | undefined>;
  /** Runs once before the worker polls. A rejection stops the worker from starting. */
  start?(): Promise<void>;
}

/** A tool from a source. A call records the `version` it was made against, and each attempt asks for that one. */
export type SourcedTool = Tool & { version?: string };

/** Tools that are only known at run time, such as an MCP server's. One source may serve several agents. */
export interface ToolSource {
  readonly source: string;
  /** Runs once before the worker polls. A rejection stops the worker from starting. */
  start?(): Promise<void>;
  /** The tools to offer the model now. `taken` holds the names of the agent's tools that come before these. */
  list(taken: ReadonlySet<string>): Promise<SourcedTool[]>;
  /** `undefined` if there is no such tool. Rejects if the name may be this source's but it cannot tell now. */
  find(name: string, options: { version?: string; taken: ReadonlySet<string> }): Promise<SourcedTool | undefined>;
  /** Runs once after the worker has stopped. */
  close?(): Promise<void>;
}

/** An AI SDK language model of the generation for `ai` 6 or `ai` 7. */
export interface LanguageModel {
  readonly specificationVersion: 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
}

/** Handed to the model as they are; see the AI SDK's call settings. */
export interface ModelSettings {
  maxOutputTokens?: number;
  temperature?: number;
  topP?: number;
  topK?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  stopSequences?: string[];
  seed?: number;
  reasoning?: string;
  headers?: Record<string, string>;
  providerOptions?: Record<string, Record<string, unknown>>;
}

export interface Agent<Name extends string = string, Context = Whatever, Output = Whatever> extends ModelSettings {
  name: Name;
  /** Not needed for plans. */
  model?: LanguageModel;
  instructions?: string | ((scope: Scope<Context>) => Awaitable<string>);
  tools?: readonly (Tool<Whatever, Context> | ToolSource)[];
  /** Checks a task's `context` before anything runs, and gives it its type. */
  contextSchema?: Schema<Context>;
  /** Checks the model's final answer, and gives `output` its type. */
  outputSchema?: Schema<Output>;
  /** Model replies in a turn. Default 100. */
  maxSteps?: number;
  retry?: RetryOptions;
  /** Retries and re-plans in a turn, shared by all of its calls. Default 20. */
  retryBudget?: number;
  /** How long a request waits for a person. Default `'7d'`. */
  requestTimeout?: Duration;
  /** Ends a conversation that has been idle this long. Default: never. */
  idleTimeout?: Duration;
  /** For each model attempt. Default `'5m'`. */
  modelTimeout?: Duration;
  /** The model's context window in tokens. Near it, older results give way to references. Default 128,000. */
  contextLimit?: number;
  /** One of the app's `dependencies`: the service behind the model. */
  dependency?: string;
  /** Accepts a decision by returning `true`. A string is the reason for refusing it. */
  authorize?(request: Request<Context>, decision: Decision, scope: Scope<Context>): Awaitable<boolean | string>;
  /** With `false` a failure goes to the model instead of a person. Approvals still ask. Default `true`. */
  escalate?: boolean;
}

export interface Dependency {
  /** Attempts that may begin in a period, over all workers: `'10/s'`, `'600/m'` or `'5000/h'`. */
  rate?: `${number}/${'s' | 'm' | 'h'}`;
  /** Attempts that one worker runs at once. */
  concurrency?: number;
  /** Gives each value its own traffic light, so that one tenant's 429 does not stop the others. */
  partition?(scope: Scope<Whatever>): Awaitable<string>;
}

/** What a notifier is told. It is also the body of a webhook. */
export interface Notification {
  /** The same in every try of this delivery. */
  id: string;
  type: 'request.opened' | 'request.reminder';
  timestamp: string;
  /** `url` leads to the request in the inbox. */
  data: { url: string; request: Request };
}

/** A Standard Webhooks endpoint with its `whsec_…` secret, a Slack incoming webhook, or a function that throws to be retried. */
export type Notifier =
  | { webhook: string; secret: string }
  | { slack: string }
  | ((notification: Notification, options: { signal: AbortSignal }) => unknown);

export interface App<Agents extends readonly Agent[] = readonly Agent[]> {
  agents: Agents;
  /** Default: `BELAYER_TASK_QUEUE`, or else `'belayer'`. */
  taskQueue?: string;
  retry?: RetryOptions;
  dependencies?: Record<string, Dependency>;
  /** Where oversize content goes: a folder, or a store such as `s3Store(…)`. Default `'.belayer/blobs'`. */
  storage?: string | BlobStore;
  /** Who is told when a request opens, and reminded before it expires. */
  notify?: Notifier | readonly Notifier[];
  /** Where people reach the inbox, for links. Default: `BELAYER_INBOX_URL`, or else `'http://127.0.0.1:8244'`. */
  inboxUrl?: string;
  /** Temporal's data converter, for example to encrypt payloads. Clients need the same one. */
  dataConverter?: DataConverter;
}
