import { sleep } from '@temporalio/activity';
import type { Activities } from '../workflows/activities.js';
import { KB } from '../workflows/limits.js';
import { attempt, reconcile } from './attempt.js';
import { describe, describeTools } from './describe.js';
import { type Host, vaultOf } from './host.js';
import { judge } from './judge.js';
import { heartbeating } from './lifeline.js';
import { admit } from './model/content.js';
import { modelStep } from './model/step.js';
import { TranscriptCache } from './model/transcript-cache.js';
import { prepare } from './prepare.js';
import { extendArchive, readArchive, spill } from './storage/archive.js';

const BLOB_PAGE = 768 * KB;

export function createActivities(host: Host): Activities {
  const transcripts = new TranscriptCache();
  const activities: Activities = {
    belayerDescribe: (input) => describe(host, input),
    belayerPrepare: (input) => prepare(host, input),
    belayerAttempt: (input) => attempt(host, input),
    belayerReconcile: (input) => reconcile(host, input),
    belayerModel: (input) => modelStep(host, transcripts, input),
    belayerJudge: (input) => judge(host, input),
    belayerAdmit: ({ upload }) => admit(vaultOf(host), upload),
    belayerPause: (ms) => sleep(ms),
    belayerArchive: (input) => extendArchive(vaultOf(host), input),
    belayerSpill: ({ length }) => spill(vaultOf(host), length),
    belayerUnspill: (ref) => vaultOf(host).getJson(ref),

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
