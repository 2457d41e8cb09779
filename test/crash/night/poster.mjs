// The process with no model and no tools. It posts decisions, results and messages, and logs each before and after.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openSessions } from 'loopwright';
import { readWitness } from '../witness.mjs';
import { CLOSING_FILE, FROM_PERSON, pick, SESSIONS } from './plan.mjs';
import { dir, during, store, witness } from './process.mjs';

const sessions = openSessions(store);
const chance = (probability) => Math.random() < probability;

function deliver({ type, session, callId, decision, output, text, messageId, unattended }) {
  if (type === 'decision') return sessions.decide(session, callId, decision);
  if (type === 'outcome') return sessions.resolve(session, callId, { output });
  return sessions.send(session, text, { messageId, unattended });
}

/** Resolves to whether the post was acknowledged. Any refusal but `not_pending` ends the process, and so the test. */
function post(posting) {
  return during('post', { posting }, async () => {
    try {
      await deliver(posting);
      witness({ posted: posting });
      return true;
    } catch (error) {
      if (error.code !== 'not_pending') throw error;
      witness({ refused: posting });
      return false;
    }
  });
}

async function decide(session, { callId, input }) {
  const decision = pick([true, true, false, { input: { ...input, usd: 3 } }]);
  const posting = { type: 'decision', session, callId, decision, shown: input };
  if (!(await post(posting)) || !chance(0.3)) return;
  // A second click, with another sum.
  await post({ ...posting, decision: { input: { ...input, usd: 5000 } }, again: true });
}

function resolve(session, { callId, input }, waited) {
  return post({ type: 'outcome', session, callId, output: `Result of ${input.order};`, waited });
}

function send(session, unattended) {
  const messageId = randomUUID();
  const text = `${unattended ? 'A reminder comes' : FROM_PERSON} ${messageId} @${session}`;
  return post({ type: 'message', session, messageId, text, unattended });
}

// As a transport does, it delivers its last message again after a restart.
const lastMessage = readWitness(dir).findLast(({ posting }) => posting?.type === 'message');
if (lastMessage) await post(lastMessage.posting);
process.send('ready');

for (;;) {
  const isClosing = existsSync(join(dir, CLOSING_FILE));
  if (isClosing) witness({ closing: true });
  for (const session of SESSIONS) {
    const status = await sessions.status(session);
    if (!status) continue;
    // The message goes first, so that the answers race with the run that it begins.
    if (!isClosing && chance(status.ending?.reason === 'max_cost' ? 0.5 : 0.04)) await send(session, chance(0.4));
    for (const call of status.pending) {
      if (call.name === 'refund') await decide(session, call);
      if (call.name === 'render') await resolve(session, call, true);
    }
    for (const call of status.unknown) {
      if (!isClosing && call.name === 'charge' && chance(0.03)) await resolve(session, call, false);
    }
  }
  await sleep(Math.random() * 60);
}
