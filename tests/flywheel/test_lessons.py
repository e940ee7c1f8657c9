import msgspec
import pytest

from fieldlift import store
from fieldlift.flywheel.collection import collect, entries
from fieldlift.flywheel.lessons import distinct, lessons_of
from fieldlift.session import PERSON, Label
from tests.conftest import on_both
from tests.flywheel.lessons_logs import NO_MODULE, PACKAGES, TIMES, commands, corrected, installed, some
from tests.logs import GOOD, Claude, talk

NO_PYTHON = ("python report.py", 127, "bash: python: command not found")
NO_YAML = ("python report.py", 1, NO_MODULE)
NO_UPSTREAM = ("git push", 128, "fatal: no upstream branch")
NO_FILE = ("cat notes/todo.txt", 1, "cat: notes/todo.txt: No such file or directory")
DENIED = ("./build.sh", 126, "bash: ./build.sh: Permission denied")
LINT = ("npm run lint", 1, "src/cart.js:3:1 error Missing semicolon\n1 problem")
OFFLINE = ("git fetch origin", 128, "fatal: Could not resolve host: git.example")


def lessons(work, log):
    return lessons_of(work.scorer.one(work.card(log).id))


def test_a_correction_holds_its_context_and_leads_back_to_its_events(work):
    log = Claude().user("Add the date library").bash("npm install dayjs").says("Added with npm.")
    log.user(PACKAGES).bash("pnpm add dayjs").says("Added with pnpm.").user(GOOD)
    (lesson,) = lessons(work, log)
    assert (lesson.asked, lesson.said, lesson.result) == ("Add the date library", PACKAGES, "landed")
    assert lesson.did == "$ npm install dayjs\nAdded with npm."
    assert lesson.then == "$ pnpm add dayjs\nAdded with pnpm."
    assert lesson.remarks == ("Added with pnpm.",)
    assert (lesson.session_id, lesson.model) == ("c1", "claude-opus-4-6")
    events = {event.key: event for event in work.session().events}
    assert (events[lesson.key].text, events[lesson.key].time) == (PACKAGES, lesson.time)
    assert events[lesson.then_keys[0]].command == "pnpm add dayjs"


@pytest.mark.parametrize(
    ("ran", "fix"),
    [
        ([NO_PYTHON, "ls", "cat report.py", "python3 report.py"], ["python3 report.py"]),
        ([NO_PYTHON, NO_PYTHON, "python3 report.py"], ["python3 report.py"]),
        ([NO_PYTHON, "python3 --version", "ls"], None),
        ([NO_YAML, "git stash", "pip install pyyaml", "python report.py"], ["pip install pyyaml"]),
        ([NO_YAML, "pip install pyyaml"], ["pip install pyyaml"]),
        ([NO_YAML, "pip install requests"], None),
        ([NO_FILE, "ls", "cat docs/todo.txt"], ["cat docs/todo.txt"]),
        ([NO_FILE, "cat README.md"], None),
        ([DENIED, "ls -l", "chmod +x build.sh", "./build.sh"], ["chmod +x build.sh"]),
        ([DENIED, "bash build.sh"], ["bash build.sh"]),
        ([("gti status", 127, "bash: gti: command not found"), "git status"], ["git status"]),
        ([("ls --sizes", 2, "ls: unrecognized option '--sizes'"), "ls --help", "ls -s"], ["ls -s"]),
        ([NO_UPSTREAM, "git status", "git push -u origin x"], ["git push -u origin x"]),
        ([LINT, "npm run fix", "npm run lint"], ["npm run fix"]),
        ([("pytest", 1, "FAILED tests/test_a.py::test_a\n1 failed"), "pytest tests/test_b.py"], None),
        ([OFFLINE, "git status", "git fetch origin"], None),
    ],
)
def test_a_repair_is_what_really_fixed_the_failure(work, ran, fix):
    assert [list(lesson.fix) for lesson in lessons(work, commands("s", *ran))] == ([fix] if fix else [])


def test_mending_the_code_is_no_repair_by_a_command_that_ran_meanwhile(work):
    log = Claude().user("Fix the lint").bash(LINT[0], f"Exit code 1\n{LINT[2]}", error=True)
    log.calls("Edit", file_path="src/cart.js").result("ok").bash("git stash").bash(LINT[0])
    assert lessons(work, log) == []
    assert work.card().counts["cause:check_failed"] == 1


def test_a_long_message_without_spaces_keeps_its_start(work):
    (lesson,) = lessons(work, corrected("s", "不对，你改错了文件。" + "请不要改动配置" * 400))
    assert lesson.said.startswith("不对，你改错了文件")
    assert len(lesson.said) <= 1000


def test_no_field_holds_a_personal_detail(work):
    mail = "dev1@corp.example.net"
    log = (
        Claude()
        .user(f"Mail {mail}")
        .bash(f"mial {mail}", f"Exit code 127\nmial {mail}: command not found", True)
    )
    log.says(f"A typo, {mail} is fine").bash(f"mail {mail}").says(f"Sent to {mail}").user(
        f"No, that's wrong, not {mail}"
    ).says(f"Not {mail}")
    found = lessons(work, log)
    assert [lesson.kind for lesson in found] == ["repair", "correction"]
    assert all(lesson.remarks for lesson in found)
    assert b"dev1" not in msgspec.json.encode(found)


def test_near_duplicates_go_but_another_number_is_another_lesson(work):
    said = ["No, use port 8080 instead.", "no - use port 8080 instead!", "No, use port 9090 instead."]
    work.ingest([step for day, text in enumerate(said) for step in corrected(f"s{day}", text, day=day)])
    collect(work.scorer)
    assert [each.said for each in distinct(entry.lesson for entry in entries(work.store))] == said[:0:-1]


@on_both
def test_only_sessions_that_changed_or_were_reviewed_are_read_again(work):
    def said():
        return {entry.lesson.gist: entry.lesson for entry in entries(work.store)}

    work.ingest(some(), talk("calm", GOOD))
    assert said() == {}
    assert [collect(work.scorer), collect(work.scorer)] == [4, 0]
    work.ingest(installed("later", day=40), talk("calmer", GOOD, day=41))
    assert collect(work.scorer) == 1

    with work.store.writing() as db:
        store.opinions.save(db, {said()[TIMES].key: Label(PERSON, ())})
    work.scorer.refresh()
    collect(work.scorer)
    assert PACKAGES in said()
    assert TIMES not in said()


def test_rows_of_an_earlier_release_are_still_read(work):
    work.ingest(some())
    collect(work.scorer)
    (entry,) = [entry for entry in entries(work.store) if entry.lesson.kind == "repair"]
    fields = msgspec.to_builtins(entry.lesson)
    del fields["remarks"], fields["output"]
    with work.store.writing() as db:
        store.lessons.save(db, {store.ref("yaml"): ("old", msgspec.json.encode([[fields, " modul "]]))})
    (old,) = [entry for entry in entries(work.store) if entry.lesson.kind == "repair"]
    assert (old.lesson.error, old.views) == (NO_MODULE, entry.views)


def test_a_store_without_text_has_no_lessons(work):
    work.ingest(some(), keep_text=False)
    assert collect(work.scorer) == 4
    assert entries(work.store) == []
