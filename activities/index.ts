import { sleep } from '@temporalio/activity';
import type { Activities } from '../workflows/activities.js';
import { KB } from '../workflows/limits.js';
import { attempt, reconcile } from './attempt.js';
import { describe, describeTools } from './describe.js';
import { findAgent, type Host, vaultOf } from './host.js';
import { judge } from './judge.js';
import { heartbeating } from './lifeline.js';
import { admit } from './model/content.js';
import { modelStep } from './model/step.js';
import { TranscriptCache } from './model/transcript-cache.js';
import { deliver, notifiersOf } from './notify/deliver.js';
import { prepare } from './prepare.js';
import { extendArchive, readArchive, spill } from './storage/archive.js';
import { JSON_TYPE } from './storage/vault.js';
import { countAttempt, countTokens } from './telemetry/counters.js';
import { traceAttempt, traceLostAttempt, traceModel, traceTask } from './telemetry/spans.js';

const BLOB_PAGE = 768 * KB;

export function createActivities(host: Host): Activities {
  const transcripts = new TranscriptCache();
  const activities: Activities = {
    async belayerDescribe(input) {
      const settings = await describe(host, input);
      if ('refusal' in settings) return settings;
      return { ...settings, traceparent: traceTask(input.task, findAgent(host, input.task.agent)?.model) };
    },
    belayerPrepare: (input) => prepare(host, input),
    belayerAttempt: (input) => traceAttempt(input, () => attempt(host, input)),
    belayerReconcile: (input) => reconcile(host, input),
    async belayerModel(input) {
      const model = findAgent(host, input.task.agent)?.model;
      const outcome = await traceModel(input, model, () => modelStep(host, transcripts, input));
      if ('usage' in outcome && outcome.usage) countTokens(input.task, outcome.usage);
      return outcome;
    },
    belayerJudge: (input) => judge(host, input),
    belayerAdmit: ({ upload }) => admit(vaultOf(host), upload),
    async belayerStore(value) {
      const bytes = Buffer.from(JSON.stringify(value));
      return { ref: await vaultOf(host).put(bytes), bytes: bytes.length, mediaType: JSON_TYPE };
    },
    belayerJoinLine: (input) => host.lights.joinLine(input),
    belayerPause: (ms) => sleep(ms),
    async belayerReportLost({ task, attempt }) {
      countAttempt(task, attempt);
      traceLostAttempt(task, attempt);
    },
    belayerArchive: (input) => extendArchive(vaultOf(host), input),
    belayerSpill: ({ length }) => spill(vaultOf(host), length),
    belayerUnspill: (ref) => vaultOf(host).getJson(ref),

    belayerListNotifiers: async () => [...notifiersOf(host.app).keys()],
    belayerNotify: (notice) => deliver(host.app, notice),

    belayerListAgents: async () => host.app.agents.map(({ name }) => name),
    belayerListTools: ({ agent }) => describeTools(host, agent),
    belayerReadArchive: ({ taskId, archive, ...query }) => readArchive(vaultOf(host, taskId), archive, query),
    async belayerUpload({ taskId, base64 }) {
      await vaultOf(host, taskId).put(Buffer.from(base64, 'base64'));
    },
    async belayerReadBlob({ taskId, ref, offset }) {
      const bytes = await vaultOf(host, taskId).find(ref);
      return bytes ? { base64: bytes.toString('base64', offset, offset + BLOB_PAGE), bytes: bytes.length } : null;
    },
  };
  const wrapped = Object.entries(activities).map(([name, activity]) => [name, heartbeating(activity as never)]);
  return Object.fromEntries(wrapped) as Activities;
}
