"""Accuracy of the shell judge on model-labelled calls: `python -m benchmarks.shell`."""

# Chosen from row counts alone, before any row was read or any rule written. Never read their rows.
SET_ASIDE = frozenset({"gruckion", "EntityProcess", "FSM1", "badlogic", "pc035860"})
