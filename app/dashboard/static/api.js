// Calls to the daemon's operations, for the project that is chosen in the header.

export const scope = { project: "", all: false };

export class Unreachable extends Error {}

export async function call(operation, request = {}) {
  const body = JSON.stringify({ project: scope.project, request });
  const response = await fetch(`op/${operation}`, { method: "POST", body }).catch(() => null);
  if (!response?.ok) {
    throw new Unreachable("The daemon has stopped or restarted. Run `pi-lore dashboard` for a new link.");
  }
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error.message);
  return answer.reply;
}

/** For operations that can cover every project. */
export const callInScope = (operation, request = {}) => call(operation, { all_projects: scope.all, ...request });
