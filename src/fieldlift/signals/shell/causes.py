"""The words with which tools name the cause of a failure.

A table's rows are a verdict with its cause, then phrases in lower case, split by `|`. The first row with a
phrase in the text wins, so the narrow wording of one cause stands above the broad wording of another.
"""

import re
from functools import cached_property

from ahocorasick_rs import BytesAhoCorasick

_SANDBOX = """
environment/sandbox
    operation not permitted | failed in sandbox | sandbox denied | sandbox-exec | sandbox_apply
    blocked by sandbox | read-only file system | blocked by network allowlist
"""

# Wording that names its cause wherever it appears.
_FIRM = """
environment/network
    could not resolve host | no such host | name resolution | name or service not known | getaddrinfo
    enotfound | eai_again | nodename nor servname | network is unreachable | no route to host
    connection refused | econnrefused | err_connection | connection reset | econnreset | etimedout
    connection timed out | ssh: connect to host | failed to connect | couldn't connect | could not connect
    error connecting to | unable to connect | can't connect to | can't reach database | i/o timeout
    tls handshake | ssl_error | certificate verify failed | ssl certificate problem | dial tcp | dns error
    stream error | socket hang up | remote end hung up | connection closed by | empty reply from server
    internal server error | bad gateway | service unavailable | gateway time | http 50 | error: 50
    rate limit | too many requests | max retries exceeded | fetch failed | read timed out | network error
    connection to the server | error sending request | connectionerror | unknownhostexception
environment/auth
    permission denied (publickey | authentication failed | authentication required | bad credentials
    could not read username | could not read password | unauthorized | unauthenticated | not authorized
    http 401 | http 403 | error: 401 | error: 403 | 403 forbidden | (forbidden) | e401 | e403 | eneedauth
    eotp | not logged in | auth login | az login | please log in | please login | must be logged in
    access denied | accessdenied | token has expired | token expired | expiredtoken | invalid api key
    api key not | missing api key | api_key is | api_key not | api_key environment | no api key
    unable to locate credentials | no valid credential | not authenticated | resource not accessible
    required scopes | without `workflow` scope | failed to sign | couldn't sign | signing failed
    agent refused | host key verification | a password is required | a terminal is required
    remote: permission to | authenticationerror | must have admin | access token not provided
environment/timeout
    command timed out | deadline exceeded | timed out after | timed out waiting | time limit exceeded
    timeoutexpired
environment/other
    no space left | disk quota | out of memory | cannot allocate memory | too many open files
    connect to the docker daemon | docker daemon is not running | input/output error | loose object
command_error/path
    cannot find module '/ | cannot find module '. | cannot find module 'c: | module not found "
command_error/dependency
    no module named | modulenotfounderror | cannot find package | err_module_not_found | cannot find module
    could not find a package | could not find a version | no matching distribution | no matching version
    unable to locate package | no required module provides | missing go.sum | updates to go.mod needed
    could not find gem | cannot load such file | can't locate | eresolve | not installed | e404
    could not resolve dependencies | no matching package | shared libraries | library not loaded
    requires go | requires python | requires a different python | requires rustc | unsupported engine
    externally-managed | no available formula | no solution found | node_modules missing
    classnotfoundexception | unable to locate a java | no version is set | executable doesn't exist
    no package called | could not find artifact | err_pnpm_fetch_404 | node_module_version
    could not find module | compatible .net sdk | inconsistent vendoring | this is not the tsc command
command_error/not_found
    command not found | is not recognized as | executable file not found | failed to spawn
    could not determine executable | env: ‘ | env: node: | env: python
command_error/usage
    unknown option | unknown flag | unknown shorthand | unknown switch | unknown command | unknown argument
    unknown json field | unknown subcommand | unrecognized option | unrecognized argument | bad option
    unrecognized subcommand | unrecognized flag | invalid option | illegal option | invalid choice | bad flag
    unexpected argument | no such option | no such command | flag provided but not | is not a git command
    requires an argument | requires a value | required flag | arguments are required | too many arguments
    missing operand | arg(s) | missing script | err_pnpm_no_script | no such task | no rule to make target
    script not found | does not contain recipe | unknown lifecycle | not found in root project | no task
    could not find task | don't know how to build task | is not expected in this context | no test target
    no projects matched | none of the selected packages | no package found with | unknown compiler option
    parameter cannot be found | cannot bind | exec format error | regex parse error | jq: error: syntax
    did not match any packages | does not contain a scheme | unable to find a destination | no tests ran
command_error/path
    no such file | enoent | filenotfounderror | not a directory | is a directory | can't cd
    cannot find path | cannot find the path | cannot find the file | can't open file | can't open input
    could not open input | did not match any file | not a git repository | path not in the working
    but not in | directory not found | file not found | no test files found | no tests found
    could not find `cargo.toml | go.mod file not found | cannot find main module | no go files
    does not contain main module | matched no packages | no makefile found | no package.json
    err_pnpm_no_pkg_manifest | err_pnpm_no_importer_manifest | no configuration file | no files matching
    outside repository | no pom in | not under version control | bad source | did not match any test
    path does not exist | project file does not exist | specify a project or solution | couldn't find a pack
    could not locate gemfile | no files were processed | error: not found: | cannot find a tsconfig
command_error/state
    conflict ( | merge conflict | already in use | eaddrinuse | already allocated | nothing to commit
    no changes added to commit | nothing added to commit | [rejected] | remote rejected | non-fast-forward
    would be overwritten | unstaged changes | not fully merged | paths are ignored | no stash entries
    cannot lock ref | state lock | unable to acquire lock | not trusted | err_pnpm_outdated_lockfile
command_error/permission
    permission denied | eacces | access is denied | permissionerror | are you root | scripts is disabled
"""

