import { expect } from 'vitest';

/** Starts `loopwright ui` on the store of a `setUp`, and asks it things as the page does. */
export async function startUi({ start }, ...flags) {
  const command = start('ui', ...flags);
  await expect.poll(() => command.output.stdout).toMatch(/\n$/);
  const url = command.output.stdout.trim();
  const { origin, port, hash } = new URL(url);
  const token = hash.slice('#token='.length);
  const post = (route, body = {}) =>
    fetch(`${origin}/api/${route}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    });
  /** The reply, once the server has read all that it needs for it. */
  async function ask(route, body) {
    for (;;) {
      const reply = await (await post(route, body)).json();
      if (!reply?.isPartial) return reply;
    }
  }
  return { ...command, url, origin, port, token, post, ask };
}
