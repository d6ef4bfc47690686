/** `belayer/client`: starts, follows and decides tasks. It loads no native code. */
export type * from '../../workflows/contract.js';
export type { Duration } from '../../workflows/duration.js';
export { type Client, connect, type StartedTask, type StartOptions } from './client.js';
export { BelayerError, type BelayerErrorCode } from './error.js';
export type { Prompt } from './input.js';
export type { ConnectOptions } from './link.js';
export type { ContentPart, InputMessage } from './messages.js';
export type { PendingOptions, PendingPage } from './pending.js';
export type { Schedule, ScheduleOptions } from './schedules.js';
export type { Task } from './task.js';
