import { useState } from 'preact/hooks';

/** State that is kept with the page's entry in the browser's history, so that Back and a reload restore it. */
export function useRemembered<T>(name: string, first: T): [T, (value: T) => void] {
  const kept = (): Record<string, T> => (history.state ?? {}) as Record<string, T>;
  const [value, setValue] = useState(() => kept()[name] ?? first);
  const remember = (next: T): void => {
    setValue(next);
    history.replaceState({ ...kept(), [name]: next }, '');
  };
  return [value, remember];
}
