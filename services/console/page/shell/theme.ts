const THEME = "oncepost.theme";
const { dataset } = document.documentElement;

dataset.theme = localStorage.getItem(THEME) ?? "";

/** Switching back forgets the choice, so that the page follows the system again. */
export function switchTheme(): void {
  const other = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  dataset.theme = dataset.theme === other ? "" : other;
  localStorage.setItem(THEME, dataset.theme);
}
