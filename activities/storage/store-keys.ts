const PART = /^[a-z0-9]{1,200}$/;

export function isFolder(name: string): boolean {
  return PART.test(name);
}

/** Keys become paths, so one of any other form could reach outside the store. */
export function checkKey(key: string): void {
  const parts = key.split('/');
  if (parts.length === 2 && parts.every(isFolder)) return;
  throw new TypeError(
    `A blob key must be <folder>/<name> in lower-case letters and digits, got ${JSON.stringify(key)}.`,
  );
}

export function checkFolder(folder: string): void {
  if (isFolder(folder)) return;
  throw new TypeError(`A blob folder must be lower-case letters and digits, got ${JSON.stringify(folder)}.`);
}
