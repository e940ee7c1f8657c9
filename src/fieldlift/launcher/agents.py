"""The agents that the launcher knows: what a command line asks of them, and how to give them an arm."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

Options = Callable[[Mapping[str, str]], list[str]]

_NO_SESSION = {"-h", "--help", "-v", "-V", "--version"}


@dataclass(frozen=True)
class Invocation:
    """What one command line does."""

    harness: str | None = None
    starts_session: bool = True
    resumes: bool = False
    session: str | None = None  # the id that it names
    chosen: frozenset[str] = frozenset()  # the settings that the person made themselves
    settable: frozenset[str] = frozenset()  # among them "session", if it takes an id for a new one
    options: Options = lambda settings: []
    position: int = 1  # where they go
    variables: Mapping[str, str] = field(default_factory=dict)  # by setting, the variable that beats its flag
    folder: str | None = None  # where it will work, if not here
    is_prefix: bool = False  # `session` is only the start of the id


class _Words:
    """A command line, as far as options can stand in it."""

    def __init__(self, command: Sequence[str], valued: str = "") -> None:
        self.words = list(command[: command.index("--")] if "--" in command else command)
        self.plain = [
            position
            for position, word in enumerate(self.words)
            if position and not word.startswith("-") and self.words[position - 1] not in valued.split()
        ]

    def has(self, *flags: str) -> bool:
        return any(word.partition("=")[0] in flags for word in self.words[1:])

    def value(self, *flags: str) -> str | None:
        for word, following in zip(self.words, [*self.words[1:], "-"], strict=True):
            flag, equals, given = word.partition("=")
            if flag in flags:
                return given if equals else None if following.startswith("-") else following
        return None

    def subcommand(self, depth: int = 0) -> str | None:
        return self.words[self.plain[depth]] if depth < len(self.plain) else None

    def starts_session(self, other_subcommands: str) -> bool:
        return self.subcommand() not in other_subcommands.split() and not self.has(*_NO_SESSION)

    def chosen(self, **flags: str) -> frozenset[str]:
        return frozenset(setting for setting, names in flags.items() if self.has(*names.split()))


def recognise(command: Sequence[str]) -> Invocation:
    name = re.sub(r"\.(exe|cmd|bat)$", "", Path(command[0]).name.lower())
    known = {"claude": _claude, "codex": _codex, "gemini": _gemini, "opencode": _opencode}
    return known[name](command) if name in known else Invocation()


def _flags(**flags: str) -> Options:
    return lambda settings: [
        word for name in flags if name in settings for word in (flags[name], settings[name])
    ]


def _claude(command: Sequence[str]) -> Invocation:
    words = _Words(command, "-p --print --model --agent --resume -r --name -n --worktree -w")
    flags = {"model": "--model", "effort": "--effort", "prompt": "--append-system-prompt"}
    session = words.value("--resume", "-r") or words.value("--session-id")
    if words.has("--continue", "-c"):
        root = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude") / "projects"
        session = _newest((root / re.sub("[^A-Za-z0-9]", "-", str(Path.cwd()))).glob("*-*-*-*.jsonl"))
    return Invocation(
        "claude_code",
        words.starts_session("agents auth config doctor install mcp plugin setup-token update upgrade"),
        words.has("--continue", "-c", "--resume", "-r", "--from-pr", "--teleport"),
        session,
        words.chosen(**flags, session="--session-id"),
        frozenset([*flags, "session"]),
        _flags(**flags, session="--session-id"),
        variables={"effort": "CLAUDE_CODE_EFFORT_LEVEL"},
    )


def _codex(command: Sequence[str]) -> Invocation:
    valued = "-m --model -c --config -C --cd -p --profile -s --sandbox -a --ask-for-approval -i --image -o"
    words = _Words(command, f"{valued} --add-dir --enable --disable")
    keys = {"model": "model", "effort": "model_reasoning_effort", "prompt": "developer_instructions"}
    overridden = {word.removeprefix("--config=").partition("=")[0] for word in words.words if "=" in word}
    depth = int(words.subcommand() in ("exec", "e"))
    resumes = words.subcommand(depth) in ("resume", "fork")

    def options(settings: Mapping[str, str]) -> list[str]:
        found = ["-m", settings["model"]] if "model" in settings else []
        if "effort" in settings:
            found += ["-c", f"{keys['effort']}={settings['effort']}"]
        if "prompt" in settings:  # a JSON string is a TOML string too
            found += ["-c", f"{keys['prompt']}={json.dumps(settings['prompt'], ensure_ascii=False)}"]
        return found

    others = "a app app-server apply cloud completion debug features help login logout mcp mcp-server review"
    return Invocation(
        "codex",
        words.starts_session(f"{others} sandbox update"),
        resumes,
        words.subcommand(depth + 1) if resumes and not words.has("--last") else None,
        words.chosen(model="-m --model") | {name for name, key in keys.items() if key in overridden},
        frozenset(keys),
        options,
        words.plain[0] + 1 if depth or resumes else 1,
        folder=words.value("-C", "--cd"),
    )


def _gemini(command: Sequence[str]) -> Invocation:
    words = _Words(command, "-p --prompt -i --prompt-interactive -m --model -r --resume")
    resumes = words.has("-r", "--resume")
    session = words.value("-r", "--resume") or words.value("--session-id")
    if is_latest := resumes and session in (None, "latest"):
        here, root = Path.cwd(), Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini" / "tmp"
        projects = (sha256(os.fsencode(here)).hexdigest(), re.sub("[^a-z0-9]+", "-", here.name.lower()))
        latest = _newest(file for name in projects for file in (root / name / "chats").glob("session-*"))
        session = latest and latest[-8:]
    # Gemini exits on a flag that it does not know, and older releases lack this one.
    takes_id = (_version(command[0], "@google/gemini-cli") or (0, 43)) >= (0, 43)
    lists = words.has("--list-sessions", "--delete-session", "-l", "--list-extensions")
    return Invocation(
        "gemini_cli",
        words.starts_session("extensions hooks mcp skills") and not lists,
        resumes or words.has("--session-file"),
        session,
        words.chosen(model="-m --model", session="--session-id"),
        frozenset(["model", "session"] if takes_id else ["model"]),
        _flags(model="-m", session="--session-id"),
        is_prefix=is_latest,
    )


def _opencode(command: Sequence[str]) -> Invocation:
    words = _Words(command, "-m --model -s --session --agent --prompt --port --hostname --log-level")
    first, is_second = words.subcommand(), (_version(command[0], "opencode") or (1, 0)) >= (2, 0)

    def options(settings: Mapping[str, str]) -> list[str]:
        if is_second and {"model", "effort"} <= settings.keys():
            return ["-m", f"{settings['model']}#{settings['effort']}"]
        return _flags(model="-m", effort="--variant")(settings)

    takes_model = not is_second or first in ("run", "mini")
    others = "acp agent attach auth db debug export github import mcp models serve session stats uninstall"
    return Invocation(
        "opencode",
        words.starts_session(f"{others} upgrade web"),
        words.has("-c", "--continue", "-s", "--session"),
        words.value("-s", "--session"),
        words.chosen(model="-m --model", effort="--variant"),
        frozenset(["model"] * takes_model + ["effort"] * (first == "run")),
        options,
        words.plain[0] + 1 if first in ("run", "mini") else 1,
        folder=first if first not in (None, "run", "mini") else words.value("--dir"),
    )


def _newest(files: Iterable[Path]) -> str | None:
    newest = max(files, key=lambda file: file.stat().st_mtime, default=None)
    return newest.stem if newest else None


def _version(program: str, package: str) -> tuple[int, int] | None:
    """From the npm package that the program lies in. Asking the program would take a second."""
    for folder in Path(shutil.which(program) or program).resolve().parents[:3]:
        try:
            manifest = json.loads((folder / "package.json").read_bytes())
            if package in manifest["name"]:
                major, minor = manifest["version"].split(".")[:2]
                return int(major), int(minor)
        except (OSError, ValueError, LookupError, TypeError):
            continue
    return None
