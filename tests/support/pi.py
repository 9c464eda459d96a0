"""Real Pi, driven in print mode, over RPC or in a terminal, against a scripted model."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pi_lore.core.files import write_atomically

from .lore import wait_for
from .model import ScriptedModel
from .processes import processes_of

CHECKOUT = Path(__file__).resolve().parents[2]
TOOLS = CHECKOUT / ".tools" / "bin"
# A busy test machine must not decide whether a block is injected. Tests of the deadline set their own.
PATIENT = "[injection]\ndeadline_ms = 60000\ncold_deadline_ms = 60000\n"


class Pi:
    """Has the models mock/m1 (active) and mock/m2, and loads the bridge from this checkout."""

    def __init__(self, project, agent_dir):
        self.folder = project
        self.agent_dir = Path(agent_dir)
        self.model = ScriptedModel()
        self.program = shlex.split(os.environ.get("TEST_PI", "")) or [str(TOOLS / "pi")]
        """Set TEST_PI to run the tests with another Pi."""
        self.extensions = [CHECKOUT]
        self.env = {
            "PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}",
            "PI_CODING_AGENT_DIR": str(agent_dir),
            "PI_OFFLINE": "1",
            "PI_LORE_PYTHON": sys.executable,
        }
        self._open = []
        provider = {"baseUrl": self.model.url, "api": "openai-completions", "apiKey": "x"}
        self.agent_dir.mkdir(parents=True, exist_ok=True)
        models = {"providers": {"mock": provider | {"models": [{"id": "m1"}, {"id": "m2"}]}}}
        (self.agent_dir / "models.json").write_text(json.dumps(models))
        self.settings(defaultProvider="mock", defaultModel="m1", compaction={"keepRecentTokens": 1})
        self.configure("")

    def settings(self, **values):
        """Change Pi's own settings."""
        path = self.agent_dir / "settings.json"
        path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | values))

    def configure(self, toml):
        """Write lore.toml, with long deadlines unless `toml` sets its own."""
        if "deadline_ms" not in toml:
            toml = toml.replace("[injection]\n", PATIENT) if "[injection]" in toml else f"{toml}\n{PATIENT}"
        write_atomically(self.agent_dir / "lore.toml", toml)

    def command(self, *arguments):
        loads = [word for path in self.extensions for word in ("-e", str(path))]
        return [*self.program, *loads, *map(str, arguments)]

    def environment(self, env=None):
        return {name: value for name, value in (os.environ | self.env | (env or {})).items() if value is not None}

    def print(
        self,
        *prompts: str,
        flags: Sequence[object] = (),
        cwd: Path | None = None,
        env: dict[str, str | None] | None = None,
    ):
        """One session of `pi -p`, run to its end."""
        done = subprocess.run(
            self.command(*flags, "-p", *prompts),
            cwd=cwd or self.folder,
            env=self.environment(env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done

    def rpc(self, *flags, cwd=None, env=None):
        self._open.append(Rpc(self.command("--mode", "rpc", *flags), cwd or self.folder, self.environment(env)))
        return self._open[-1]

    def terminal(self, *flags, cwd=None, env=None):
        self._open.append(Terminal(self.command(*flags), cwd or self.folder, self.environment(env)))
        return self._open[-1]

    def session_files(self):
        return sorted((self.agent_dir / "sessions").rglob("*.jsonl"))

    def close(self):
        for window in self._open:
            window.kill()
        self.model.close()
        # The bridge's launcher outlives Pi, and would start a daemon after the test's has been stopped.
        wait_for(lambda: not processes_of(f"{self.folder.parent}/", "pi_lore.app.connect"), "the launchers to end")


class Rpc:
    def __init__(self, command, cwd, env):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, cwd=cwd, env=env, stdin=pipe, stdout=pipe)
        self.events = []
        self.confirms = True
        """The answer to any question that Pi asks."""
        self._sent = 0
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self):
        with self.process.stdout as lines:
            for line in lines:
                event = json.loads(line)
                self.events.append(event)
                if event.get("method") == "confirm":
                    self._write({"type": "extension_ui_response", "id": event["id"], "confirmed": self.confirms})

    def _write(self, message):
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def wait(self, matches, since=0, what="an event from Pi"):
        def found():
            assert self.process.poll() is None, f"Pi exited with {self.process.returncode}"
            return next(filter(matches, self.events[since:]), None)

        return wait_for(found, what)

    def send(self, kind, **fields):
        """Send an RPC command, and return the data of its response."""
        self._sent += 1
        number = str(self._sent)
        self._write({"type": kind, "id": number, **fields})
        response = self.wait(lambda event: event["type"] == "response" and event.get("id") == number, what=kind)
        assert response["success"], response
        return response.get("data")

    def prompt(self, text):
        """Run one turn to its end."""
        since = len(self.events)
        self.send("prompt", message=text)
        self.settled(since)

    def settled(self, since=0):
        self.wait(lambda event: event["type"] == "agent_settled", since, "the turn's end")

    def slash(self, text):
        """Run a slash command, and return what it showed."""
        before = len(self.notices)
        self.send("prompt", message=text)
        return "\n".join(self.notices[before:])

    @property
    def notices(self):
        return [event["message"] for event in self.events if event.get("method") == "notify"]

    @property
    def footers(self):
        return [event.get("statusText") or "" for event in self.events if event.get("method") == "setStatus"]

    @property
    def errors(self):
        return [event for event in self.events if event["type"] == "extension_error"]

    def quit(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()


class Terminal:
    """Pi's TUI, in a tmux server of its own."""

    def __init__(self, command, cwd, env):
        # A socket's path must be short.
        self._folder = tempfile.TemporaryDirectory(prefix="tmux")
        self._env = env | {"LANG": "C.UTF-8"}
        self._tmux("new-session", "-d", "-x", "140", "-y", "50", "-c", str(cwd), f"exec {shlex.join(command)}")
        self.wait("memory: ")  # Pi draws its editor earlier, and ignores Enter until its extensions have started

    def _tmux(self, *arguments, check=True):
        command = ["tmux", "-u", "-f", os.devnull, "-S", f"{self._folder.name}/socket", *arguments]
        return subprocess.run(command, env=self._env, capture_output=True, text=True, check=check).stdout

    @property
    def screen(self):
        return self._tmux("capture-pane", "-p")

    def resize(self, columns):
        self._tmux("resize-window", "-x", str(columns))

    def type(self, text):
        self._tmux("send-keys", "-l", "--", text)

    def press(self, *keys):
        self._tmux("send-keys", *keys)

    def enter(self, text):
        self.type(text)
        self.wait(text.strip()[-20:])
        self.press("Enter")

    def wait(self, text):
        """The screen, once it shows `text`."""
        try:
            return wait_for(lambda: text in (screen := self.screen) and screen, repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error} on this screen:\n{self.screen}") from None

    def kill(self):
        # On tmux's SIGHUP alone, Pi would shut down in its own time, and start a daemon to say so.
        for pid in self._tmux("list-panes", "-F", "#{pane_pid}", check=False).split():
            with suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)
        self._tmux("kill-server", check=False)
        self._folder.cleanup()
