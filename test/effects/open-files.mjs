import { FileCheckpointStore } from 'loopwright/node';

export const open = (place) => new FileCheckpointStore(place);
