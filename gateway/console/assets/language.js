// Words, numbers and times in the reader's language.
import { words } from "./words.js";

export const language = () => localStorage.getItem("qtag.language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");
export const switchLanguage = () => localStorage.setItem("qtag.language", language() === "zh" ? "en" : "zh");

/** Looks up words and fills in {0}, {1}… A code with no words, such as a host's own, stands for itself. */
export function t(key, ...values) {
  const text = Object.hasOwn(words, key) ? words[key][language() === "zh" ? 1 : 0] : key;
  return text.replace(/\{(\d)\}/g, (_, i) => values[i]);
}

export const number = (value) => value.toLocaleString(language());
export const compact = (value) => value.toLocaleString(language(), { notation: "compact", maximumSignificantDigits: 3 });
export const dollars = (value) => `$${value.toLocaleString(language(), { minimumFractionDigits: 2, maximumFractionDigits: value < 1 ? 4 : 2 })}`;

/** A moment as 2027-01-02 15:04:05, in the reader's zone. */
export const stamp = (time) => new Date(time).toLocaleString("sv");

export function relative(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const [unit, length] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (!unit) return t(seconds > 1 ? "soon" : "justNow");
  return new Intl.RelativeTimeFormat(language(), { style: "short" }).format(Math.trunc(seconds / length), unit);
}
