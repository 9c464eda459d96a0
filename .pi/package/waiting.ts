// Waiting that ends on time, and never keeps a finished `pi -p` alive.

import { setTimeout as delay } from "node:timers/promises";

/** The result of `work`, or undefined when `ms` pass first. The work itself goes on. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(resolve, Math.max(0, ms), undefined);
  });
  try {
    return await Promise.race([work, late]);
  } finally {
    clearTimeout(timer);
  }
}

/** The same for a deadline, by `performance.now()`, that may be put off meanwhile, as when the settings arrive. */
export async function withinMoving<T>(deadline: () => number, work: Promise<T>): Promise<T | undefined> {
  const wrapped = work.then((result) => ({ result }));
  for (;;) {
    const done = await within(deadline() - performance.now(), wrapped);
    if (done || deadline() <= performance.now()) return done?.result;
  }
}

export function pause(ms: number): Promise<void> {
  return delay(ms, undefined, { ref: false });
}

/** The result of `work`, unless `signal` aborts first. */
export function unlessAborted<T>(signal: AbortSignal | undefined, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener("abort", abort));
  });
}
