/** `belayer`: define an app, run it on a worker, and start its tasks. */
export type {
  Agent,
  App,
  Dependency,
  ExecuteOptions,
  LanguageModel,
  Notification,
  Notifier,
  Quota,
  Reconciled,
  ReconcileOptions,
  Schema,
  Tool,
} from '../activities/definitions.js';
export { ToolError, type ToolErrorOptions } from '../activities/failure/tool-error.js';
export type { BlobStore } from '../activities/storage/blob-store.js';
export { type S3StoreOptions, s3Store } from '../activities/storage/s3-store.js';
export type { RetryOptions } from '../workflows/rules/backoff.js';
export { type AiSdkTool, type AiSdkToolOptions, fromAiSdkTool } from './ai-sdk-tool.js';
export * from './client/index.js';
export { defineAgent, defineApp, defineTool } from './define.js';
export { createWorker, type Worker, type WorkerOptions } from './worker/worker.js';
