"""What each program is for, which decides how its exit code and output are read."""

import re
from collections.abc import Sequence
from enum import Enum


class Role(Enum):
    CHECK = "runs a test, lint, type-check or build"
    SEARCH = "answers no with exit 1"
    PROBE = "asks whether something exists or how it stands; any exit is an answer"
    READ = "shows a file or log, whose words say nothing of this call"
    PLAIN = "does a small job and signs its own errors"
    INLINE = "runs code given on the command line or standard input"
    SCRIPT = "runs a script or the project's own program"
    OTHER = "anything else"


# What these print is data, not a report on their own work.
PASSIVE = (Role.READ, Role.PLAIN, Role.SEARCH, Role.PROBE)

# An entry is a program, or a program and its subcommands joined by dots; `a.{b,c}` is `a.b` and `a.c`.
_TABLE = {
    Role.CHECK: """
        pytest py.test unittest doctest nose2 nosetests tox nox behave mypy pyright basedpyright pyre
        ty.check ruff flake8 pylint pyflakes pycodestyle bandit py_compile compileall lint-imports
        sphinx-build pre-commit prek lefthook.run lint-staged mkdocs.build uv.build poetry.{build,check}
        django.{test,check} django-admin.{test,check} manage.py.{test,check} twine.check
        maturin.{build,develop} jest vitest mocha ava tap jasmine karma playwright.test cypress.run tsc tsgo
        vue-tsc svelte-check eslint oxlint stylelint biome.{check,lint,ci} ultracite knip markdownlint
        markdownlint-cli2 commitlint webpack rollup esbuild tsup tsdown vite.build next.{build,lint}
        nuxt.{build,typecheck} nuxi.{build,typecheck} astro.{build,check} ng.{build,test,lint}
        react-scripts.{build,test} vsce.package npm.t deno.{test,lint,check} go.{test,vet,build} gotestsum
        ginkgo golangci-lint staticcheck govulncheck revive gosec
        cargo.{test,t,check,c,clippy,build,b,nextest,bench,doc,deny,miri,llvm-cov,tarpaulin} rustc wasm-pack
        javac kotlinc scalac ktlint detekt checkstyle lein.test dotnet.{build,test,publish,pack,msbuild}
        msbuild rspec rubocop standardrb cucumber srb.tc brakeman rails.test jekyll.build phpunit pest
        phpstan psalm phpcs artisan.test composer.validate swift.{build,test} swiftc swiftlint xcodebuild
        flutter.{test,analyze,build} dart.{test,analyze,compile} gcc g++ cc c++ clang clang++ clang-tidy
        cppcheck ninja ctest meson.{compile,test} bazel.{build,test} bazelisk.{build,test} zig.{build,test}
        mix.{test,compile,credo,dialyzer} stack.{build,test} cabal.{build,test} dune.{build,test,runtest}
        forge.{build,test} hardhat.{compile,test} nix.{build,flake.check} shellcheck bats yamllint
        actionlint hadolint vale codespell cspell sqlfluff.lint buf.{lint,build} luacheck
        docker.{build,buildx.build,compose.build} docker-compose.build podman.build helm.lint tflint
        terraform.validate tofu.validate ansible-lint dbt.{test,build,compile} invoke-pester pdflatex
        latexmk
    """,
    Role.SEARCH: """
        grep egrep fgrep zgrep rg ag ack ugrep findstr select-string ast-grep diff cmp colordiff pgrep pkill
        killall pidof lsof fuser ps printenv false read git.{grep,diff,diff-index,diff-files,diff-tree}
        git.{check-ignore,merge-base,config,show-ref,merge-tree}
    """,
    Role.PROBE: """
        ls dir test [ [[ which where whereis type command hash stat get-command test-path getent id ping nc
        gh.{pr.checks,pr.status,auth.status,run.watch} glab.ci.status
        systemctl.{status,is-active,is-enabled} npm.{ls,list,outdated,audit,why,explain}
        pnpm.{ls,list,outdated,audit,why} yarn.{outdated,audit,why} pip.{show,check} uv.pip.show pip-audit
        brew.{list,outdated,doctor} dpkg-query pkg-config pg_isready bundle.{outdated,check}
        composer.{outdated,audit} cargo.{audit,outdated} kubectl.{diff,auth.can-i} launchctl.{list,print}
        defaults.read tmux.{has-session,ls,list-sessions}
    """,
    Role.READ: """
        cat bat head tail less more nl tac sed awk gawk od xxd hexdump strings zcat jq yq man journalctl
        dmesg get-content git.{log,show,blame,reflog,cat-file} gh.{api,search}
        gh.{pr,issue,run,release}.{view,list} gh.pr.diff go.{doc,env} docker.{logs,inspect,compose.logs}
        docker-compose.logs kubectl.{logs,describe,get} tmux.capture-pane pm2.logs
    """,
    Role.PLAIN: """
        cut tr sort uniq wc tee column paste comm fold rev base64 find fd tree du df file readlink realpath
        basename dirname pwd date seq echo printf cd pushd popd export set unset true : sleep wait exit
        break continue mkdir rmdir rm cp mv ln touch chmod chown mktemp kill env uname whoami md5sum shasum
        sha256sum tar zip unzip open pbcopy
        git.{status,branch,ls-files,ls-tree,rev-parse,rev-list,shortlog,remote}
        git.{describe,add,tag,stash,for-each-ref,fetch,checkout,switch,restore,reset,worktree,rm,mv}
        gh.{repo,workflow}.{view,list} docker.{ps,images,compose.ps} docker-compose.ps
    """,
    Role.SCRIPT: "go.run cargo.run dotnet.run swift.run dart.run deno.run java",
}
_INTERPRETERS = {
    *("python", "node", "bun", "deno", "tsx", "ts-node", "ruby", "perl", "php", "lua", "rscript", "julia"),
    *("sh", "bash", "zsh", "pwsh", "powershell", "osascript"),
}
_SCRIPT_ENDS = (".sh", ".py", ".ps1", ".js", ".ts", ".rb")
_TASK_RUNNERS = {
    *("npm", "pnpm", "yarn", "bun", "deno", "turbo", "nx", "lerna", "make", "just", "task", "mise", "mage"),
    *("rake", "composer", "gradle", "gradlew", "mvn", "mvnw", "sbt", "ant", "hatch", "pixi", "poe", "moon"),
}
# A task or script is a check if one of these is a word of its name.
_CHECK_WORDS = {
    *("test", "tests", "spec", "specs", "e2e", "lint", "check", "checks", "typecheck", "types", "tsc"),
    *("compile", "verify", "validate", "vet", "ci", "coverage", "clippy", "assemble", "smoke", "runtests"),
    *("smoketest", "repro", "reproduce", "precommit", "analyze", "build"),
}
# What these subcommands mean in a program that the table does not list.
_VERBS = {
    **dict.fromkeys(("test", "lint", "check", "typecheck", "build", "compile", "validate"), Role.CHECK),
    **dict.fromkeys(("status", "doctor", "outdated"), Role.PROBE),
    "logs": Role.READ,
}
_CMDLET = re.compile(r"(?:get|select|where|foreach|sort|group|measure|format|write|out|set|convert\w++)-\w++")
_NOT_TASKS = {
    *("install", "i", "add", "remove", "uninstall", "update"),
    *("view", "info", "create", "init", "tasks"),
}
# Formatters and others that check only when given one of these flags.
_CHECK_FLAGS = {
    "--check": "prettier black isort cargo rustfmt node ruby biome stylua yapf",
    "-check": "terraform tofu",
    "--check-only": "isort",
    "--test": "node tsx",
    "--build": "cmake",
    "--verify-no-changes": "dotnet",
    "-l": "gofmt gofumpt goimports php",
    "-n": "bash sh zsh",
    "-c": "ruby prettier",
}
_VALUED_FLAGS = {
    *("-C", "-c", "-R", "-F", "-f", "-n", "-pl", "--repo", "--filter", "--prefix", "--cwd", "--dir"),
    *("--git-dir", "--work-tree", "--workspace", "--namespace", "--context", "--manifest-path", "--profile"),
}
_NAME_WORDS = re.compile(r"[A-Z]?[a-z0-9]++")
_BRACES = re.compile(r"\{([^{}]*+)\}")


