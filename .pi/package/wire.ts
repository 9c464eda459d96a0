// One request to the daemon: JSON goes in, and lines of JSON come back, the last of them the answer.

import { request } from "node:http";
import { LoreError } from "./errors.ts";
import { type Address, type Answer, type DaemonEvent, manifest } from "./protocol.ts";

export interface Listeners {
  signal?: AbortSignal;
  onEvent?: (event: DaemonEvent) => void;
  /** The daemon has read the request, and will finish it even if Pi quits. */
  onAccepted?: () => void;
}

type Line<R> = DaemonEvent & Partial<Answer<R>> & { error?: { code: string; message: string } };

/** The daemon keeps none, and a session's screenshots could take a request past its size limit. */
function withoutImages(this: { type?: unknown }, key: string, value: unknown): unknown {
  return key === "data" && this.type === "image" ? undefined : value;
}

/** Rejects with the code "unreachable" when nothing was sent, and "unavailable" when the answer broke off. */
export function post<R>(address: Address, operation: string, body: object, listeners: Listeners): Promise<Answer<R>> {
  const { signal, onEvent, onAccepted } = listeners;
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const payload = Buffer.from(JSON.stringify({ protocol: manifest.protocol, ...body }, withoutImages));
    const outgoing = request({
      ...(address.socket ? { socketPath: address.socket } : { host: "127.0.0.1", port: address.port }),
      method: "POST",
      path: `/op/${operation}`,
      agent: false,
      headers: {
        "content-type": "application/json",
        "content-length": payload.length,
        ...(address.token ? { authorization: `Bearer ${address.token}` } : {}),
      },
    });
    const close = () => {
      signal?.removeEventListener("abort", abort);
      outgoing.destroy();
    };
    const fail = (error: unknown) => {
      reject(error);
      close();
    };
    const abort = () => fail(signal?.reason);
    const broke = (error?: NodeJS.ErrnoException) => {
      const code = /ENOENT|ECONNREFUSED|FailedToOpenSocket/.test(error?.code ?? "") ? "unreachable" : "unavailable";
      fail(new LoreError(code, "The memory daemon stopped. Try again, or run `pi-lore doctor`."));
    };
    const take = (line: Line<R>) => {
      if (line.error) return fail(new LoreError(line.error.code, line.error.message));
      if (line.reply === undefined) return onEvent?.(line);
      resolve({ reply: line.reply, text: line.text ?? "" });
      close();
    };

    signal?.addEventListener("abort", abort);
    outgoing.on("socket", (socket) => socket.unref());
    outgoing.on("error", broke);
    outgoing.on("response", (response) => {
      onAccepted?.();
      let rest = "";
      const read = (chunk: string) => {
        const lines = (rest + chunk).split("\n");
        rest = lines.pop() ?? "";
        try {
          for (const line of lines) if (line.trim()) take(JSON.parse(line));
        } catch (error) {
          fail(error);
        }
      };
      response.setEncoding("utf8");
      response.on("data", read);
      response.on("error", broke);
      response.on("end", () => {
        read("\n");
        broke();
      });
    });
    outgoing.end(payload);
  });
}
