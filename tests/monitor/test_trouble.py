import pytest

from fieldlift.monitor.trouble import Rescue, rescue
from tests.logs import BAD, PLAIN, START, shell, step, talk

UNDO = step(9, **shell("git reset --hard HEAD~1"))


@pytest.mark.parametrize(
    ("steps", "rule", "expected"),
    [
        (talk("s1", BAD, PLAIN, BAD, BAD), Rescue(), "handover"),
        (talk("s1", BAD, PLAIN, BAD, PLAIN), Rescue(), None),
        (talk("s1", BAD, PLAIN, BAD, BAD), Rescue(window=500), None),
        ([*talk("s1", BAD, BAD, PLAIN), UNDO], Rescue(), "handover"),
        ([*talk("s1", PLAIN, BAD, BAD), UNDO], Rescue(), None),  # undone on request
        (talk("s1", BAD, BAD, BAD), Rescue(fallback="safe-1"), "fallback"),
        (talk("s1", BAD, BAD, BAD), Rescue(fallback="alpha-2"), "handover"),  # it is on that already
    ],
)
def test_setbacks_within_the_window_call_for_help(work, steps, rule, expected):
    found = rescue(work.session(steps), work.scorer.labelling, rule, START.timestamp() + 560)
    assert (found and found[0].kind) == expected
