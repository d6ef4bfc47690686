/** Loopback stand-ins for three model APIs. Each refuses, with a 400, what the real one is known to refuse. */
import { createHash } from 'node:crypto';
import { serve } from './http.js';

export const PNG = Buffer.from(
  'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAAC0lEQVR4nGNgAAIAAAUAAXpeqz8AAAAA',
  'base64',
);

const sign = (thought) => `${createHash('sha256').update(thought).digest('base64')}+/=`;

function demand(holds, problem) {
  if (!holds) throw new Error(problem);
}

function isWellFormed(value) {
  if (typeof value === 'string') return value.isWellFormed();
  return Object.entries(value ?? {}).every(([name, inner]) => name.isWellFormed() && isWellFormed(inner));
}

/** Pairs calls with results as a transcript is read from its start. */
function pairing() {
  const used = new Set();
  const open = new Set();
  const results = [];
  return {
    results,
    call(id, name, input) {
      demand(/^[\w-]{1,40}$/.test(id), `illegal call id ${id}`);
      demand(!used.has(id), `call ids must be unique: ${id}`);
      demand(/^[\w-]{1,64}$/.test(name), `illegal tool name ${name}`);
      demand(input && typeof input === 'object' && !Array.isArray(input), 'arguments must be an object');
      demand(isWellFormed(input), 'unpaired surrogate in arguments');
      used.add(id);
      open.add(id);
    },
    result(id, content) {
      demand(open.delete(id), `result for no open call: ${id}`);
      const told = typeof content === 'string' ? JSON.parse(content) : JSON.parse(content[0].text);
      // The newer OpenAI package wraps a failure in `{ error }`.
      results.push('success' in told ? told : (told.error ?? told));
    },
    settled: () => demand(open.size === 0, `calls without results: ${[...open]}`),
  };
}

function checkStrict(schema) {
  demand(!schema.oneOf && !schema.allOf && !schema.propertyNames, 'keyword not permitted in a strict schema');
  if (schema.type === 'object') {
    demand(schema.additionalProperties === false, 'additionalProperties must be supplied and false');
    const optional = Object.keys(schema.properties).filter((name) => !schema.required?.includes(name));
    demand(optional.length === 0, `required must include ${optional}`);
  }
  for (const inner of [...Object.values(schema.properties ?? {}), ...(schema.anyOf ?? []), schema.items ?? []].flat())
    checkStrict(inner);
}

function checkOpenAiSchemas(tools, format) {
  for (const { parameters } of tools) demand(parameters.properties, 'object schema missing properties');
  if (!format?.schema) return;
  demand(format.schema.type === 'object', 'the response schema must be an object');
  if (format.strict) checkStrict(format.schema);
}

const chat = {
  check({ messages, tools = [], response_format }, pairs) {
    checkOpenAiSchemas(
      tools.map((tool) => tool.function),
      response_format?.json_schema,
    );
    for (const { role, content, tool_calls, tool_call_id } of messages) {
      if (role === 'tool') pairs.result(tool_call_id, content);
      else pairs.settled();
      demand(content || tool_calls?.length, `a ${role} message is empty`);
      for (const { id, function: call } of tool_calls ?? []) pairs.call(id, call.name, JSON.parse(call.arguments));
    }
  },
  reply({ text, calls, cutOff }) {
    const tool_calls = calls.map(({ id, name, args }) => ({
      id,
      type: 'function',
      function: { name, arguments: args },
    }));
    const finish_reason = cutOff ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop';
    const choices = [{ index: 0, finish_reason, message: { role: 'assistant', content: text ?? null, tool_calls } }];
    return { choices, usage: { prompt_tokens: 10, completion_tokens: 3 } };
  },
};

