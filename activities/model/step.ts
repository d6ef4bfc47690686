/** One attempt of the model, with the preparation of the calls that it asks for. */
import { log } from '@temporalio/activity';
import type { ModelInput, ModelOutcome, Reply, Window } from '../../workflows/activities.js';
import { clip, LIMITS, overLimit } from '../../workflows/limits.js';
import { refusal } from '../../workflows/rules/call.js';
import { chain, type Message, textOf } from '../../workflows/transcript.js';
import { listTools } from '../catalog.js';
import type { Agent, LanguageModel, ModelSettings, Tool } from '../definitions.js';
import { readQuota } from '../failure/quota.js';
import { describeForLog } from '../failure/redact.js';
import { agentOf, type Host, scopeOf, vaultOf } from '../host.js';
import { toJson } from '../json.js';
import { bounded, callback, judgeFailure, mayBegin } from '../lifeline.js';
import { retryOptions, withRetryIf } from '../policy.js';
import { prepare, Refusal } from '../prepare.js';
import { readOutputTool } from '../read-output.js';
import { toJsonSchema, validate } from '../schema.js';
import { toContent } from './content.js';
import { toPrompt } from './prompt.js';
import { type Generated, readReply } from './reply.js';
import { type Loaded, loaded, type TranscriptCache } from './transcript-cache.js';
import { fitWindow, WHOLE } from './window.js';

export const MODEL_SETTINGS = [
  'maxOutputTokens',
  'temperature',
  'topP',
  'topK',
  'presencePenalty',
  'frequencyPenalty',
  'stopSequences',
  'seed',
  'reasoning',
  'headers',
  'providerOptions',
] as const satisfies (keyof ModelSettings)[];

interface Setup {
  agent: Agent;
  model: LanguageModel;
  options: object;
  window: Window;
  /** From `window.from` on. */
  segments: Loaded[];
}

export async function modelStep(host: Host, cache: TranscriptCache, input: ModelInput): Promise<ModelOutcome> {
  const { route, pass, timeoutMs } = input;
  if (route && !(await host.lights.admits(route, pass))) return { type: 'not_started', reason: 'held' };
  let setup: Setup;
  try {
    setup = await setUp(host, cache, input);
  } catch (error) {
    return ownFailure(error, true);
  }
  if (!(await mayBegin())) return { type: 'not_started', reason: 'late' };

  const { agent, model, options } = setup;
  let generated: Generated;
  try {
    // `doGenerate` is one request. The AI SDK's retries are in the functions above it.
    const generate = (abortSignal: AbortSignal): PromiseLike<unknown> =>
      model.doGenerate({ ...options, abortSignal } as never);
    generated = (await bounded(generate, { timeoutMs })) as Generated;
  } catch (error) {
    const verdict = await withRetryIf(await judgeFailure(error), retryOptions(host, agent));
    log.warn(`The model failed: ${verdict.failure.kind}`, { error: describeForLog(error) });
    if (route) await host.lights.report(route, { verdict, pass });
    return { type: 'failure', verdict };
  }
  if (route) await host.lights.report(route, { quota: readQuota(generated?.response?.headers ?? {}), pass });
  return digest(host, cache, input, setup, generated).catch((error: unknown) => ownFailure(error, false));
}

/** The worker's own trouble, such as a blob store that is down. It may pass, so it is retried. */
async function ownFailure(error: unknown, unsent: boolean): Promise<ModelOutcome> {
  log.warn('A model step failed in the worker', { error: describeForLog(error) });
  return { type: 'failure', verdict: { ...(await judgeFailure(error)), retryable: true }, unsent };
}

