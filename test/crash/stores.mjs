// The stores that the kill harness can open on any Node. `memory` is its control, which must fail every count.
import { join } from 'node:path';
import { MemoryCheckpointStore } from 'loopwright';
import { FileCheckpointStore } from 'loopwright/node';

export const stores = {
  file: (dir) => ({ store: new FileCheckpointStore(join(dir, 'journals')) }),
  memory: () => ({ store: new MemoryCheckpointStore() }),
};
