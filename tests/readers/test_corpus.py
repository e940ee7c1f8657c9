import csv


def facts(shared):
    with (shared / "corpus" / "FACTS.tsv").open() as file:
        rows = [
            row
            for row in csv.DictReader(file, delimiter="\t")
            if row["file"].startswith(("claude_code", "codex"))
        ]
    assert len(rows) >= 18
    return rows


def test_counts_match_an_independent_script_file_by_file(shared, workspaces):
    for row in facts(shared):
        card = workspaces().card(shared / "corpus" / row["file"])
        found = [",".join(sorted(card.models)), card.human_turns, card.tool_calls, card.shell_calls]
        expected = [row["models"], *(int(row[name]) for name in ("human_turns", "tool_calls", "shell_calls"))]
        assert found == expected, row["file"]


def test_every_real_line_is_understood_and_other_formats_are_refused(shared, work):
    report = work.ingest(shared / "corpus")
    ours = {
        path
        for path in report.outcomes
        if path.relative_to(shared / "corpus").parts[0] in ("claude_code", "codex")
    }
    assert report.outcomes.keys() - report.skipped_files.keys() == ours
    assert report.skipped_lines == 0
