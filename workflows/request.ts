/** Each open request has a small child workflow, which makes it findable by type on any namespace. */
import {
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  ParentClosePolicy,
  setHandler,
  startChild,
} from '@temporalio/workflow';
import { abridgeRequest } from './abridge.js';
import type { Request } from './contract.js';
import { KB, sizeOf } from './limits.js';
import { SIGNALS, WORKFLOWS } from './protocol.js';

const MEMO_BYTES = 16 * KB;

/** Keeps `request` listed until `closed`. Children end with their run, so each run lists what is open again. */
export async function listRequest(request: Request, run: number, closed: () => boolean): Promise<void> {
  const workflowId = `belayer-request/${request.id}/${run}`;
  const memo = { request: sizeOf(request) <= MEMO_BYTES ? request : abridgeRequest(request) };
  // After a reset the child may exist already, or be gone. Neither may hold up the decision.
  const ignore = (): void => {};
  await startChild(WORKFLOWS.request, { workflowId, memo, parentClosePolicy: ParentClosePolicy.TERMINATE }).catch(
    ignore,
  );
  await condition(closed);
  await getExternalWorkflowHandle(workflowId).signal(SIGNALS.close).catch(ignore);
}

export async function belayerRequest(): Promise<void> {
  let closed = false;
  setHandler(defineSignal(SIGNALS.close), () => {
    closed = true;
  });
  await condition(() => closed);
}
