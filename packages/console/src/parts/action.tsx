import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useId, useRef, useState } from 'preact/hooks';
import type { ApiError } from '../data/api.ts';
import { sentence } from '../format.ts';

interface ActionProps {
  readonly label: string;
  /** The button shows this, or else the label. */
  readonly text?: string;
  /** What it acts on, for the question and for a screen reader. */
  readonly subject: string;
  readonly danger?: boolean;
  /** Is given the fields of the dialog. */
  readonly run: (fields: FormData) => Promise<unknown>;
  readonly done: () => void;
  /** What will happen. */
  readonly children: ComponentChildren;
}

/** A button that asks before it acts. */
export function Action(props: ActionProps): VNode {
  const [asking, setAsking] = useState(false);
  return (
    <>
      <button aria-label={`${props.label} ${props.subject}`} onClick={() => setAsking(true)}>
        {props.text ?? props.label}
      </button>
      {asking && <Question {...props} closed={() => setAsking(false)} />}
    </>
  );
}

function Question(props: ActionProps & { closed: () => void }): VNode {
  // What is confirmed is what was asked, whatever the page has become meanwhile.
  const [{ label, subject, danger, run, children }] = useState(props);
  const [state, setState] = useState<{ busy?: boolean; error?: ApiError }>({});
  const dialog = useRef<HTMLDialogElement>(null);
  const title = useId();
  useEffect(() => dialog.current?.showModal(), []);
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    if (state.busy) return;
    setState({ busy: true });
    run(new FormData(event.target as HTMLFormElement)).then(
      () => {
        dialog.current?.close();
        props.done();
      },
      (error: ApiError) => setState({ error }),
    );
  };
  return (
    <dialog ref={dialog} aria-labelledby={title} onClose={props.closed}>
      <form onSubmit={submit}>
        <h2 id={title}>
          {label} {subject}?
        </h2>
        <div>{children}</div>
        {state.error && (
          <p class="notice bad" role="alert">
            {sentence(state.error.message)}.
          </p>
        )}
        <div class="actions">
          <button type="button" onClick={() => dialog.current?.close()}>
            Cancel
          </button>
          <button class={danger ? 'danger' : 'primary'} aria-busy={state.busy}>
            {label}
          </button>
        </div>
      </form>
    </dialog>
  );
}
