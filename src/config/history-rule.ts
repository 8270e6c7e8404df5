// A rule of the setting `channel-history`. Workers read it too, so this imports nothing.

export const MAX_HISTORY_RULES = 64;
export const MAX_HISTORY_COUNT = 1_000_000;

/** `pattern=count/age`. The pattern may itself hold either sign. */
export const HISTORY_RULE = /^(.+)=(\d+)\/([^=/]+)$/s;

interface HistoryRule {
  readonly pattern: string;
  readonly count: number;
  readonly ageMs: number;
}

/** For a rule that has been checked, whose age is then in milliseconds. */
export function readHistoryRule(text: string): HistoryRule {
  const [, pattern, count, age] = HISTORY_RULE.exec(text) as RegExpExecArray;
  return { pattern, count: Number(count), ageMs: Number.parseInt(age) };
}
