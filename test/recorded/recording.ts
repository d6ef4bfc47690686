import { readFile } from 'node:fs/promises';

/** The recording's writes. Those that create something take no key, as is usual; the others honour one. */
const WRITES = {
  book_reservation: 'unsafe',
  send_certificate: 'unsafe',
  transfer_to_human_agents: 'unsafe',
  cancel_reservation: 'idempotent',
  update_reservation_baggages: 'idempotent',
  update_reservation_flights: 'idempotent',
  update_reservation_passengers: 'idempotent',
};

export const effectOf = (tool) => WRITES[tool] ?? 'read';
export const isRefusal = ({ content }) => content.startsWith('Error');

/** Reads tau-bench conversations, `{ messages }` in OpenAI's chat form. A last message that got no reply is left out. */
export async function readRecording(path) {
  const recording = JSON.parse(new TextDecoder().decode(await readFile(path)));
  if (!Array.isArray(recording) || recording.length === 0 || !recording.every((one) => one?.messages?.length > 2)) {
    throw new Error('it is not a list of conversations, each with its "messages"');
  }
  return recording.map(({ messages }) => (messages.at(-1).role === 'user' ? messages.slice(0, -1) : messages));
}
