"""Find the real program behind `sudo`, `timeout`, `npx`, `uv run`, `bash -c` and their kin."""

import re
from collections.abc import Sequence


def _rows(table: str) -> dict[str, tuple[frozenset[str], int]]:
    rows = {}
    for row in table.strip().splitlines():
        names, skipped, flags = row.split("|")
        for name in names.split(","):
            rows[name.strip()] = (frozenset(flags.split()), int(skipped))
    return rows


# Wrapper | words of its own before the program | its flags that take a value
_WRAPPERS = _rows("""
    sudo, doas                                     | 0 | -u -g
    env, cross-env, dotenv                         | 0 | -u -C -e
    time, nohup, exec, command, builtin, noglob    | 0 |
    nice, stdbuf, caffeinate, xvfb-run, watch, wsl | 0 | -n -d
    timeout, gtimeout                              | 1 | -s -k --signal
    xargs                                          | 0 | -I -n -P -L -d -J
    npx, bunx, pnpx, bun x, npm exec, corepack     | 0 | -p --package -w --workspace
    pnpm exec, pnpm dlx, yarn exec, yarn dlx       | 0 | --filter -F -C --dir
    uv run, uvx, pipx run                          | 0 | --with --python --project --directory --extra --from
    poetry run, pipenv run, pdm run, rye run       | 0 |
    conda run, mamba run, micromamba run           | 0 | -n -p --name
    bundle exec, composer exec, xcrun, rtk         | 0 | --sdk
    mise exec, mise x, asdf exec, go tool          | 0 |
    coverage run                                   | 0 | --source
    direnv exec, rustup run                        | 1 |
    docker exec, podman exec, kubectl exec         | 1 | -e -u -w -n -c --env --user --workdir
    docker compose exec, docker-compose exec       | 1 | -e -u -w --env --user --workdir
    docker compose run, docker-compose run         | 1 | -e -u -w -v -p --env --user --workdir
""")
_FIRST_WORDS = {name.split()[0] for name in _WRAPPERS}
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh", "powershell", "cmd"}
_SCRIPT_FLAG = re.compile(r"-[a-z]{0,3}c|-command|//?c")
_VERSIONED = re.compile(r"(python|pip|ruby|php|gcc|g\+\+|clang)-?[\d.]++")
_ALIASES = {"py": "python", "pypy": "python", "nodejs": "node", "gmake": "make", "gsed": "sed"}
_MOST_WRAPPERS = 6


def name_of(word: str) -> str:
    """`/usr/bin/python3.11` and `Python.exe` are both `python`."""
    if word.isalpha():
        return _ALIASES.get(name := word.lower(), name)
    name = word.replace("\\", "/").rpartition("/")[2].lower().partition("@")[0]
    name = name.removesuffix(".exe").removesuffix(".cmd").removesuffix(".bat")
    if versioned := _VERSIONED.fullmatch(name):
        return versioned[1]
    return _ALIASES.get(name, name)


def unwrap(words: list[str]) -> tuple[tuple[str, ...], str, list[str]]:
    """The names of the wrappers, and the name and words of the command that they run."""
    wrappers: list[str] = []
    name = name_of(words[0])
    while len(wrappers) < _MOST_WRAPPERS and (rest := _wrapped(name, words)):
        wrappers.append(name)
        name, words = name_of(rest[0]), rest
    return tuple(wrappers), name, words


def inner_script(program: str, args: Sequence[str]) -> str | None:
    """The text that `bash -c` or the like is given to run."""
    if program in _SHELLS:
        for index, arg in enumerate(args[:-1]):
            if _SCRIPT_FLAG.fullmatch(arg.lower()):
                return " ".join(args[index + 1 :]) if program == "cmd" else args[index + 1]
    return None


def _wrapped(name: str, words: list[str]) -> list[str]:
    if name == "python" and "-m" in words[1:4]:
        return words[words.index("-m") + 1 :]
    if name in ("pnpm", "yarn", "npm") and "exec" in words[2:5]:
        words = [name, *words[words.index("exec") :]]
    if name not in _FIRST_WORDS or (name == "command" and words[1:2] in (["-v"], ["-V"])):
        return []
    if name == "mise" and "--" in words and words[1] in ("exec", "x"):
        return words[words.index("--") + 1 :]
    for length in (3, 2, 1):
        if row := _WRAPPERS.get(" ".join([name, *words[1:length]])):
            valued, skipped = row
            index = length
            while index < len(words):
                word = words[index]
                if word.startswith("-") or "=" in word:
                    index += 2 if word in valued else 1
                elif skipped:
                    index, skipped = index + 1, skipped - 1
                else:
                    return words[index:]
    return []
