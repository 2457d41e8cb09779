import { useEffect, useState } from 'preact/hooks';

const TOKEN = 'loopwright-token';

/**
 * Moves the token from the address to the browser's storage for this origin, where a reload or a second tab finds it.
 * It arrives in the fragment, which a browser sends to nobody.
 */
function keepToken(): void {
  const fields = new URLSearchParams(location.hash.slice(1));
  const token = fields.get('token');
  if (token === null) return;
  localStorage.setItem(TOKEN, token);
  fields.delete('token');
  history.replaceState(null, '', fields.size > 0 ? `#${fields}` : '/');
}

export function storedToken(): string {
  return localStorage.getItem(TOKEN) ?? '';
}

/** An id may hold a lone surrogate, which survives in an address only as JSON. */
export function sessionHref(sessionId: string): string {
  return `#${new URLSearchParams({ session: JSON.stringify(sessionId).slice(1, -1) })}`;
}

function readAddress(): string | undefined {
  keepToken();
  const escaped = new URLSearchParams(location.hash.slice(1)).get('session');
  if (!escaped) return undefined;
  try {
    return JSON.parse(`"${escaped}"`);
  } catch {
    return escaped;
  }
}

/** The session that the address names, or `undefined` for the list. */
export function useAddress(): string | undefined {
  const [sessionId, setSessionId] = useState(readAddress);
  useEffect(() => {
    const follow = (): void => setSessionId(readAddress());
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return sessionId;
}
