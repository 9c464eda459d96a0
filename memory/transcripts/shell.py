"""Which files a shell command says that it changes. For history, this is all there is to go by."""

import posixpath
import re
import shlex

_MAX_COMMAND_CHARS = 4000
_MAY_WRITE = re.compile(r">|\b(?:rm|mv|cp|touch|tee|sed|perl)\b")
_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:^\s*\1$|\Z)", re.DOTALL | re.MULTILINE)
_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_UNKNOWABLE = re.compile(r"[$*?`{~\n\\'\"]|^-|^\d*$|^\.+$")
_PUNCTUATION = "();<>|&\n"


def patched_files(patch: str) -> list[str]:
    """The files named in Codex's patch format."""
    return [path.strip() for path in _PATCHED.findall(patch)]


def written_files(command: str) -> list[str]:
    """Paths, absolute or from the folder that the command started in. Globs and variables are left out."""
    if not _MAY_WRITE.search(command):
        return []
    script = _HERE_DOCUMENT.sub(r"\2", command[: _MAX_COMMAND_CHARS * 10])[:_MAX_COMMAND_CHARS]
    lexer = shlex.shlex(script.replace("\\\n", " "), punctuation_chars=_PUNCTUATION)
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    try:
        tokens = list(lexer)
    except ValueError:  # an unclosed quote
        return []
    folder = ""
    written: list[str] = []
    for words, redirected in _simple_commands(tokens):
        if words[:1] == ["cd"] and len(words) > 1:
            folder = posixpath.join(folder, words[1])
        if not re.search("[$`~]", folder):
            paths = [path for path in (*redirected, *_operands_written(words)) if not _UNKNOWABLE.search(path)]
            written += [posixpath.join(folder, path) for path in paths]
    return written


def _simple_commands(tokens: list[str]) -> list[tuple[list[str], list[str]]]:
    """Each command's words, and the files that its output goes to."""
    commands: list[tuple[list[str], list[str]]] = [([], [])]
    redirection = ""
    for token in tokens:
        if token and not token.strip(_PUNCTUATION):
            redirection = token if "<" in token or ">" in token else ""
            if not redirection:
                commands.append(([], []))
        elif redirection:
            if redirection.endswith(">"):
                commands[-1][1].append(token.strip("'\""))
            redirection = ""
        else:
            commands[-1][0].append(token.strip("'\""))
    return commands


def _operands_written(words: list[str]) -> list[str]:
    program, *arguments = (words[1:] if words[:1] in (["git"], ["sudo"]) else words) or [""]
    operands = [word for word in arguments if word and not word.startswith("-") and not word.isdigit()]
    if program in ("rm", "mv", "touch", "tee"):
        return operands
    if program == "cp":
        return operands[-1:]
    if program in ("sed", "perl") and any(re.match(r"-[a-zA-Z]*i|--in-place", word) for word in arguments):
        return operands[max(arguments.count("-e"), 1) :]
    return []
