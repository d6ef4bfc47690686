/** The web side of the support agent. It takes only the app's type, so a bundle of it has no worker in it. */
import { BelayerError, type Client, type Duration, type InputMessage } from 'belayer/client';
import { type Context, Hono } from 'hono';
import type app from './app.js';

export interface Site {
  client: Client<typeof app>;
  /** Who is signed in. */
  visitor(request: Request): Promise<{ tenant: string; customer: string }>;
  /** What was said in this chat before the agent took it over. */
  history(chatId: string): Promise<InputMessage[]>;
  /** How long a request may wait for the answer. Default `'20s'`. */
  patience?: Duration;
}

const HTTP_STATUS = { INVALID_INPUT: 400, NOT_FOUND: 404, TASK_OVER: 410, NO_SERVER: 503, NO_WORKER: 503 } as const;

export function supportRoutes({ client, visitor, history, patience = '20s' }: Site): Hono {
  // The visitor is part of the id, so that nobody reaches another's chat.
  const chatOf = async (c: Context) => {
    const context = await visitor(c.req.raw);
    return { id: `${context.tenant}/${context.customer}/${c.req.param('chat')}`, context };
  };
  const answer = async (c: Context, id: string): Promise<Response> => {
    const { state, output } = await client.task<'support'>(id).wait({ timeout: patience });
    // 202: the agent is at work or a manager has yet to decide, and the browser asks again.
    return c.json({ state, reply: output?.reply }, state === 'running' || state === 'waiting' ? 202 : 200);
  };

  return new Hono()
    .put('/chats/:chat/messages/:message', async (c) => {
      const { id, context } = await chatOf(c);
      const { text, photo } = await c.req.parseBody<{ text: string; photo?: File }>();
      const images = photo instanceof File ? [{ type: 'image', image: await photo.arrayBuffer() }] : [];
      // Both calls are safe to repeat, so the browser may send this request as often as it likes.
      const work = { id, context, identity: context.tenant, messages: await history(id), conversation: true };
      const task = await client.start('support', work);
      await task.send([{ type: 'text', text }, ...images], { id: c.req.param('message') });
      return answer(c, id);
    })
    .get('/chats/:chat', async (c) => answer(c, (await chatOf(c)).id))
    .onError((error, c) => {
      if (!(error instanceof BelayerError)) throw error;
      return c.json({ error: error.code }, HTTP_STATUS[error.code]);
    });
}