# Wording that a failing test or compiler uses as well, and so tells a cause only for other programs.
_LOOSE = """
command_error/state
    conflict | conflicts | already | file exists | unmerged | uncommitted changes | failed to push
    index.lock | is locked | could not apply | does not apply | patch failed | divergent branches | upstream
    not possible to fast-forward | no tracking information | used by worktree | checked out at | in progress
    not mergeable | no commits between | must first push | directory not empty | remote not found
    no such remote | couldn't find remote ref | invalid reference | bad revision | bad object | no merge base
    not a valid object | needed a single revision | no such container | is not running | no such process
    constraint | duplicate key | resource busy | modified or untracked | previously published | protected
    your own pull request | frozen-lockfile | does not have any commits | not something we can merge
    not currently on a branch | no names found | unable to delete | ref does not exist | invalid object name
    not a valid ref | not a working tree | cannot delete branch | error: branch | src refspec | still a draft
    not appear to be a git | refusing to | no rebase | no merge to | (notfound) | tell me who you are
command_error/usage
    unrecognized | unrecognised | invalid argument | missing required | missing argument | usage: | --help
    regex | regular expression | unmatched | unterminated | unbalanced | not balanced | invalid command code
    sed: -e | sed: 1: | unknown primary | unknown predicate | jq: error | parse error | failed to parse jq
    no such column | no such table | no such function | syntax error | error: column | error: relation
    unknown column | doesn't exist on type | graphql: | corrupt patch | http 404 | http 422 | http 400
    error: 404 | cannot be used | mutually exclusive | cannot use | cannot write multiple | too many
    could not add label | repetition | re error | bad substitution
command_error/path
    does not exist | doesn't exist | can't open | cannot open | could not open | cannot stat | cannot access
    can't read | unable to open | is not in std | path not found
command_error/usage
    illegal | invalid | did you mean | must be | is required | unknown | unsupported | unexpected | expected
"""

# What a shell says of its own work. Its "syntax error" is the command's; a tool's is in a query or pattern.
_SHELL = """
command_error/syntax
    syntax error | parse error | parsererror | unexpected eof | unmatched | no matches found | bad pattern
    bad substitution | bad math | = not found | : = | event not found | ambiguous redirect | unbound variable
    not a valid identifier | read-only variable | unknown file attribute | expected | not found: -
    invalid subscript | unknown sort specifier | not valid in this context | bad assignment
    parameter not set | no matches for wildcard | unrecognized modifier | bad output format
command_error/dependency
    bad interpreter
command_error/not_found
    not found | is not recognized as | unknown command
environment/killed
    killed
command_error/usage
    argument list too long
"""

# A check that prints one of these did not get as far as the project's code, whatever else it reports.
_NOT_STARTED = """
command_error/dependency
    modulenotfounderror | no required module provides | missing go.sum | cannot find package '
    executable doesn't exist | node_modules missing | could not resolve dependencies | node_module_version
command_error/path
    directory not found | does not contain main module | go.mod file not found | no go files in
    error ts5058 | error ts5057 | error ts6053 | no files were processed
command_error/usage
    flag provided but not defined | exec format error | unknown compiler option | error ts5112
command_error/other
    can't load config | failed to load config | context loading failed | couldn't find a configuration
    couldn't find an eslint.config | configuration resulted in errors
"""


class Phrases:
    """An ordered table from phrases to `verdict/cause`."""

    def __init__(self, table: str) -> None:
        self._rows: list[tuple[str, str]] = []
        label = ""
        for line in filter(None, table.splitlines()):
            if line.startswith(" "):
                self._rows += [(phrase.strip(), label) for phrase in line.split("|")]
            else:
                label = line

    def find(self, text: str) -> str | None:
        lower = " ".join(text.lower().split())
        found = self._phrases.find_matches_as_indexes(lower.encode(errors="replace"), overlapping=True)
        rows = (self._rows[row] for row in sorted({row for row, _, _ in found}))
        return next((label for phrase, label in rows if _said(phrase, lower)), None)

    @cached_property
    def _phrases(self) -> BytesAhoCorasick:
        return BytesAhoCorasick([phrase.encode() for phrase, _ in self._rows])


def _said(phrase: str, text: str) -> bool:
    """A single word counts only alone: not inside `ModuleNotFoundError` or `src/conflict.ts`."""
    return not phrase.isalnum() or bool(re.search(rf"(?<![\w/-]){phrase}(?![\w/-]|\.\w)", text))


FIRM_CAUSES = Phrases(_SANDBOX + _FIRM)
CAUSES = Phrases(_SANDBOX + _FIRM + _LOOSE)
SHELL_CAUSES = Phrases(_SHELL + _SANDBOX + _FIRM + _LOOSE)
NOT_STARTED = Phrases(_SANDBOX + _NOT_STARTED)

# Programs whose exit code names the cause even when they were told to be silent.
EXIT_CAUSES = {
    "curl": {
        **dict.fromkeys((5, 6, 7, 18, 35, 52, 55, 56, 60, 92), "environment/network"),
        **dict.fromkeys((2, 3), "command_error/usage"),
        28: "environment/timeout",
    },
    "wget": {4: "environment/network", 5: "environment/network", 6: "environment/auth"},
    "ssh": {255: "environment/network"},
    "gh": {4: "environment/auth"},
    "git": {129: "command_error/usage"},
    "jq": dict.fromkeys((3, 5), "command_error/usage"),
    "pytest": {4: "command_error/usage", 5: "command_error/usage"},
}
