/** Replaces a method for its next call. A spy would do, but vitest keeps every spy for good, and with it the whole store. */
export function standInOnce<Owner, Name extends keyof Owner>(owner: Owner, name: Name, standIn: Owner[Name]) {
  const method = owner[name];
  owner[name] = ((...parameters: unknown[]) => {
    owner[name] = method;
    return (standIn as (...parameters: unknown[]) => unknown)(...parameters);
  }) as Owner[Name];
}
