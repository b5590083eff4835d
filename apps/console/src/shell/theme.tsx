import { SunMoon } from 'lucide-react';
import type { ReactNode } from 'react';

const THEME_KEY = 'umbra-theme';
const { style } = document.documentElement;
style.colorScheme = localStorage.getItem(THEME_KEY) ?? '';

/** Switches to the opposite of the system's theme, and back to following the system. */
function toggle(): void {
  const opposite = matchMedia('(prefers-color-scheme: dark)').matches ? 'light' : 'dark';
  style.colorScheme = style.colorScheme === opposite ? '' : opposite;
  localStorage.setItem(THEME_KEY, style.colorScheme);
}

export function ThemeButton(): ReactNode {
  return (
    <button
      type="button"
      className="quiet"
      aria-label="Switch between light and dark"
      title="Light or dark"
      onClick={toggle}
    >
      <SunMoon aria-hidden />
    </button>
  );
}
