"""Draws sections in the terminal. Every string becomes a Text, so none is read as markup."""

from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from fieldlift.report.document import Block, Bullets, Command, Headline, Note, Section, Table, inert

_PROSE = 100  # columns; longer lines are hard to read
_RULE = box.Box("    \n    \n ── \n    \n    \n    \n    \n    \n")


def draw(console: Console, sections: Iterable[Section]) -> None:
    for position, section in enumerate(section for section in sections if section.blocks):
        if position:
            console.print()
        if section.title:
            _prose(console, section.title, "bold cyan")
        for block in section.blocks:
            _draw(console, block)


def _draw(console: Console, block: Block) -> None:
    match block:
        case str():
            _prose(console, block)
        case Headline():
            _prose(console, block.text, "bold")
        case Note():
            _prose(console, block.text, "dim")
        case Bullets():
            for item in block.items:
                _prose(console, item, indent="• ")
        case Command():
            console.print(Text(f"  {inert(block.text)}", "green"), soft_wrap=True)
        case Table():
            console.print(_grid(block, console.width), crop=False)


def _prose(console: Console, text: str, style: str = "", indent: str = "") -> None:
    for line in Text(inert(text), style).wrap(console, min(console.width, _PROSE) - len(indent)):
        line.rstrip()
        console.print(Text(indent) + line, soft_wrap=True)
        indent = " " * len(indent)


def _grid(table: Table, width: int) -> Grid:
    rows = [[" ".join(inert(cell).split()) for cell in row] for row in table.rows]
    # Numbers never wrap or shrink. Their titles do, where the table would not fit otherwise.
    content = [max((cell_len(row[i]) for row in rows), default=0) for i in range(len(table.columns))]
    titles = list(map(inert, table.columns))
    whole = [max(size, cell_len(title)) for size, title in zip(content, titles, strict=True)]
    wrapped = [
        max([size, *map(cell_len, title.split())]) for size, title in zip(content, titles, strict=True)
    ]
    roomy = (sizes for sizes in (whole, wrapped) if sum(sizes) + 2 * (len(sizes) - 1) <= width)
    sizes, padding = next(((sizes, 1) for sizes in roomy), (wrapped, 0))
    grid = Grid(box=_RULE, show_edge=False, pad_edge=False, padding=(0, padding, 0, 0), header_style="bold")
    for index, title in enumerate(titles):
        if index in table.words:
            grid.add_column(Text(title), overflow="fold")
        else:
            grid.add_column(Text(title), justify="right", width=sizes[index], overflow="fold")
    for row in rows:
        grid.add_row(*map(Text, row))
    return grid
