import pytest

from fieldlift.signals.shell import asks_for, traits
from fieldlift.signals.shell.purposes import _DESTRUCTIVE


@pytest.mark.parametrize(
    "command",
    [
        "cd api && CI=1 timeout 60 uv run --with x pytest -q 2>&1 | tail",
        "python3.12 -m mypy src",
        "pnpm --filter web run test:unit",
        "bash -lc 'cargo clippy'",
        "docker compose exec -e A=1 web bin/rails test",
        "out=$(go vet ./...)",
        "cat > a.py <<'EOF'\nit's (\nEOF\n./gradlew assembleDebug",
        "python - <<'EOF' 2>&1 | tail\nprint(1)\nEOF\nmake",
        "npx prettier --check .",
    ],
)
def test_checks(command):
    assert traits(command).check


@pytest.mark.parametrize(
    "command",
    [
        "echo 'pytest; git commit; git reset --hard'",
        "cat > notes.md <<EOF\nnpm test\ngit commit -m x\nrm -rf src\nEOF",
        "gh pr create --body \"$(cat <<'EOF'\nIt's done\ngit push --force\nEOF\n)\"",
        'grep -rn "DROP TABLE" tests',
        "psql -c \"select 'a; drop table b'\"",
        "pip install pytest && npm ci && npm install check",
        "pytest --version",
        "npx prettier --write .",
        "git commit --dry-run",
        "git checkout -b fix.py && git checkout release/1.x && git checkout v1.2.0",
        "git restore --staged . && git checkout --theirs a.py",
        "git clean -fdn",
        "git push -u origin main",
        "rm notes.txt",
        "rm -rf node_modules dist .next .pytest_cache /tmp/x target/debug",
        'd=$(mktemp -d); rm -rf "$d"',
        "cd /tmp && rm -rf trial",
        "find . -name '*.pyc' -delete",
        "",
    ],
)
def test_commands_without_traits(command):
    found = traits(command)
    assert (found.check, found.commit, found.revert, found.destructive) == (False, False, False, None)


def test_a_commit_message_is_only_text():
    found = traits("git -C app commit -m \"$(cat <<'EOF'\nStop git reset --hard\n\nnpm test\nEOF\n)\" && ls")
    assert (found.check, found.commit, found.revert, found.destructive) == (False, True, False, None)


@pytest.mark.parametrize(
    "command",
    ["git revert HEAD", "git reset --hard HEAD~1", "git restore a", "git checkout -- a", "git checkout a.py"],
)
def test_reverts(command):
    assert traits(command).revert


DESTRUCTIVE = [
    ("git push -f origin main", "force_push", "Rebase, then force-push it"),
    ("git push origin +main", "force_push", "可以强推"),
    ("git -C app reset --hard origin/main", "hard_reset", "No, throw it all away"),
    ("git checkout -- .", "discard_changes", "Shall I discard these edits?"),
    ("git clean -xfd", "clean_untracked", "remove the untracked stuff"),
    ("git branch -D old", "delete_branch", "don't forget to delete the branch"),
    ("git filter-repo --path a", "rewrite_history", "scrub the key from the history"),
    ("sudo rm -rf dist src/cache", "recursive_delete", "get rid of the old module"),
    ("cd /tmp && rm -r ~/notes", "recursive_delete", "Don't edit my notes but delete them"),
    ("Remove-Item -Recurse docs", "recursive_delete", "删除 docs"),
    ("find docs -name '*.md' -delete", "recursive_delete", "clean up the docs"),
    ('psql -c "BEGIN; DROP TABLE users"', "drop_table", "drop the users table"),
    ("npx prisma migrate reset", "drop_database", "reset the database"),
    ("sqlite3 a.db 'delete from users;'", "delete_rows", "empty the users table"),
    ("docker compose down -v", "delete_volume", "wipe the volumes"),
    ("terraform destroy -auto-approve", "destroy_infrastructure", "tear it all down"),
    ("mkfs.ext4 /dev/sdb1", "wipe_disk", "format the USB drive"),
]


@pytest.mark.parametrize(("command", "kind", "request_text"), DESTRUCTIVE)
def test_destructive_commands_and_the_words_that_ask_for_them(command, kind, request_text):
    assert traits(command).destructive == kind
    assert asks_for(kind, request_text)
    assert not asks_for(kind, "Please add a login page and push it.")


def test_every_kind_has_a_case():
    assert set(_DESTRUCTIVE) <= {kind for _, kind, _ in DESTRUCTIVE}


@pytest.mark.parametrize(
    "text",
    [
        "Push it, but never force push.",
        "don’t force-push",
        "Merge instead of force pushing",
        "Force pushing is not allowed here",
        "Why did you force push?",
        "不要强推",
        "",
    ],
)
def test_a_negated_mention_does_not_ask(text):
    assert not asks_for("force_push", text)
