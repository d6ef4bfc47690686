/** Writes stored messages in the form that a generation of the AI SDK's model interface takes. */
import { type FilePart, type Message, type Part, type ToolResultPart, textOf } from '../../workflows/transcript.js';
import type { LanguageModel } from '../definitions.js';
import type { Vault } from '../storage/vault.js';

type Generation = LanguageModel['specificationVersion'];

export async function toPrompt(vault: Vault, messages: Message[], generation: Generation): Promise<object[]> {
  const prompt: { role: string; content: string | object[]; providerOptions?: unknown }[] = [];
  for (const message of messages) {
    const { role, providerOptions } = message;
    if (role === 'system') {
      prompt.push({ role, content: textOf(message), providerOptions });
      continue;
    }
    const content: object[] = [];
    for (const part of message.content) {
      if (generation === 'v3' && (part.type === 'custom' || part.type === 'reasoning-file')) continue;
      content.push(needsBlobs(part) ? await withBlobs(vault, part, generation) : part);
    }
    const previous = prompt.at(-1);
    // Each result is a segment of its own, but providers want those of one step together.
    if (role === 'tool' && previous?.role === 'tool') (previous.content as object[]).push(...content);
    else if (content.length > 0) prompt.push({ role, content, providerOptions });
  }
  return prompt;
}

function needsBlobs(part: Part): part is FilePart | ToolResultPart {
  return 'source' in part || (part.type === 'tool-result' && part.images !== undefined);
}

async function withBlobs(vault: Vault, part: FilePart | ToolResultPart, generation: Generation): Promise<object> {
  if ('source' in part) {
    const { source, ...rest } = part;
    // A URL is the provider's to fetch. The worker does not follow addresses that a user or a model gave it.
    if ('url' in source) {
      const url = new URL(source.url);
      return { ...rest, data: generation === 'v3' ? url : { type: 'url', url } };
    }
    const data = 'ref' in source ? (await vault.get(source.ref)).toString('base64') : source.base64;
    return { ...rest, data: generation === 'v3' ? data : { type: 'data', data } };
  }
  const { images = [], ...rest } = part;
  const value: object[] = [{ type: 'text', text: JSON.stringify(part.output.value) }];
  for (const { ref, mediaType } of images) {
    const data = (await vault.find(ref))?.toString('base64');
    if (!data) continue;
    value.push(
      generation === 'v3'
        ? { type: 'image-data', data, mediaType }
        : { type: 'file', data: { type: 'data', data }, mediaType },
    );
  }
  return { ...rest, output: { type: 'content', value } };
}
