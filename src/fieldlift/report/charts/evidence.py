"""One of a board's numbers over time."""

from fieldlift.board.evidence import Evidence
from fieldlift.report import evidence, words
from fieldlift.report.charts import style
from fieldlift.report.charts.trends import Form, Point, trend
from fieldlift.report.document import Figure
from fieldlift.stats.table import DAY


def over_time(found: Evidence) -> Figure | None:
    """Of a signal or the cost, at half a page's width."""
    if len(found.trend) < 2:
        return None
    points = [
        Point(p.span.first, p.value, *((p.interval.low, p.interval.high) if p.interval else ()))
        for p in found.trend
    ]
    span, question = found.trend[0].span, found.question
    days = round((span.last - span.first) / DAY) + 1
    each = {1: "day", 7: "week"}.get(days) or words.count(days // 7, "week")
    band = " Band: 95%, for chance alone." if question.is_share else ""
    form: Form = "dollars" if question.kind == "cost" else "share"
    lines = {evidence.title(question): points}
    return trend(lines, "", f"One point for each {each}.{band}", form=form, width=style.HALF)
