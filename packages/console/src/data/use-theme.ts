import { useEffect, useLayoutEffect, useState } from 'preact/hooks';

const KEY = 'shoal-theme';
const system = matchMedia('(prefers-color-scheme: dark)');

/** Whether it is dark, and the switch. It follows the system until it is switched. */
export function useTheme(): [dark: boolean, toggle: () => void] {
  const [systemDark, setSystemDark] = useState(system.matches);
  const [chosen, setChosen] = useState(localStorage.getItem(KEY));
  const dark = chosen ? chosen === 'dark' : systemDark;
  useEffect(() => system.addEventListener('change', ({ matches }) => setSystemDark(matches)), []);
  useLayoutEffect(() => void (document.documentElement.dataset.theme = dark ? 'dark' : 'light'), [dark]);
  const toggle = (): void => {
    localStorage.setItem(KEY, dark ? 'light' : 'dark');
    setChosen(localStorage.getItem(KEY));
  };
  return [dark, toggle];
}
