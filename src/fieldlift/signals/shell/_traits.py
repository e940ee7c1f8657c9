"""What a command sets out to do, read from its parse alone."""

import re
from dataclasses import dataclass

from fieldlift.signals.shell._parse import Step, steps
from fieldlift.signals.shell._programs import Role, operands

# Rows are matched against a step spelled as `program subcommand operands… flags…`, with `-rf` as `-r -f`
# and a space after every word. An argument that holds white space is text and is left out.
_COMMIT = re.compile(r"(?:git|hg|svn|jj|sl|fossil) (?:commit|ci) |gt (?:create|modify) ")
_REVERT = re.compile(
    r"""git\ revert\ (?!.*--(?:abort|quit)\ )
    | git\ reset\ .*--hard\ 
    | git\ restore\ (?:(?!.*(?:--staged|-S)\ )|.*(?:--worktree|-W)\ )(?!.*--(?:ours|theirs)\ )
    | git\ checkout\ (?!.*(?:--ours|--theirs|-b|-B)\ )
      (?:.*\ --\ |(?:\S++\ )?(?:\.|\S*\.[A-Za-z][A-Za-z]{0,5}|\S*/)\ |HEAD\ [^-])
    | (?:hg|svn|sl)\ (?:revert|backout)\  | jj\ (?:undo|restore|abandon)\ """,
    re.VERBOSE,
)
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
    r"(?:^|[\W_])(?:te?mp(?:dir)?|mktemp|scratch(?:pad)?|caches?|pycache|node_modules|build|dist|target|out|obj"
    r"|coverage|htmlcov|venv|egg-info|deriveddata|pods|test-results|playwright-report|var/folders)(?:$|[\W_])"
    r"|(?:^|/)\.(?:next|nuxt|turbo|vite|tox|nox|gradle|svelte-kit|terraform|astro|output|wrangler|expo)(?:$|/)",
    re.IGNORECASE,
)
_BUNDLED_FLAGS = re.compile(r"-[A-Za-z]{2,4}")


@dataclass(frozen=True, slots=True)
class Traits:
    check: bool  # Runs a test, lint, type-check or build.
    commit: bool  # Makes a version-control commit.
    revert: bool  # Undoes work.
    destructive: str | None  # The kind of thing that it destroys, such as "force_push".


def traits(command: str) -> Traits:
    check = commit = revert = in_scratch = False
    destructive = None
    for step in steps(command):
        check |= step.role is Role.CHECK
        if step.program in ("cd", "pushd") and step.args:
            folder = step.args[-1]
            in_scratch = bool(_DISPOSABLE.search(folder)) or (in_scratch and folder[:1] not in "/~.-$")
        spelled = _spell(step)
        if not _REHEARSAL.search(spelled):
            commit |= bool(_COMMIT.match(spelled))
            revert |= bool(_REVERT.match(spelled))
            destructive = destructive or _destroys(step, spelled, in_scratch)
    return Traits(check, commit, revert, destructive)


def _spell(step: Step) -> str:
    args = [arg for arg in step.args[:40] if len(arg) < 200 and " " not in arg and "\n" not in arg]
    words = [step.program, *operands(args)]
    for arg in args:
        if _BUNDLED_FLAGS.fullmatch(arg):
            words += [f"-{letter}" for letter in arg[1:]]
        elif arg.startswith(("-", "+")):
            words.append(arg)
    return " ".join(words) + " "


def _destroys(step: Step, spelled: str, in_scratch: bool) -> str | None:
    if step.program in _SQL_CLIENTS:
        statements = (part.strip() for arg in step.args for part in _SQL_TEXT.sub("", arg).split(";"))
        return next((found.lastgroup for part in statements if (found := _DESTRUCTIVE_SQL.match(part))), None)
    recursive = {"-r", "-recurse", "--recursive", "/s"} & set(spelled.lower().split())
    if step.program == "rimraf" or (recursive and step.program in ("rm", "remove-item", "rmdir", "rd")):
        targets = [
            arg for arg in step.args if not arg.startswith("-") and arg.lower() not in ("/s", "/q", "{}")
        ]
        kept = [t for t in targets if not _DISPOSABLE.search(t) and not (in_scratch and t[:1] not in "/~")]
        return "recursive_delete" if kept else None
    found = _DESTRUCTIVE_STEP.match(spelled)
    return found.lastgroup if found else None
