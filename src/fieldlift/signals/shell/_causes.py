"""The words with which tools name the cause of a failure."""

from collections.abc import Iterable

# Phrases in lower case, split by `|`. The first cause with a phrase in the text wins, so order matters:
# the narrow wording of one cause stands above the broad wording of another.
_TABLE = (
    (
        "environment/sandbox",
        """operation not permitted | failed in sandbox | sandbox denied | sandbox-exec | sandbox_apply
        | blocked by sandbox | read-only file system | blocked by network allowlist""",
    ),
    (
        "environment/network",
        """could not resolve host | no such host | name resolution | name or service not known | getaddrinfo
        | enotfound | eai_again | nodename nor servname | network is unreachable | no route to host
        | connection refused | econnrefused | connection reset | econnreset | etimedout | connection timed out
        | ssh: connect to host | failed to connect | couldn't connect | could not connect | error connecting to
        | unable to connect | i/o timeout | tls handshake | ssl_error | certificate verify failed | dial tcp
        | stream error | socket hang up | remote end hung up | connection closed by | empty reply from server
        | internal server error | bad gateway | service unavailable | gateway time | http 50 | error: 50
        | rate limit | too many requests | max retries exceeded | fetch failed | read timed out | dns error
        | connection to the server | error sending request | network error | connectionerror""",
    ),
    (
        "environment/auth",
        """permission denied (publickey | authentication failed | authentication required | bad credentials
        | could not read username | could not read password | unauthorized | unauthenticated | not authorized
        | http 401 | http 403 | error: 401 | error: 403 | 403 forbidden | (forbidden) | e401 | e403 | eneedauth
        | eotp | not logged in | auth login | please log in | please login | must be logged in | access denied
        | accessdenied | token has expired | token expired | expiredtoken | invalid api key | invalid token
        | api key not | missing api key | unable to locate credentials | no valid credential | not authenticated
        | resource not accessible | required scopes | failed to sign | couldn't sign | signing failed
        | agent refused | host key verification | a password is required | a terminal is required
        | permission to | authenticationerror | must have admin""",
    ),
    (
        "environment/timeout",
        "command timed out | deadline exceeded | timed out after | timed out waiting | time limit exceeded",
    ),
    (
        "environment/other",
        """no space left | disk quota | out of memory | cannot allocate memory | too many open files
        | connect to the docker daemon | docker daemon is not running | input/output error""",
    ),
    (
        "command_error/dependency",
        """no module named | modulenotfounderror | cannot find package | err_module_not_found
        | cannot find module | could not find a package | could not find a version | no matching distribution
        | unable to locate package | no required module provides | missing go.sum | updates to go.mod needed
        | could not find gem | cannot load such file | can't locate | no matching version | eresolve
        | is not installed | not installed | could not resolve dependencies | no matching package
        | shared libraries | library not loaded | requires go | requires python | requires a different python
        | unsupported engine | externally-managed | no available formula | no solution found | e404
        | node_modules missing | classnotfoundexception | unable to locate a java | no version is set
        | executable doesn't exist | no package called | could not find artifact | err_pnpm_fetch_404
        | node_module_version | no such module | could not find module""",
    ),
    (
        "command_error/not_found",
        """command not found | is not recognized as | executable file not found | failed to spawn
        | could not determine executable | unknown command: | " not found | : not found""",
    ),
    (
        "command_error/state",
        """conflict | already exists | already in use | eaddrinuse | already allocated | nothing to commit
        | no changes added to commit | nothing added to commit | [rejected] | remote rejected | failed to push
        | non-fast-forward | would be overwritten | unstaged changes | uncommitted changes | unmerged
        | not fully merged | paths are ignored | no stash entries | index.lock | cannot lock ref | is locked
        | state lock | could not apply | patch does not apply | patch failed | divergent branches | no upstream
        | not possible to fast-forward | no tracking information | already checked out | used by worktree
        | checked out at | in progress | not mergeable | no commits between | must first push | file exists
        | directory not empty | not trusted | remote not found | no such remote | couldn't find remote ref
        | invalid reference | bad revision | bad object | not a valid object | needed a single revision
        | no such container | is not running | no such process | constraint | duplicate key | resource busy
        | modified or untracked | previously published | already merged | your own pull request | frozen-lockfile
        | does not have any commits | not something we can merge | not currently on a branch | no names found
        | unable to delete | remote ref does not exist | invalid object name | not a valid ref""",
    ),
    (
        "command_error/usage",
        """unknown option | unknown flag | unknown shorthand | unknown switch | unknown command | unknown argument
        | unknown json field | unknown subcommand | unrecognized | unrecognised | invalid option | illegal option
        | invalid argument | invalid choice | invalid value | unexpected argument | bad option | bad flag
        | no such option | no such command | flag provided but not | is not a git command | requires an argument
        | requires a value | required flag | arguments are required | missing required | too many arguments
        | missing operand | missing argument | arg(s) | usage: | --help | missing script | no_script | no such task
        | no rule to make target | no task | script not found | does not contain recipe | unknown lifecycle
        | regex | unmatched | unterminated | unbalanced | not balanced | invalid command code | sed: -e | sed: 1:
        | unknown primary | unknown predicate | jq: error | jq: parse error | no such column | no such table
        | syntax error | error: column | error: relation | unknown column | doesn't exist on type | corrupt patch
        | http 404 | http 422 | http 400 | could not resolve to a | cannot be used | mutually exclusive
        | parameter cannot be found | cannot bind | must be | cannot use | is not expected | no test target
        | illegal | invalid | did you mean | no projects matched""",
    ),
    (
        "command_error/path",
        """no such file | enoent | filenotfounderror | not a directory | is a directory | can't cd | cannot find path
        | cannot find the path | cannot find the file | can't open | cannot open | could not open | cannot stat
        | cannot access | can't read | did not match any file | not a git repository | path not in the working
        | does not exist | but not in | directory not found | file not found | no test files found | no tests found
        | could not find `cargo.toml | go.mod file not found | cannot find main module | does not contain main module
        | no go files | is not in std | matched no packages | no makefile found | no package.json | no_pkg_manifest
        | no_importer_manifest | no configuration file | no files matching | unable to open | outside repository
        | no pom in | not under version control | bad source | did not match any test | path not found""",
    ),
    (
        "command_error/permission",
        "permission denied | eacces | access is denied | permissionerror | are you root",
    ),
)

