const { defaultPayloadConverter } = require('@temporalio/common');

const ENCODING = 'json/boxed';

/** Writes every value in a form that the default converter cannot read. */
exports.payloadConverter = {
  toPayload: (value) => ({
    ...defaultPayloadConverter.toPayload({ value }),
    metadata: { encoding: new TextEncoder().encode(ENCODING) },
  }),
  fromPayload: (payload) =>
    new TextDecoder().decode(payload.metadata.encoding) === ENCODING
      ? JSON.parse(new TextDecoder().decode(payload.data)).value
      : defaultPayloadConverter.fromPayload(payload),
};
