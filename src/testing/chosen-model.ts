import type { HookLists } from '../loop/hooks.js';
import type { Model } from '../model/model.js';

/** The same hooks, with a replacement for each model that `beforeModel` chooses. */
export function withChosenModel(hooks: HookLists, replace: (chosen: Model) => Model): HookLists {
  return {
    ...hooks,
    beforeModel: hooks.beforeModel.map((hook) => async (run) => {
      const decision = await hook(run);
      const { model } = Object(decision);
      return typeof model === 'function' ? { ...decision, model: replace(model) } : (decision as never);
    }),
  };
}
