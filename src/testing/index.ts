export {
  type ScriptedCall,
  type ScriptedModel,
  type ScriptedReply,
  type ScriptStep,
  scriptedModel,
} from './scripted-model.js';
export { type StoreCheck, type StoreContractOptions, storeContract } from './store-contract.js';