def _expanded(entry: str) -> list[str]:
    if not (braces := _BRACES.search(entry)):
        return [entry]
    return [e for part in braces[1].split(",") for e in _expanded(entry.replace(braces[0], part, 1))]


_ROLES = {name: role for role, text in _TABLE.items() for entry in text.split() for name in _expanded(entry)}


def operands(args: Sequence[str]) -> list[str]:
    """Subcommands and operands: the arguments that are neither a flag nor a global flag's value."""
    found: list[str] = []
    skip = False
    for arg in args:
        if not skip and not arg.startswith(("-", "+")):
            found.append(arg)
        skip = not found and arg in _VALUED_FLAGS
    return found


def role_of(path: str, program: str, args: Sequence[str]) -> Role:
    role = _role(path, program, args)
    only_describes = "--help" in args or "--version" in args or args in (("-h",), ("-v",), ("-V",))
    return Role.OTHER if only_describes and role in (Role.CHECK, Role.INLINE) else role


def _role(path: str, program: str, args: Sequence[str]) -> Role:
    words = operands(args)
    role = _listed(program, words)
    if role and role in PASSIVE:
        return role
    if words == ["version"] or words[:1] == ["help"]:
        return Role.OTHER
    if any(program in _CHECK_FLAGS[arg].split() for arg in args[:3] if arg in _CHECK_FLAGS):
        return Role.CHECK
    if role is Role.SCRIPT and words[1:] and _is_check(words[1].rpartition("/")[2]):
        return Role.CHECK
    if role:
        return role
    if program in _TASK_RUNNERS and _runs_check(program, words):
        return Role.CHECK
    if program in _INTERPRETERS:
        return _interpreted(program, args, words)
    if "/" in path or "\\" in path or path.isupper() or program.endswith(_SCRIPT_ENDS):
        return Role.CHECK if _is_check(program) else Role.SCRIPT
    if _CMDLET.fullmatch(program) or not program[:1].isalnum():
        return Role.PLAIN
    return _VERBS.get(words[0], Role.OTHER) if words else Role.OTHER