const responses = {
  check({ input, tools = [], text }, pairs) {
    checkOpenAiSchemas(tools, text?.format);
    const thoughts = [];
    for (const [index, item] of input.entries()) {
      if (item.type === 'function_call') pairs.call(item.call_id, item.name, JSON.parse(item.arguments));
      if (item.type === 'function_call_output') pairs.result(item.call_id, item.output);
      if (item.role === 'user') pairs.settled();
      if (item.type !== 'reasoning') continue;
      const next = input.slice(index).find(({ type }) => type !== 'reasoning');
      demand(next?.type === 'function_call' || next?.role === 'assistant', 'reasoning without its following item');
      demand(item.encrypted_content === sign(item.summary[0].text), 'the encrypted content could not be verified');
      thoughts.push(item.summary[0].text);
    }
    return thoughts;
  },
  reply({ thought, text, calls, cutOff }, n) {
    const summary = [{ type: 'summary_text', text: thought }];
    const content = [{ type: 'output_text', text, annotations: [] }];
    const output = [
      thought && { type: 'reasoning', id: `rs_${n}`, summary, encrypted_content: sign(thought) },
      text !== undefined && { type: 'message', role: 'assistant', id: `msg_${n}`, content },
      ...calls.map(({ id, name, args }, i) => ({
        type: 'function_call',
        id: `fc_${n}_${i}`,
        call_id: id,
        name,
        arguments: args,
      })),
    ].filter(Boolean);
    const incomplete_details = cutOff ? { reason: 'max_output_tokens' } : null;
    return {
      id: `resp_${n}`,
      created_at: 1,
      output,
      incomplete_details,
      usage: { input_tokens: 10, output_tokens: 3 },
    };
  },
};

const anthropic = {
  check({ messages, tools = [], output_config }, pairs) {
    for (const { input_schema } of tools) demand(input_schema.type === 'object', 'input_schema.type is required');
    demand((output_config?.format?.schema.type ?? 'object') === 'object', 'the response schema must be an object');
    demand(messages.at(-1).role === 'user', 'the conversation must end with a user message');
    const thoughts = [];
    for (const { role, content } of messages) {
      demand(content.length > 0, `a ${role} message is empty`);
      demand(content.at(-1).type !== 'thinking', 'the final block of a message cannot be thinking');
      for (const block of content) {
        if (block.type === 'tool_result') pairs.result(block.tool_use_id, block.content);
        else if (role === 'user') pairs.settled();
        if (block.type === 'tool_use') pairs.call(block.id, block.name, block.input);
        if (block.type === 'text') demand(block.text.trim(), 'text blocks must contain more than white space');
        if (block.type !== 'thinking') continue;
        demand(block.signature === sign(block.thinking), 'invalid signature in a thinking block');
        thoughts.push(block.thinking);
      }
      if (role === 'user') pairs.settled();
    }
    return thoughts;
  },
  reply({ thought, text, calls, cutOff }, n) {
    // This API parses the arguments itself, and closes those that were cut off.
    const parsed = (args) => (cutOff || args === '' ? {} : JSON.parse(args));
    const content = [
      thought && { type: 'thinking', thinking: thought, signature: sign(thought) },
      text !== undefined && { type: 'text', text },
      ...calls.map(({ id, name, args }) => ({ type: 'tool_use', id, name, input: parsed(args) })),
    ].filter(Boolean);
    const stop_reason = cutOff ? 'max_tokens' : calls.length > 0 ? 'tool_use' : 'end_turn';
    return { type: 'message', id: `msg_${n}`, content, stop_reason, usage: { input_tokens: 10, output_tokens: 3 } };
  },
};

const APIS = { '/chat/completions': chat, '/responses': responses, '/messages': anthropic };

/**
 * Answers each valid request with the next entry of `script`: text, `{ thought?, text?, calls?, cutOff? }` or an HTTP
 * failure `{ status, headers?, body? }`. A call is `{ name, id?, input? }`, or has `args` as raw text.
 * `seen` holds the results and the verified thoughts of each valid request, and `refused` what was wrong with the others.
 */
export async function serveModel(script) {
  const seen = [];
  const refused = [];
  const server = await serve(({ url, json }) => {
    const api = APIS[url];
    const pairs = pairing();
    try {
      demand(isWellFormed(json), 'the body has an unpaired surrogate');
      const thoughts = api.check(json, pairs);
      pairs.settled();
      demand(seen.length < script.length, 'the script has run out');
      seen.push({ body: json, results: pairs.results, thoughts });
    } catch ({ message }) {
      refused.push(message);
      return { status: 400, body: { type: 'error', error: { type: 'invalid_request_error', message } } };
    }
    const n = seen.length;
    const entry = typeof script[n - 1] === 'string' ? { text: script[n - 1] } : script[n - 1];
    if (entry.status) return entry;
    const calls = (entry.calls ?? []).map(({ input = {}, ...call }, i) => ({
      id: `call_${n}_${i}`,
      args: JSON.stringify(input),
      ...call,
    }));
    return { body: api.reply({ ...entry, calls }, n) };
  });
  return Object.assign(server, { seen, refused });
}
