/** The ways in which a stand-in service answers. `act` does the work and returns the honest reply. */
const LATE_MS = 2000;
const unavailable = { status: 503, body: { message: 'Try again later.' } };

export const FAULTS = {
  none: (act) => act(),
  429: () => ({ status: 429, headers: { 'retry-after': '1' }, body: { message: 'Too many requests.' } }),
  503: () => unavailable,
  reset(_act, response) {
    response.socket?.resetAndDestroy();
  },
  'lost reply'(act, response) {
    act();
    response.destroy();
  },
  '503 after commit'(act) {
    act();
    return unavailable;
  },
  /** Whoever looks at once, without waiting out `settle`, finds nothing and writes again. */
  'late commit'(act, response) {
    response.destroy();
    setTimeout(act, LATE_MS);
  },
  'no reply'(act) {
    act();
  },
};