def is_script(program: str) -> bool:
    """Whether a program is a script or an interpreter, not a ready-made tool."""
    return program.endswith(_SCRIPT_ENDS) or (program in _INTERPRETERS and program not in _TASK_RUNNERS)


def _listed(program: str, words: Sequence[str]) -> Role | None:
    for length in (2, 1, 0):
        if role := _ROLES.get(".".join([program, *words[:length]])):
            return role
    return None


def _is_check(name: str) -> bool:
    return any(word.lower() in _CHECK_WORDS for word in _NAME_WORDS.findall(name[:100]))


def _runs_check(runner: str, words: list[str]) -> bool:
    if runner in ("make", "mvn", "mvnw") and (not words or {"all", "package"} & set(words)):
        return True
    if runner in ("mvn", "mvnw") and "install" in words:
        return True
    if not words or words[0] in _NOT_TASKS or (runner, words[0]) == ("npm", "ci"):
        return False
    # `yarn jest` runs a program as if it were a task.
    tasks = words[1:] if words[0] == "run" else words
    if tasks and _listed(tasks[0], tasks[1:]) is Role.CHECK:
        return True
    return any(_is_check(task) for task in tasks[:3] if "/" not in task and "=" not in task)


def _interpreted(program: str, args: Sequence[str], words: list[str]) -> Role:
    first = next(
        (arg for arg in args if arg in ("-c", "-e", "-p", "-r", "-", "--eval") or arg[:1] != "-"), "-"
    )
    if first.startswith("-") or first == "eval":
        return Role.INLINE
    if first == "run" and words[1:]:
        first = words[1]
    name = first.replace("\\", "/").rpartition("/")[2]
    if program in _TASK_RUNNERS and "." not in name:
        return Role.OTHER
    return Role.CHECK if _is_check(name) or _listed(name, words[1:]) is Role.CHECK else Role.SCRIPT
