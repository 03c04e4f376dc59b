export type { Settings } from './keys.ts';
export { defaultSettings, type LoadedSettings, loadSettings } from './load.ts';
