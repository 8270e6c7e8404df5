/** The boxes that views are made of, and what they show in place of an answer. */
import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { ReplyError, TimeoutError } from '../../client/browser.js';
import { printable } from '../../shell/escape.js';
import { useSurroundings } from '../context.js';
import { failureOf, isDenial, type Polled } from '../use-poll.js';
import type { Question } from './confirm.js';

interface PanelProps {
  title: string;
  note?: ComponentChildren;
  controls?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ title, note, controls, children }: PanelProps): VNode {
  return (
    <section class="panel" aria-label={title}>
      <div class="heading">
        <div>
          <h2>{title}</h2>
          {note && <p class="soft">{note}</p>}
        </div>
        {controls && <div class="controls">{controls}</div>}
      </div>
      {children}
    </section>
  );
}

export function Problem({ error, ifDenied }: { error: Error; ifDenied?: string }): VNode {
  const message = printable(error.message).replace(/\.?$/, '.');
  if (isDenial(error))
    return (
      <p class="notice warn" role="status">
        <strong>You do not have the right to this.</strong> {message} {ifDenied}
      </p>
    );
  const isLate = failureOf(error) instanceof TimeoutError;
  return (
    <p class="notice bad" role="alert">
      {error instanceof ReplyError && <strong>{error.code} </strong>}
      {message}
      {error instanceof ReplyError &&
        error.code === 'MOVED' &&
        ' Use the console of the node at that address.'}
      {isLate && (
        <>
          {' '}
          A worker may be stuck, or a command may hold the key: see <a href="#locks">Locks</a>.
        </>
      )}
    </p>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}

interface LoadedProps<Value> {
  from: Polled<Value>;
  ifDenied?: string;
  children(value: Value): ComponentChildren;
}

export function Loaded<Value>({ from: { value, error }, ifDenied, children }: LoadedProps<Value>): VNode {
  if (error) return <Problem error={error} ifDenied={ifDenied} />;
  return value === undefined ? <Empty>Reading…</Empty> : <>{children(value)}</>;
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  const known = Object.entries(facts).filter(([, value]) => value !== undefined);
  return (
    <dl class="facts">
      {known.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Badge({ tone = '', children }: { tone?: string; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

/** It repeats a figure that is beside it in words. Past its whole it turns red, and near it amber. */
export function Meter({ share, isLimit = true }: { share: number; isLimit?: boolean }): VNode {
  const tone = !isLimit || share < 0.9 ? '' : share > 1 ? 'bad' : 'warn';
  return (
    <span class="meter" aria-hidden="true">
      <span class={tone} style={{ width: `${Math.min(share || 0, 1) * 100}%` }} />
    </span>
  );
}

type Act = (question: Question | undefined, work: () => Promise<string>) => void;

/** Gives a function that asks and then does something, and the notice of how that went. `work` words its success. */
export function useAction(afterwards?: () => void): [Act, VNode | undefined] {
  const { confirm } = useSurroundings();
  const [outcome, setOutcome] = useState<string | Error>();
  const act = async (...[question, work]: Parameters<Act>): Promise<void> => {
    if (question && !(await confirm(question))) return;
    setOutcome(await work().catch((error: Error) => error));
    afterwards?.();
  };
  const notice =
    outcome instanceof Error ? (
      <Problem error={outcome} />
    ) : outcome ? (
      <p class="notice good" role="status">
        {outcome}
      </p>
    ) : undefined;
  return [(question, work) => void act(question, work), notice];
}
