"""Step logs with known effects, for the demo and for tests. They take the same path as real logs."""

from fieldlift.simulate.team import Model, Team

__all__ = ["Model", "Team"]
