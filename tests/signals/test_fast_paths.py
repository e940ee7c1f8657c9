"""Each short cut gives what the plain way gives."""

import re
from zlib import crc32

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from fieldlift.signals.feedback import Turn, linear
from fieldlift.signals.feedback.parse import parse
from fieldlift.signals.shell import parsing, purposes, shapes, traits
from tests.readers.transcripts import SAMPLES

PROGRAMS = st.sampled_from(
    ["git", "./run.sh", "/bin/ls", "test", "time", "export", "if", "do", "a=1", ".", "go"]
)
WORDS = st.one_of(
    st.sampled_from(["-rf", "--x=1", "2", "-", "--", "*.go", "~/a", "==", "=~", "a@b", "in", "done", "0x1f"]),
    st.just(parsing._MESSAGE),
    st.text("a1-./~*:@%+,=", min_size=1, max_size=4),
    st.text("a é\\\"'$(#|&;\n", max_size=4).flatmap(
        lambda text: st.sampled_from([f"'{text}'", f'"{text}"', f"--a='{text}'", f'-a="{text}"'])
    ),
)
REDIRECTS = st.sampled_from(
    ["", "", " 2>&1", " 2>/dev/null", " > /dev/null 2>&1", " >out", " 2>&1 a", " <stdin", " 2>> a/b.log"]
)
JOINS = st.sampled_from([" && ", " || ", " | ", "; ", "\n", "\n# it's | a\n", " # a\n", "; # a\n"])


@st.composite
def scripts(draw):
    script = ""
    for _ in range(draw(st.integers(1, 4))):
        words = [draw(PROGRAMS), *draw(st.lists(WORDS, max_size=3))]
        script += (draw(JOINS) if script else "") + " ".join(words) + draw(REDIRECTS)
    return script + draw(st.sampled_from(["", "", " "]))


@settings(max_examples=500, derandomize=True, deadline=None)
@given(scripts())
def test_a_simple_command_is_read_as_the_parser_reads_it(script):
    assert parsing._simple_scopes(script) in (None, parsing._scopes(script))


def test_an_everyday_command_needs_no_parser():
    script = 'cd ~/shop && pytest -k "not slow" 2>&1 | tail -3'
    assert parsing._simple_scopes(script) == parsing._scopes(script)


@pytest.mark.parametrize("program", sorted(purposes._HARMLESS))
def test_a_program_that_is_passed_over_has_no_trait(program):
    for words in ("test", "--check .", "-rf src", "git commit", "-c 'pytest'"):
        # Its full path is not passed over.
        assert traits(f"/bin/{program} {words}") == traits(f"{program} {words}") == traits("")
    assert traits(f"{program} x | xargs rm -rf src; {program} $(git commit)").commit


ROWS = [(kind, *row) for kind, text in shapes._SHAPES.items() for row in shapes._ROW.findall(text)]


@pytest.mark.parametrize("example", [row for _, _, row in ROWS], ids=range(len(ROWS)))
@settings(max_examples=5, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_a_line_has_the_kind_of_the_first_row_that_fits_it(example, data):
    found = data.draw(st.from_regex(f"^(?:{example})", alphabet=st.characters(codec="utf-8")))
    for line in (found, f"12→{found}", f"7\t{found}"):
        first = next((kind for kind, _, row in ROWS if re.match(row, line)), None)
        assert shapes._shapes().kind(line) is first


def test_features_are_those_of_each_turn_alone(monkeypatch):
    monkeypatch.setattr(linear, "BUCKETS", 64)  # so that some share a bucket
    turns = [parse(Turn(text, "Does it work now?")) for text in ("no, it still fails", "", "thanks! ship it")]
    values, columns, starts = linear.features(turns)
    for turn, start, end in zip(turns, starts[:-1], starts[1:], strict=True):
        plain = {}
        for name, members in linear._groups(turn).items():
            scale, power = linear._SCALES[name]
            for member in members:
                plain[crc32(member.encode(), crc32(name.encode())) % 64] = scale / (len(members) + 4) ** power
        assert dict(zip(columns[start:end], values[start:end], strict=True)) == pytest.approx(plain)


def test_sessions_scored_as_they_are_read_score_the_same_from_the_store(work):
    work.ingest(SAMPLES)
    first = msgspec.json.encode(list(work.scorer.scorecards()))
    assert work.scorer.refresh(everything=True) > 10
    assert msgspec.json.encode(list(work.scorer.scorecards())) == first
