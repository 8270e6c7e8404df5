/** What ENTRYLOCKS and PARKED share: their replies are arrays of maps, with keys that the caller may not be allowed. */
import { isUtf8 } from 'node:buffer';
import { Slice } from '../protocol/bytes.js';
import { pastLimit } from '../protocol/errors.js';
import { Format } from '../protocol/format.js';
import type { ReplyWriter } from '../protocol/reply-writer.js';
import type { ReportedKey } from '../telemetry/holders.js';
import type { Call } from './call.js';
import { refusal, SYNTAX } from './errors.js';
import type { Rights } from './rights.js';

/** Numbers are rounded, and text is latin1. */
type Value = number | string | null | Value[];
type Report = Record<string, Value>;

/** An optional count, which is the last argument. */
export function readReportCount(call: Call, index: number, usual: number, most: number): number {
  if (call.count > index + 1) throw SYNTAX;
  if (call.count === index) return usual;
  const count = call.atLeast(index, 1, refusal('count should be a whole number greater than 0'));
  if (count > most) throw pastLimit('the count', count, most);
  return count;
}

/** Null unless the caller may read the key. Of one that is cut, that takes the right to all keys that start so. */
export function keyFor(rights: Rights, { text, isCut }: ReportedKey): string | null {
  return rights.mayRead('key', Slice.fromText(text), isCut ? 'prefix' : 'name') ? text : null;
}

export function writeValue(reply: ReplyWriter, value: Value): void {
  if (value === null) return reply.null();
  if (typeof value === 'number') return reply.integer(Math.round(value));
  if (typeof value === 'string') {
    // JSON refuses bytes that are not UTF-8, and one odd key must not cost the caller the whole report.
    const bytes = reply.format === Format.Json ? Buffer.from(value, 'latin1') : undefined;
    return reply.bulkText(bytes && !isUtf8(bytes) ? Buffer.from(bytes.toString()).toString('latin1') : value);
  }
  reply.array(value.length);
  for (const element of value) writeValue(reply, element);
}

export function writeReports(reply: ReplyWriter, reports: Report[]): void {
  reply.array(reports.length);
  for (const report of reports) {
    const fields = Object.entries(report);
    reply.map(fields.length);
    for (const [name, value] of fields) {
      reply.status(name);
      writeValue(reply, value);
    }
  }
}
