// Everything that a model or a tool wrote goes into `textContent`, so none of it is ever read as HTML.
const byId = (id) => document.getElementById(id);
const log = byId('log');

/** The reply that is being streamed. */
let draft;
/** The call that the approval prompt shows. */
let waiting;

function addLine(className, textContent) {
  return log.appendChild(Object.assign(document.createElement('p'), { className, textContent }));
}

function addResult({ name, status, output }) {
  addLine('tool', `${name} → ${status}: ${typeof output === 'string' ? output : JSON.stringify(output)}`);
}

function dropDraft() {
  draft?.remove();
  draft = undefined;
}

function showState(running, result) {
  waiting = result?.reason === 'approval' ? result.pending[0] : undefined;
  byId('status').textContent = running ? 'Working' : result ? `${result.status}: ${result.reason}` : 'Ready';
  byId('stop').disabled = !running && result?.status !== 'paused';
  byId('approval').hidden = !waiting;
  if (!waiting) return;
  byId('question').textContent = `Run ${waiting.name}?`;
  // Invisible characters are spelt out, so that the person reads what the tool will get.
  byId('input').textContent = JSON.stringify(waiting.input, null, 2).replace(
    /[\p{Cf}\p{DI}\p{Zl}\p{Zp}\x7f-\x9f]/gu,
    encodeURI,
  );
}

const handlers = {
  history({ messages, result, running }) {
    dropDraft();
    log.replaceChildren();
    for (const message of messages) {
      if (message.role === 'tool') addResult(message);
      for (const part of message.content ?? []) if (part.type === 'text') addLine(message.role, part.text);
    }
    showState(running, result);
  },
  user: ({ text }) => addLine('user', text),
  start: () => showState(true),
  delta({ kind, text }) {
    if (kind !== 'text') return;
    draft ??= addLine('assistant', '');
    draft.append(text);
  },
  retry: dropDraft,
  think({ text }) {
    dropDraft();
    if (text) addLine('assistant', text);
  },
  observe: addResult,
  end({ result }) {
    dropDraft();
    showState(false, result);
  },
};

const events = new EventSource('events');
events.onmessage = ({ data }) => {
  const event = JSON.parse(data);
  handlers[event.type]?.(event);
  log.scrollTop = log.scrollHeight;
};
events.onerror = () => {
  byId('status').textContent = 'Reconnecting';
};

/** Resolves to whether the server took the command. */
async function send(command) {
  const response = await fetch('command', { method: 'POST', body: JSON.stringify(command) }).catch(() => undefined);
  if (!response?.ok) byId('status').textContent = `Not sent: ${(await response?.text()) ?? 'no connection'}`;
  return response?.ok;
}

// The second click of a double click is ignored: by then the prompt may show the next call.
const decide = (approve) => (click) => click.detail < 2 && send({ type: 'decide', callId: waiting.callId, approve });
byId('approve').addEventListener('click', decide(true));
byId('deny').addEventListener('click', decide(false));
byId('stop').addEventListener('click', () => send({ type: 'stop' }));
byId('form').addEventListener('submit', async (event) => {
  event.preventDefault();
  const field = byId('text');
  const text = field.value;
  field.value = '';
  if (!(await send({ type: 'message', text }))) field.value = text;
});
