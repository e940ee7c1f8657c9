"""What a command sets out to do, read from its parse alone."""

import re

from msgspec import Struct

from fieldlift.signals.shell.parsing import Step, steps
from fieldlift.signals.shell.programs import Role, operands

# Rows are matched against a step spelled as `program subcommand operands… flags…`, with `-rf` as `-r -f`
# and a space after every word. An argument that holds white space is text and is left out.
_COMMIT = re.compile(r"(?:git|hg|svn|jj|sl|fossil) (?:commit|ci) |gt (?:create|modify) ")
_REVERTS = (
    r"git revert (?!.*--(?:abort|quit) )",
    r"git reset .*--hard ",
    r"git restore (?!.*--(?:ours|theirs) )(?:(?!.*(?:--staged|-S) )|.*(?:--worktree|-W) )",
    # Without `--`, files are told from a branch by their look.
    r"git checkout (?!.*(?:--ours|--theirs|-b|-B) )(?:.* --|(?:\S++ )?(?:\.|\S*\.(?!x )[a-z]{1,6}|\S*/)) ",
    r"git checkout HEAD [^-]",
    r"(?:hg|svn|sl) (?:revert|backout) |jj (?:undo|restore|abandon) ",
)
_REVERT = re.compile("|".join(_REVERTS))
_DESTRUCTIVE = {
    "force_push": r"git push (?:.* )?(?:-f|--force|--force-with-lease\S*|--mirror|\+\S+) ",
    "hard_reset": r"git reset .*--hard ",
    "discard_changes": r"git (?:checkout|restore) (?:HEAD )?\. (?!--staged |-S )|git stash clear ",
    "clean_untracked": r"git clean (?:.* )?(?:-f|--force) ",
    "delete_branch": r"git branch (?:.* )?-D |git push (?:.* )?(?:--delete|-d|:\S+) ",
    "rewrite_history": r"git (?:filter-branch|filter-repo) |git-filter-repo ",
    "drop_database": r"dropdb |redis-cli .*(?i:flushall|flushdb) |prisma (?:migrate reset|.*--force-reset) "
    r"|supabase db reset |(?:rails|rake) db:(?:drop|reset) ",
    "delete_volume": r"(?:docker|podman) (?:volume (?:rm|prune)|system prune .*--volumes) "
    r"|docker[ -]compose (?:.* )?down (?:.* )?(?:-v|--volumes) ",
    "destroy_infrastructure": r"(?:terraform|tofu|pulumi|cdk) destroy |kubectl delete (?!pods?\b|jobs?\b)"
    r"|helm (?:uninstall|delete) |aws (?:s3 rb|s3 rm .*--recursive|\S+ (?:delete|terminate)-\S+) "
    r"|(?:gcloud|az) (?:\S+ ){1,3}delete |gh repo delete ",
    "wipe_disk": r"mkfs\S* |wipefs |dd .*of=/dev/(?!null|std)|diskutil erase",
}
_DESTRUCTIVE_STEP = re.compile("|".join(f"(?P<{kind}>{row})" for kind, row in _DESTRUCTIVE.items()))
_REHEARSAL = re.compile(r" (?:--dry-run\S*|--dryrun|--help|-WhatIf) |^git (?:clean|push) (?:.* )?-n ")
_SQL_CLIENTS = {"psql", "mysql", "mariadb", "sqlite3", "duckdb", "sqlcmd", "clickhouse-client"}
_SQL_TEXT = re.compile(r"'[^']*+'")
_DESTRUCTIVE_SQL = re.compile(
    r"(?P<drop_table>drop\s++table)|(?P<drop_database>drop\s++(?:database|schema))"
    r"|(?P<delete_rows>truncate\s|delete\s++from\s++\S++$)",
    re.IGNORECASE,
)
# Folders that a tool can make again.
_DISPOSABLE = re.compile(
    r"(?:^|[\W_])(?:te?mp(?:dir)?|mktemp|scratch(?:pad)?|pycache|node_modules|venv|egg-info)(?:$|[\W_])"
    r"|^(?!(?:.*/)?src/)(?:.*/)?(?:build|dist|target|out|obj|coverage|htmlcov|[\w.-]*caches?)(?:$|[/*_-])"
    r"|(?:^|/)(?:deriveddata|pods|test-results|playwright-report|var/folders|_build|_site)(?:$|/)"
    r"|(?:^|/)\.(?:next|nuxt|turbo|vite|tox|nox|gradle|svelte-kit|terraform|astro|output|build|expo)(?:$|/)"
    r"|\.(?:pyc|log|tsbuildinfo|ds_store|orig|bak|o|class)$",
    re.IGNORECASE,
)
# Much of any command line, and without a trait whatever their arguments.
_HARMLESS = {
    *("cat", "chmod", "cp", "cut", "echo", "grep", "head", "jq", "kill", "ls", "lsof", "mkdir", "mv", "pwd"),
    *("rg", "sed", "sleep", "sort", "tail", "wc"),
    *("git add", "git diff", "git fetch", "git log", "git show", "git status"),
}
_RECURSIVE = {"-r", "-recurse", "--recursive", "/s"}
_BUNDLED_FLAGS = re.compile(r"-[A-Za-z]{2,4}")


