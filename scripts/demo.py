"""Run real Pi twice in a scratch folder, and show what the second session was told about the first."""

import os
import sys
import tempfile
from pathlib import Path

from tests.support.cli import Cli
from tests.support.pi import Pi

DECISION = "We decided to store money as integer cents in the orders table, never as floats."
ANSWER = "Understood: amounts in the orders table are integer cents."
QUESTION = "Which column type should I use for the refund amount on orders?"


def two_sessions(pi: Pi, cli: Cli) -> list[str]:
    """The memory blocks in the second session's first request."""
    print("Fetching the embedding model, if this is the first run.")
    cli.run("setup")
    print(f"\nSession 1\n  you:   {DECISION}")
    pi.model.say(ANSWER)
    print(f"  model: {pi.print(DECISION).stdout.strip()}")
    cli.run("stop")
    print(f"\nPi has quit, and the daemon is stopped.\n\nSession 2\n  you:   {QUESTION}")
    pi.print(QUESTION)
    return pi.model.requests[-1].blocks


def main() -> None:
    print("This is real Pi with a real store. Its model is scripted and local, so no key is needed.")
    with tempfile.TemporaryDirectory(prefix="pi-lore-demo-") as scratch:
        project, agent = Path(scratch, "shop"), Path(scratch, "agent")
        project.mkdir()
        for name in [name for name in os.environ if name.startswith("PI_") and name != "PI_LORE_CACHE"]:
            del os.environ[name]
        os.environ["PI_CODING_AGENT_DIR"] = str(agent)
        pi, cli = Pi(project, agent), Cli(project)
        try:
            blocks = two_sessions(pi, cli)
        finally:
            pi.close()
            cli.run("stop")
    if not blocks:
        sys.exit("The second session got no memory block.")
    print("\nThe model got this after the prompt, as a hidden message:\n")
    print(*blocks, sep="\n")


if __name__ == "__main__":
    main()
