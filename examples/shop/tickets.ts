import type { ScriptedCall } from 'belayer/testing';

export interface Ticket {
  title: string;
  /** What the shop does wrong, and what Belayer does about it. */
  lesson: string;
  prompt: string;
  /** For the scripted model: the call that it makes, and its answer if that succeeds. */
  call: ScriptedCall;
  answer: string;
}

export const TICKETS: Ticket[] = [
  {
    title: 'A rate limit',
    lesson: 'The shop answers 429. Belayer waits as long as it is told to, and the model never hears of it.',
    prompt: 'What is the status of order A-1001?',
    call: { tool: 'get_order', input: { orderId: 'A-1001' } },
    answer: 'Your rope is packed and ready to ship.',
  },
  {
    title: 'A lost reply',
    lesson: 'The card is charged, then the connection breaks. The retry has the same key, so it charges nothing.',
    prompt: 'Please charge my card $12 for express shipping on order A-1002.',
    call: { tool: 'charge', input: { orderId: 'A-1002', cents: 1200 } },
    answer: 'I have charged $12 for express shipping.',
  },
  {
    title: 'An outage',
    lesson: 'The carrier is down. After three attempts, a fallback answers.',
    prompt: 'Where is the parcel of order A-1003 right now?',
    call: { tool: 'track_parcel', input: { orderId: 'A-1003' } },
    answer: 'Live tracking is down. Five hours ago your parcel was at the Lyon depot.',
  },
  {
    title: 'An approval',
    lesson: 'A large refund waits for a person, for days if need be.',
    prompt: 'Order A-1004 arrived torn. Please refund my $240.',
    call: { tool: 'refund', input: { orderId: 'A-1004', cents: 24_000 } },
    answer: 'I am sorry about the crash pad. Your refund is on its way.',
  },
  {
    title: 'An escalation',
    lesson: 'Mail takes no key, and its reply is lost. A retry could send it twice, so Belayer asks a person.',
    prompt: 'Please email customer@example.com a note that order A-1004 needs no return.',
    call: { tool: 'send_email', input: { to: 'customer@example.com', text: 'Order A-1004 needs no return.' } },
    answer: 'The email has been sent.',
  },
];