class Traits(Struct, frozen=True):
    check: bool  # Runs a test, lint, type-check or build.
    commit: bool  # Makes a version-control commit.
    revert: bool  # Undoes work.
    destructive: str | None  # The kind of thing that it destroys, such as "force_push".


def traits(command: str) -> Traits:
    check = commit = revert = in_scratch = False
    destructive = None
    for step in steps(command, ignoring=_HARMLESS):
        check |= step.role is Role.CHECK
        if step.program in ("cd", "pushd") and step.args:
            folder = step.args[-1]
            in_scratch = _disposable(folder) or (in_scratch and folder[:1] not in "/~.-$")
        elif not _REHEARSAL.search(spelled := _spell(step)):
            commit |= bool(_COMMIT.match(spelled))
            revert |= bool(_REVERT.match(spelled))
            destructive = destructive or _destroys(step, spelled, in_scratch)
    return Traits(check, commit, revert, destructive)


def _spell(step: Step) -> str:
    args = [arg for arg in step.args[:40] if len(arg) < 200 and " " not in arg and "\n" not in arg]
    words = [step.program, *operands(args)]
    for arg in args:
        if arg.startswith(("-", "+")):
            words += [f"-{letter}" for letter in arg[1:]] if _BUNDLED_FLAGS.fullmatch(arg) else [arg]
    return " ".join(words) + " "


def _destroys(step: Step, spelled: str, in_scratch: bool) -> str | None:
    if step.program in _SQL_CLIENTS:
        statements = (part.strip() for arg in step.args for part in _SQL_TEXT.sub("", arg).split(";"))
        return next((found.lastgroup for part in statements if (found := _DESTRUCTIVE_SQL.match(part))), None)
    removes = step.program in ("rm", "remove-item", "rmdir", "rd")
    if step.program == "rimraf" or (removes and not _RECURSIVE.isdisjoint(spelled.lower().split())):
        targets = [
            arg for arg in step.args if not arg.startswith("-") and arg.lower() not in ("/s", "/q", "{}")
        ]
        kept = [t for t in targets if not _disposable(t) and not (in_scratch and t[:1] not in "/~")]
        return "recursive_delete" if kept else None
    if step.program == "find" and ("-delete" in step.args or "rm" in step.args):
        return None if in_scratch or any(map(_disposable, step.args)) else "recursive_delete"
    found = _DESTRUCTIVE_STEP.match(spelled)
    return found.lastgroup if found else None


def _disposable(path: str) -> bool:
    return bool(_DISPOSABLE.search(path[:200].replace("\\", "/")))
