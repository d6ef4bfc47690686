// The pages work without this script. It keeps them current, and shows what an edit changes.
const main = document.querySelector('main');
const STALE = 'This page cannot be updated right now, and may be out of date. Trying again…';
let sending = false;
let latestFetch = 0;
let timer;

/** Fetches the page again, and shows the new one if it differs, keeping the focus and what was unfolded. */
async function refresh() {
  clearTimeout(timer);
  const fetching = ++latestFetch;
  if (!sending) {
    const response = await fetch(location.href).catch(() => undefined);
    const markup = await response?.text().catch(() => undefined);
    if (fetching !== latestFetch) return;
    const current = response?.ok && markup !== undefined;
    say('stale', current ? '' : response?.status === 401 ? 'You are signed out. Reload to sign in.' : STALE);
    if (current && !sending) show(new DOMParser().parseFromString(markup, 'text/html'));
  }
  const every = Number(main.dataset.every);
  if (every > 0) timer = setTimeout(refresh, document.hidden ? every * 10 : every);
}

function show(page) {
  const fresh = page.querySelector('main');
  if (!fresh || fresh.dataset.version === main.dataset.version) return;
  // A menu that is replaced while it is open closes under the finger.
  if (CSS.supports('selector(:open)') && main.querySelector('select:open')) return;
  const focused = document.activeElement?.id;
  const unfolded = [...main.querySelectorAll('details[open]')].map(({ id }) => id);
  main.replaceChildren(...fresh.childNodes);
  Object.assign(main.dataset, fresh.dataset);
  for (const id of unfolded) document.getElementById(id)?.setAttribute('open', '');
  if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  document.title = page.title;
  say('news', main.querySelector('#summary, .notice .title')?.textContent ?? '');
  enhance();
}

function say(id, words) {
  const region = document.getElementById(id);
  if (region.textContent !== words) region.textContent = words;
}

function enhance() {
  for (const unneeded of main.querySelectorAll('noscript')) unneeded.remove();
  for (const time of main.querySelectorAll('time')) {
    const at = new Date(time.dateTime);
    time.title = at.toLocaleString();
    const today = at.toDateString() === new Date().toDateString();
    if ('clock' in time.dataset) time.textContent = today ? at.toLocaleTimeString() : at.toLocaleString();
  }
  for (const control of main.querySelectorAll('[data-was]')) showChange(control);
}

/** Under an edited field: the lines from the first that differs to the last, as they were and as they are. */
function showChange(control) {
  const field = control.closest('.field');
  field.querySelector('.change')?.remove();
  const was = control.dataset.was.replace(/\r\n?/g, '\n');
  if (was === control.value) return;
  const label = (value) => [...(control.options ?? [])].find((option) => option.value === value)?.label ?? value;
  const [before, after] = [was, control.value].map((value) => label(value).split('\n'));
  for (const [end, drop] of [
    [0, 'shift'],
    [-1, 'pop'],
  ]) {
    while (before.length > 0 && before.at(end) === after.at(end)) for (const lines of [before, after]) lines[drop]();
  }
  const change = Object.assign(document.createElement('div'), { className: 'change' });
  for (const [tag, lines] of Object.entries({ del: before, ins: after })) {
    const textContent = lines.join('\n') || '(empty)';
    if (lines.length > 0) change.append(Object.assign(document.createElement(tag), { textContent }));
  }
  field.append(change);
}

main.addEventListener('input', ({ target }) => {
  if ('was' in target.dataset) showChange(target);
  if (!target.form?.matches('[data-filters]')) return;
  const chosen = [...new FormData(target.form)].filter(([, value]) => value);
  history.replaceState(null, '', `?${new URLSearchParams(chosen)}`);
  refresh();
});

main.addEventListener('submit', (event) => {
  if (sending) return event.preventDefault();
  sending = true;
  event.submitter?.setAttribute('aria-busy', 'true');
});

window.addEventListener('pageshow', () => {
  sending = false;
  main.querySelector('[aria-busy]')?.removeAttribute('aria-busy');
});

document.addEventListener('visibilitychange', () => {
  if (!document.hidden && main.dataset.every) refresh();
});

// The cookie has taken over from the token, which should not stay where it can be copied with a link.
const address = new URL(location.href);
if (address.searchParams.has('token')) {
  address.searchParams.delete('token');
  history.replaceState(null, '', address);
}
enhance();
if (main.dataset.every) timer = setTimeout(refresh, Number(main.dataset.every));
