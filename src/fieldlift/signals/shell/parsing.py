"""Turn a command line into the flat list of programs that it runs."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Container
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from fieldlift.signals.shell.programs import Role, role_of
from fieldlift.signals.shell.wrappers import inner_script, unwrap

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

# Error recovery in the parser is worse than linear, so it sees a bounded text.
_LONGEST = 8_000
_DEEPEST_SHELL = 3
_HEREDOC = re.compile(r"""(?<!<)<<[-~]? ?['"\\]?([A-Za-z_][\w-]{0,63}+)['"]?""")
_ASSIGNMENT = re.compile(r"""(\w++)=["']?+([^\s"']*+)""")
_VARIABLE = re.compile(r"\$\{?+(\w++)\}?")
_MAY_NEST = re.compile(rb"[(`]")
_OPERATORS = {"|": "|", "|&": "|", "&&": "&&", "||": "||"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_CONDITIONS = {"if", "elif", "while", "until"}
# Most commands are only programs with plain or quoted words, joined by operators.
_MESSAGE = '"$(cat <stdin\n)"'  # what `_without_heredocs` leaves of the usual way to give a long text
_QUOTED = r"""'[^'$`]*+'|"(?:[^"$`\\]++|\\[^$`\n])*+\""""
_WORD = rf"-[\w-]++=(?:{_QUOTED})|[@+]?[\w./~*-][\w./~*:@%+,=-]*+|{_QUOTED}|{re.escape(_MESSAGE)}"
_WORDS = re.compile(_WORD, re.ASCII)
_SIMPLE = re.compile(
    r"(?:(?<![^\n])# [^\n$]*+\n)*+"  # comments
    rf"([a-z./][\w./-]*+(?: (?!\d++[<>]|- )(?:{_WORD}))*+)((?: 2>&1| (?:2?>>?|<) ?[a-z./][\w./-]{{0,35}}+)*+)"
    r"(?:( && | \|\| | \| |; |\n)(?=.)| ?\Z)",
    re.ASCII,
)
_KEYWORDS = {
    *("if", "then", "elif", "else", "fi", "case", "esac", "for", "select", "while", "until", "do", "done"),
    *("in", "function", "export", "declare", "typeset", "readonly", "local", "unset", "unsetenv"),
}
_SILENCED = re.compile(r"[2&]>/dev/null|2>&-|2>\$null|2>nul|>/dev/null2>&1")


class Step(Struct, frozen=True):
    """One program, with wrappers such as `sudo` or `npx` taken off."""

    program: str
    args: tuple[str, ...]
    role: Role
    wrappers: tuple[str, ...]
    quiet: bool  # Its errors are thrown away.
    guarded: bool  # Its failure is provided for, by `||` or as a condition.
    filters: bool  # It reads from a pipe.
    decides: bool  # Its failure would show in the exit code of the whole call.


class _Draft(Struct):
    words: list[str]
    condition: bool = False
    inner: bool = False
    redirects: str = ""
    then: str = ";"
    filters: bool = False


class _Scope(Struct):
    """The top level, or the inside of one substitution."""

    inner: bool
    condition: bool = False
    drafts: list[_Draft] = []


def steps(command: str, ignoring: Container[str] = ()) -> tuple[Step, ...]:
    """The programs that a command runs. Quoted text and heredocs are data, unless given to a shell.

    Those that a caller is `ignoring`, by their first word or two, may be left out.
    """
    return tuple(_steps(_without_heredocs(command)[:_LONGEST], 0, ignoring))


def _steps(script: str, depth: int, ignoring: Container[str] = ()) -> list[Step]:
    found: list[Step] = []
    pipefail, errexit = "o pipefail" in script, "set -e" in script
    for drafts in _simple_scopes(script) or _scopes(script):
        backwards: list[Step] = []
        guarded, in_last_list = False, True
        for before, after in pairwise(drafts):
            after.filters = before.then == "|"
        for draft in reversed(drafts):
            if draft is not drafts[-1] and draft.then in (";", "||"):
                guarded, in_last_list = draft.then == "||", False
            if draft.words[0] in ignoring or " ".join(draft.words[:2]) in ignoring:
                continue
            reaches_exit = in_last_list or (errexit and not guarded and not draft.condition)
            decides = reaches_exit and not draft.inner and (draft.then != "|" or pipefail)
            backwards += reversed(_expand(draft, guarded or draft.condition, decides, depth))
        found += reversed(backwards)
    return found


def _expand(draft: _Draft, guarded: bool, decides: bool, depth: int) -> list[Step]:
    wrappers, program, words = unwrap(draft.words)
    args, quiet = tuple(words[1:]), bool(_SILENCED.search(draft.redirects))
    script = inner_script(program, args)
    if script and depth < _DEEPEST_SHELL:
        wrappers = (*wrappers, program)
        return [
            replace(
                step,
                wrappers=wrappers + step.wrappers,
                quiet=quiet or step.quiet,
                guarded=guarded or step.guarded,
                decides=decides and step.decides,
            )
            for step in _steps(script, depth + 1)
        ]
    role = role_of(words[0], program, args)
    filters = draft.filters and "xargs" not in wrappers
    return [Step(program, args, role, wrappers, quiet, guarded, filters, decides)]


def _simple_scopes(script: str) -> list[list[_Draft]] | None:
    """What `_scopes` would give, for a script so simple that it needs no parser. Else None."""
    if not script.replace("\n", " ").isprintable():
        return None
    drafts, position = [], 0
    while position < len(script):
        if not (found := _SIMPLE.match(script, position)):
            return None
        text, redirects, then = found.groups(";")
        has_quotes = "'" in text or '"' in text
        words = list(map(_unquoted, _WORDS.findall(text))) if has_quotes else text.split()
        if words[0] in _KEYWORDS:
            return None
        drafts.append(_Draft(words, redirects=redirects.replace(" ", ""), then=then.strip() or ";"))
        position = found.end()
    messages = [[_Draft(["cat"], inner=True, redirects="<stdin")] for _ in range(script.count(_MESSAGE))]
    return [*messages, drafts]


def _unquoted(word: str) -> str:
    return "$()" if word == _MESSAGE else word[1:-1] if word[0] in "'\"" else word


def _scopes(script: str) -> list[list[_Draft]]:
    """Walk the tree in source order. The grammar groups `a && b 2>&1 | c` wrongly, so only order is used."""
    source = script.encode("utf-8", "replace")
    parsed = _parser().parse(source)
    variables: dict[str, str] = {}
    scopes = [_Scope(inner=False)]
    stack = [(parsed.root_node, scopes[0])]

    def text(node: "Node") -> str:
        return source[node.start_byte : node.end_byte].decode("utf-8", "replace")

    def word(node: "Node") -> str:
        # Only the start of a word with a command inside is kept, or nesting would cost quadratic time.
        start, end = node.byte_range
        if source.find(b"$(", start, min(start + 3, end)) >= 0:
            return "$(mktemp)" if source.find(b"mktemp", start, start + 12) > 0 else "$()"
        raw = source[start:end].decode("utf-8", "replace")
        if raw[:1] == "'":
            return raw.strip("'")
        if "$" in raw and variables:
            raw = _VARIABLE.sub(lambda found: variables.get(found[1], found[0]), raw, count=3)
        return raw[1:-1] if len(raw) > 1 and raw[0] == raw[-1] == '"' else raw

    while stack:
        node, scope = stack.pop()
        kind = node.type
        if kind == "command":
            if name := node.child_by_field_name("name"):
                words = [word(part) for part in (name, *node.children_by_field_name("argument"))]
                scope.drafts.append(_Draft(words, scope.condition, scope.inner))
            if not _MAY_NEST.search(source, node.start_byte, node.end_byte):
                continue
        elif kind == "test_command":
            scope.drafts.append(_Draft(["test"], scope.condition, scope.inner))
            continue
        elif kind == "variable_assignment":
            start = source[node.start_byte : min(node.end_byte, node.start_byte + 200)]
            if assigned := _ASSIGNMENT.match(start.decode("utf-8", "replace")):
                variables[assigned[1]] = assigned[2]
        elif kind in _SUBSTITUTIONS:
            scopes.append(scope := _Scope(inner=True))
        elif kind in _CONDITIONS or kind in ("then", "do"):
            scope.condition = kind in _CONDITIONS
        elif kind in _OPERATORS and scope.drafts:
            scope.drafts[-1].then = _OPERATORS[kind]
        elif kind == "file_redirect" and scope.drafts:
            scope.drafts[-1].redirects += text(node)[:40].replace(" ", "")
        if node.child_count:
            stack += [(child, scope) for child in reversed(node.children)]
    return [scope.drafts for scope in reversed(scopes)]


def _without_heredocs(command: str) -> str:
    """Drop heredoc bodies: they are data, most of the bytes, and what the grammar most often trips on."""
    if "<<" not in command:
        return command
    lines = command.split("\n")
    places = defaultdict(list)
    for number, line in enumerate(lines):
        places[line.strip().rstrip("\"')")].append(number)
    kept, number = [], 0
    while number < len(lines):
        line = lines[number]
        if opener := _HEREDOC.search(line):
            ends = places.get(opener[1], [])
            if (index := bisect_right(ends, number)) < len(ends):
                number = ends[index]
                closers = lines[number].strip().removeprefix(opener[1])
                line = f"{line[: opener.start()]}<stdin{line[opener.end() :]}{closers}"
        kept.append(line)
        number += 1
    return "\n".join(kept)


def tree(command: str) -> "Node":
    return _parser().parse(command[:_LONGEST].encode(errors="replace")).root_node


@cache
def _parser() -> "Parser":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