# What a shell says of its own work. Its "syntax error" is the command's; a tool's is in a query or pattern.
_SHELL_TABLE = (
    (
        "command_error/syntax",
        """syntax error | parse error | parsererror | unexpected eof | unmatched | no matches found | bad pattern
        | bad substitution | bad math | = not found | : = | event not found | ambiguous redirect | unbound variable
        | not a valid identifier | read-only variable | unknown file attribute | expected | not found: -
        | invalid subscript | unknown sort specifier | not valid in this context | bad assignment""",
    ),
    ("command_error/not_found", "not found | is not recognized as | unknown command"),
)

# A check that prints one of these did not get as far as the project's code.
_NOT_STARTED_TABLE = (
    (
        "command_error/dependency",
        """modulenotfounderror | no required module provides | missing go.sum | cannot find package '
        | executable doesn't exist | node_modules missing | could not resolve dependencies""",
    ),
    (
        "command_error/path",
        "directory not found | does not contain main module | go.mod file not found | no go files in",
    ),
    ("command_error/usage", "flag provided but not defined | exec format error"),
)


class Phrases:
    """An ordered table from phrases to a verdict and its cause."""

    def __init__(self, table: Iterable[tuple[str, str]]) -> None:
        self._rows = [(phrase.strip(), label) for label, phrases in table for phrase in phrases.split("|")]

    def find(self, text: str) -> str | None:
        lower = text.lower()
        return next((label for phrase, label in self._rows if phrase in lower), None)


CAUSES = Phrases(_TABLE)
SHELL_CAUSES = Phrases((*_SHELL_TABLE, *_TABLE))
NOT_STARTED = Phrases((_TABLE[0], *_NOT_STARTED_TABLE))
