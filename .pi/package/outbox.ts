// Events that Pi does not wait for. They go to the daemon in order, and are kept until it has stored them.

import { setImmediate as nextTick } from "node:timers/promises";
import type { Daemon } from "./daemon.ts";
import { hasCode } from "./errors.ts";
import { lasting } from "./lasting.ts";
import type { Screen } from "./screen.ts";

// Whatever is dropped is still in the session file, where catch-up finds it.
const MOST_KEPT = 100;
const MOST_ATTEMPTS = 5;

interface QueuedEvent {
  operation: string;
  request: object;
  attempts: number;
}

export class Outbox {
  private readonly daemon: Daemon;
  private readonly screen: Screen;
  private readonly waiting: QueuedEvent[] = [];
  private handedOver: Promise<void> = Promise.resolve();
  private answered: Promise<unknown> = Promise.resolve();

  constructor(daemon: Daemon, screen: Screen) {
    this.daemon = daemon;
    this.screen = screen;
  }

  post(operation: string, request: object): void {
    this.waiting.push({ operation, request, attempts: 0 });
    this.flush();
  }

  /** Send what waits. The promise resolves when the daemon has read all of it, and never rejects. */
  flush(): Promise<void> {
    for (const queued of this.waiting.splice(0).slice(-MOST_KEPT)) {
      // Encoding a long turn takes time, so it starts after Pi's handler has returned.
      this.handedOver = this.handedOver.then(() => nextTick()).then(() => this.deliver(queued));
    }
    const { handedOver } = this;
    lasting.handovers.add(handedOver);
    return handedOver.finally(() => lasting.handovers.delete(handedOver));
  }

  /** Resolves when the daemon has also answered all of it. */
  async stored(): Promise<void> {
    await this.flush();
    await this.answered;
  }

  private deliver(queued: QueuedEvent): Promise<void> {
    return new Promise((onAccepted) => {
      const answered = this.daemon
        .request(queued.operation, queued.request, { onAccepted, onEvent: (event) => this.screen.follow(event) })
        .catch((error) => {
          if (!hasCode(error, "bad_input") && ++queued.attempts < MOST_ATTEMPTS) this.waiting.push(queued);
          // The listener tells of a daemon that stays away.
          if (!hasCode(error, "unavailable") && !hasCode(error, "unreachable")) this.screen.report(error);
        })
        .finally(onAccepted);
      this.answered = this.answered.then(() => answered);
    });
  }
}
