/** How numbers are written. A figure that is not known is NaN, and shows as a dash. */
const NONE = '–';

const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const threeDigits = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 });

type Unit = readonly [name: string, size: number];
const SIZES: Unit[] = ['B', 'KiB', 'MiB', 'GiB', 'TiB'].map((name, power) => [name, 1024 ** power]);
const TIMES: Unit[] = [
  ['µs', 0.001],
  ['ms', 1],
  ['s', 1000],
  ['min', 60_000],
  ['h', 3_600_000],
  ['d', 86_400_000],
];

function scaled(value: number, units: Unit[]): string {
  if (Number.isNaN(value)) return NONE;
  const [name, size] = units.findLast(([, size]) => value >= size * 0.9995) ?? units[0];
  return `${(value / size >= 100 ? whole : threeDigits).format(value / size)} ${name}`;
}

export const count = (value: number): string => (Number.isNaN(value) ? NONE : whole.format(value));
export const brief = (value: number): string => compact.format(value);
export const size = (sizeBytes: number): string => scaled(sizeBytes, SIZES);

export function counted(value: number, one: string, many = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : many}`;
}

export function duration(ms: number): string {
  if (ms === 0) return '0';
  return ms <= 0.001 ? '≤1 µs' : scaled(ms, TIMES);
}

export function rate(perSecond: number): string {
  return perSecond > 0 && perSecond < 10 ? String(Number(perSecond.toPrecision(2))) : count(perSecond);
}

/** Only none and all are shown as 0% and 100%. */
export function percent(share: number): string {
  if (Number.isNaN(share)) return NONE;
  if (share > 0 && share < 0.001) return '<0.1%';
  return share > 0.999 && share < 1 ? '>99.9%' : `${Number((share * 100).toFixed(1))}%`;
}

export function clockTime(ms: number): string {
  return new Date(ms).toLocaleTimeString('en-GB');
}
