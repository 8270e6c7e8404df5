import type { Call } from './call.js';

/** Well inside the protocol's range, and still a small integer to V8 in browsers. */
export const MAX_ID = 2 ** 30 - 2;
const FIRST_PLACES = 16;
/** An empty table gives back anything over this. */
const KEPT_PLACES = 8192;

function placesFor(count: number): (Call | undefined)[] {
  return new Array<Call | undefined>(count).fill(undefined);
}

/**
 * A connection's calls, by the low bits of their ids. A Map would replace its table every few hundred calls, and each
 * dead table keeps its calls and their results from V8's young collections.
 */
export class CallTable {
  size = 0;
  private places = placesFor(FIRST_PLACES);
  private lastId = 0;

  /** For the next `add`. Ids whose place a long-parked call still holds are passed over. */
  nextId(): number {
    if (this.size * 2 >= this.places.length) this.grow();
    do this.lastId = (this.lastId % MAX_ID) + 1;
    while (this.places[this.placeOf(this.lastId)] !== undefined);
    return this.lastId;
  }

  add(call: Call): void {
    this.places[this.placeOf(call.id)] = call;
    this.size++;
  }

  get(id: number): Call | undefined {
    const call = this.places[this.placeOf(id)];
    return call?.id === id ? call : undefined;
  }

  delete(call: Call): void {
    if (this.get(call.id) !== call) return;
    this.places[this.placeOf(call.id)] = undefined;
    if (--this.size === 0 && this.places.length > KEPT_PLACES) this.places = placesFor(FIRST_PLACES);
  }

  /** Oldest first. It leaves out those that are added or deleted meanwhile. */
  *values(): Generator<Call> {
    const ageOf = ({ id }: Call): number => (this.lastId - id + MAX_ID) % MAX_ID;
    const calls = this.places.filter((call) => call !== undefined).sort((a, b) => ageOf(b) - ageOf(a));
    for (const call of calls) if (this.get(call.id) === call) yield call;
  }

  private placeOf(id: number): number {
    return id & (this.places.length - 1);
  }

  private grow(): void {
    const old = this.places;
    this.places = placesFor(old.length * 2);
    for (const call of old) if (call !== undefined) this.places[this.placeOf(call.id)] = call;
  }
}
