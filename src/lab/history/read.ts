/** Reads a history in EDN or JSON, as an operation a line or as one vector. */
import type { History, Operation, Value } from './operation.js';
import { Scanner, TextError } from './scanner.js';
import { isList, show } from './values.js';

const STARTS_AS_JSON = /^[\s[]*\{\s*"[^"]*"\s*:/;
const TYPES: readonly Value[] = ['invoke', 'ok', 'fail', 'info'];

interface ParsedHistory {
  readonly history: History;
  /** The line on which each operation begins. */
  readonly lines: readonly number[];
}

function operationOf(form: Value, line: number): Operation {
  if (form === null || typeof form !== 'object' || isList(form)) {
    const example = '{:process 0, :type :invoke, :f :read, :value nil}';
    throw new TextError(line, `${show(form)} is not an operation, such as ${example}`);
  }
  // Elle's own histories often leave out the function of a transaction.
  const { process, type, value = null, f = isList(value) ? 'txn' : undefined, key, time } = form;
  const refuse = (name: string, found: Value | undefined, wanted: string): TextError =>
    new TextError(
      line,
      found === undefined ? `the operation has no ${name}` : `the ${name} is ${show(found)}, not ${wanted}`,
    );
  if (!TYPES.includes(type)) throw refuse('type', type, 'invoke, ok, fail or info');
  if (typeof process !== 'number' && typeof process !== 'string') {
    throw refuse('process', process, 'a number or a name');
  }
  if (typeof f !== 'string' && process !== 'nemesis') throw refuse('f', f, 'the name of a function');
  return {
    process,
    type: type as Operation['type'],
    f: typeof f === 'string' ? f : '',
    value,
    key: key ?? undefined,
    time: typeof time === 'number' ? time : undefined,
  };
}

export function parseHistory(text: string): ParsedHistory {
  const scanner = new Scanner(text, STARTS_AS_JSON.test(text));
  const history: Operation[] = [];
  const lines: number[] = [];
  const readOperation = (): void => {
    const { line } = scanner;
    history.push(operationOf(scanner.value(), line));
    lines.push(line);
  };

  const first = scanner.peek();
  if (first === '[' || first === '(') {
    scanner.items(readOperation);
    if (scanner.peek()) throw new TextError(scanner.line, 'there is more after the end of the history');
  }
  while (scanner.peek()) readOperation();
  return { history, lines };
}
