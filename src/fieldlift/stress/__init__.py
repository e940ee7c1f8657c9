"""Bounded load on an endpoint, judged against an SLA."""

from fieldlift.stress.load import Load, generate
from fieldlift.stress.results import Level, Percentiles, Sla, Term, measure

__all__ = ["Level", "Load", "Percentiles", "Sla", "Term", "generate", "measure"]
