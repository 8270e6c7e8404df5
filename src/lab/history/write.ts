/**
 * Histories as the files that Jepsen's tools read. The format and this command were checked against elle-cli's README and
 * source, but have not been run. That README builds the jar with `lein uberjar`, and asks for Java 21.
 *
 *   java -jar elle-cli-0.1.10-standalone.jar --model list-append histories/check-list-append.per-entry.list-append.json
 *
 * Only `list-append` histories suit elle-cli as they are. Knossos checks one register, so split those of registers by key
 * first, as `jepsen.independent` does. elle-cli has no `kv` or `queue` model, and its counter has no `add-and-get`.
 */
import { isListStep } from './calls.js';
import type { History, Value } from './operation.js';
import { identityOf, isList } from './values.js';

const KEYWORD = /^[a-z][\w*+!?<>=-]*$/i;
const KV_FUNCTIONS = new Set(['get', 'put', 'append']);

type Fields = Record<string, Value | undefined>;

/**
 * Knossos ignores a `key` field, and would take several registers for one. So several keys are written as Jepsen
 * writes independent keys, with each value a pair. The kv model is Porcupine's, which does use the field.
 */
function fieldsOf(history: History): Fields[] {
  const keys = new Set(history.map(({ key }) => (key === undefined ? undefined : identityOf(key))));
  const paired = keys.size > 1 && !keys.has(undefined) && !history.some(({ f }) => KV_FUNCTIONS.has(f));
  return history.map(({ time, process, type, f, key, value, error }, index) =>
    paired
      ? { index, time, process, type, f, value: [key!, value], error }
      : { index, time, process, type, f, key, value, error },
  );
}

function keyword(name: string): string {
  return KEYWORD.test(name) ? `:${name}` : JSON.stringify(name);
}

function ednMap(fields: Fields, write: (value: Value, name: string) => string): string {
  const entries = Object.entries(fields).flatMap(([name, value]) =>
    value === undefined ? [] : `${keyword(name)} ${write(value, name)}`,
  );
  return `{${entries.join(', ')}}`;
}

function edn(value: Value): string {
  if (value === null) return 'nil';
  if (isList(value)) return `[${value.map(edn).join(' ')}]`;
  return typeof value === 'object' ? ednMap(value, edn) : JSON.stringify(value);
}

function ednStep(step: Value): string {
  return isListStep(step) ? `[:${step[0]} ${edn(step[1])} ${edn(step[2])}]` : edn(step);
}

function ednOperation(fields: Fields): string {
  return ednMap(fields, (value, name) => {
    if (typeof value === 'string' && ['process', 'type', 'f'].includes(name)) return keyword(value);
    if (name === 'value' && fields.f === 'txn' && isList(value)) return `[${value.map(ednStep).join(' ')}]`;
    return edn(value);
  });
}

/** One vector, with an operation on each line. */
export function toEdn(history: History): string {
  return `[${fieldsOf(history).map(ednOperation).join('\n ')}]\n`;
}

/** One array, with an operation on each line: elle-cli does not read bare lines of JSON. */
export function toJson(history: History): string {
  const lines = fieldsOf(history).map((fields) => JSON.stringify(fields));
  return `[${lines.join(',\n ')}]\n`;
}