async function setUp(
  host: Host,
  cache: TranscriptCache,
  { task, transcript, window: before = WHOLE }: ModelInput,
): Promise<Setup> {
  const agent = agentOf(host, task.agent);
  const { model, instructions, outputSchema, contextLimit: limit = 128_000 } = agent;
  if (!model) throw new Error(`Agent "${agent.name}" no longer has a model.`);
  const vault = vaultOf(host);
  const system = typeof instructions === 'function' ? await callback(() => instructions(scopeOf(task))) : instructions;
  const tools = (await listTools(agent)).map(toModelTool);
  const segments = await cache.load(vault, before.from, transcript);
  const fixedChars = (system?.length ?? 0) + JSON.stringify(tools).length;
  const { window, messages } = await fitWindow(vault, { window: before, segments, fixedChars, limit });
  if (window.wholeFrom > 0 || messages.some(hasReference)) tools.push(toModelTool(readOutputTool(host)));

  const prompt = await toPrompt(vault, messages, model.specificationVersion);
  const options = {
    ...Object.fromEntries(MODEL_SETTINGS.map((name) => [name, agent[name]])),
    prompt: system ? [{ role: 'system', content: system }, ...prompt] : prompt,
    ...(tools.length > 0 && { tools, toolChoice: { type: 'auto' } }),
    responseFormat: outputSchema && { type: 'json', schema: toJsonSchema(outputSchema) },
  };
  return { agent, model, options, window, segments: segments.slice(window.from - before.from) };
}

function toModelTool({ name, description, inputSchema }: Tool): object {
  return { type: 'function', name, description, inputSchema: toJsonSchema(inputSchema) };
}

function hasReference({ content }: Message): boolean {
  return content.some((part) => {
    const { stored, attachments } = Object(part.type === 'tool-result' && part.output.value);
    return stored !== undefined || attachments !== undefined;
  });
}

async function digest(
  host: Host,
  cache: TranscriptCache,
  { task, step, transcript }: ModelInput,
  { agent, window, segments }: Setup,
  generated: Generated,
): Promise<Reply> {
  const vault = vaultOf(host);
  const usedIds = new Set<string>();
  for (const { messages } of segments) {
    for (const part of messages.flatMap(({ content }) => content))
      if (part.type === 'tool-call') usedIds.add(part.toolCallId);
  }
  const { message, calls: asked } = readReply(generated, { step, usedIds });
  const text = textOf(message);
  const tooLong = overLimit("The reply's text", text, LIMITS.replyText);
  if (tooLong) throw new Refusal(refusal('OVER_LIMIT', tooLong, 'Set `maxOutputTokens`.'));

  const calls = await Promise.all(
    asked.map(async ({ toolCallId, toolName, tool, input, refusal }) => ({
      toolCallId,
      toolName,
      prepared: refusal
        ? { tool: clip(tool, 100), input, refusal }
        : await prepare(host, { task, target: { tool, input }, siblings: asked.length }),
    })),
  );
  const messages: Message[] = JSON.parse(JSON.stringify([message]));
  const content = await toContent(vault, messages);
  cache.keep(vault, window.from, [...segments, loaded(chain(transcript.hash, content).hash, messages)]);

  const count = (tokens?: { total?: number }): number =>
    Number.isFinite(tokens?.total) ? (tokens?.total as number) : 0;
  return {
    type: 'reply',
    content,
    text,
    calls,
    ...(calls.length === 0 && (await readAnswer(agent, text))),
    usage: { inputTokens: count(generated.usage?.inputTokens), outputTokens: count(generated.usage?.outputTokens) },
    window: window.wholeFrom > 0 ? window : undefined,
  };
}

async function readAnswer({ outputSchema }: Agent, text: string): Promise<Pick<Reply, 'output' | 'misfit'>> {
  if (!outputSchema) return {};
  let answer: unknown;
  try {
    // Models that have no JSON mode like to fence their answer.
    answer = JSON.parse(text.trim().replace(/^```(?:json)?|```$/g, ''));
  } catch {
    return { misfit: 'it is not JSON' };
  }
  const result = await callback(() => validate(outputSchema, answer));
  return 'problem' in result ? { misfit: result.problem } : { output: toJson(result.value) };
}
