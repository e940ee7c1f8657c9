"""Who used which model, and when."""

import altair as alt

from fieldlift.board import Board
from fieldlift.board.columns import Coded
from fieldlift.board.treatment import levels
from fieldlift.report.charts import style
from fieldlift.report.document import Figure, inert
from fieldlift.stats.table import DAY

_MOST_PEOPLE = 12


def timeline(board: Board, real_names: bool) -> Figure | None:
    cards, window = board.cohort.cards, board.window
    dated = cards.dated
    if not dated.any() or not window:
        return None
    persons, arms = cards.person[dated], levels(cards, board.by)[dated]
    busiest = sorted(persons.sizes().items(), key=lambda item: (-item[1], item[0] or ""))
    known = [person for person, _ in busiest[:_MOST_PEOPLE] if person]
    people: dict[str | None, str] = {
        person: person if real_names else f"Person {number}" for number, person in enumerate(known, start=1)
    }
    people[None] = "Unknown"
    used = [name or "" for name, _ in arms.sizes().most_common()]
    named = sorted(used if len(used) <= len(style.COLOURS) else used[: len(style.COLOURS) - 1])
    legend = [*named, "others"][: len(used)]
    period = DAY * max(1, round((window[1] - window[0]) / DAY / 60))
    who = persons.map(lambda person: people.get(person, "Everyone else"))
    cells = who.beside(arms).beside(Coded.of(cards.started[dated] // period * period)).sizes()
    rows = [
        {
            "person": person,
            "arm": arm if arm in named else "others",
            "time": time * 1000,
            "sessions": sessions,
        }
        for ((person, arm), time), sessions in cells.items()
    ]
    order = [inert(name) for name in (*people.values(), "Everyone else")]
    beside = alt.Axis(
        grid=True, tickBand="extent", labelAlign="right", labelOffset=0, labelPadding=8, labelLimit=120
    )
    domain = list(map(inert, legend))
    chart = (
        style.chart(rows)
        .mark_point(filled=True, opacity=0.85)
        .encode(
            x=style.time_axis(window[1] - window[0]),
            y=alt.Y("person:N", sort=order, title=None, axis=beside),
            yOffset=alt.YOffset("arm:N", scale=alt.Scale(domain=domain, paddingOuter=1)),
            color=alt.Color("arm:N", scale=alt.Scale(domain=domain, range=style.COLOURS)),
            shape=alt.Shape("arm:N", scale=alt.Scale(domain=domain, range=style.SHAPES)),
            size=alt.Size("sessions:Q", scale=alt.Scale(range=[45, 120], zero=False), legend=None),
        )
        .properties(height=max(42 * len({row["person"] for row in rows}), 80))
    )
    return style.figure(chart, "A fair comparison needs the same people to use two in the same weeks.")
