"""What a review found."""

from collections.abc import Iterator

from fieldlift.opinions.accuracy import Accuracy
from fieldlift.report import words
from fieldlift.report.document import Headline, Note, Section, Table
from fieldlift.stats import Effect
from fieldlift.stats.outcome import MIN_REVIEWS

MEANINGS = {
    "confirm": "Says that delivered work is right or works. Giving permission is no confirmation.",
    "praise": "Thanks the agent, or speaks well of its work.",
    "complaint": "Says that the work failed, or is displeased with it.",
    "correction": "Rejects, undoes or changes what the agent did or assumed. A new requirement is none.",
}


def accuracy(found: Accuracy, *, blind: bool = False) -> Iterator[Section]:
    """Beside a reply under review it is `blind`: a model's count would tell whose the last one was."""
    if found.agreement is None:
        yield Section("", ["No reply has been reviewed yet. Run `fieldlift review`."])
        return
    replies = words.count(found.reviewed, "reviewed reply", "reviewed replies")
    yield Section(
        "",
        [
            Headline(f"The labeller agrees with you on {_share(found.agreement)} of replies."),
            f"That is on all four labels at once, from {replies}, with a 95% interval.",
        ],
    )
    rows = [
        [name, f"{score.replies:,}", *map(words.percent, (score.precision, score.recall, score.f1))]
        for name, score in found.labels.items()
    ]
    yield Section("", [Table(["Label", "You gave it", "Precision", "Recall", "F1"], rows)])
    if blind:
        return
    rows = [
        [model.name or words.NONE, f"{model.reviewed:,}", f"{model.replies:,}", _share(model.agreement)]
        for model in found.models
    ]
    enough = f"every ranked model has {MIN_REVIEWS} reviewed replies"
    note = f"Boards correct for the labeller's errors once {enough}."
    yield Section("", [Table(["Model", "Reviewed", "Out of", "Agreement"], rows), Note(note)])


def _share(share: Effect | None) -> str:
    return f"{share.estimate:.0%} ({share.low:.0%} to {share.high:.0%})" if share else words.NONE
