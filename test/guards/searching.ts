/** A script that calls `search` `steps` times in each task, and then answers. It keeps what the user had said. */
export function searching(steps = Infinity, inputOf = (step) => step, more = {}) {
  const prompts = [];
  const script = (said) => {
    const task = said.findLast((text) => text.startsWith('Task'));
    const step = prompts.filter((earlier) => earlier.task === task).length;
    prompts.push({ task, said });
    const call = step < steps ? { id: `${task}-${step}`, name: 'search', input: { n: inputOf(step) } } : undefined;
    return { text: call ? 'Looking' : 'Done', call, ...more };
  };
  return Object.assign(script, { prompts });
}

export function stopIn(error) {
  if (error.code === 'stopped') return error.stop;
  if (error.cause) return stopIn(error.cause);
  throw error;
}
