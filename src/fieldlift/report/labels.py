"""What a review found."""

from collections.abc import Iterator

from fieldlift.opinions.accuracy import Accuracy
from fieldlift.report import words
from fieldlift.report.document import Headline, Note, Section, Table
from fieldlift.stats import Effect


def accuracy(found: Accuracy) -> Iterator[Section]:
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
    rows = [
        [model.name or words.NONE, f"{model.reviewed:,}", f"{model.replies:,}", _share(model.agreement)]
        for model in found.models
    ]
    note = "Boards correct for the labeller's errors once every ranked model has 10 reviewed replies."
    yield Section("", [Table(["Model", "Reviewed", "Out of", "Agreement"], rows), Note(note)])


def _share(share: Effect | None) -> str:
    return f"{share.estimate:.0%} ({share.low:.0%} to {share.high:.0%})" if share else words.NONE
