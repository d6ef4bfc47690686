import { proxyActivities } from '@temporalio/workflow';
import { createGate, type Meter } from 'belayer/workflows';
import type { activities } from './worker.js';

const { lookUpOrder } = proxyActivities<typeof activities>({ startToCloseTimeout: '10s' });

/** An ordinary Temporal workflow. Only the calls that move money go through the gate. */
export async function returnOrder(orderId: string): Promise<{ outcome: string; meter: Meter }> {
  const { customer, cents } = await lookUpOrder(orderId);
  const gate = createGate({ agent: 'returns', identity: customer });

  // Retries, the idempotency key and the wait for an approver all happen inside this call.
  const refund = await gate.call('refund', { orderId, cents });
  if (refund.error?.code !== 'CARD_CLOSED') return { outcome: refund.status, meter: gate.meter() };

  const voucher = await gate.call('voucher', { orderId, cents }, { cause: 'replan' });
  return { outcome: voucher.success ? 'voucher' : voucher.status, meter: gate.meter() };
}
