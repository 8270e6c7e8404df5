/** A call from the main thread to an object that lives on another, seen from inside that thread. */
export interface RemoteCall {
  readonly method: string;
  readonly parameters: unknown[];
}

export type RemoteAnswer = { readonly value: unknown } | { readonly failure: string };

/** An error that is not `expected` is a broken invariant. */
export async function answer(
  target: object,
  { method, parameters }: RemoteCall,
  expected: (error: Error) => boolean,
): Promise<RemoteAnswer> {
  try {
    return {
      value: await (target as Record<string, (...parameters: unknown[]) => unknown>)[method](...parameters),
    };
  } catch (error) {
    if (!expected(error as Error)) throw error;
    return { failure: (error as Error).message };
  }
}
