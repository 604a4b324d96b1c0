"""The tasks by name. Each function takes `tiny`, and gives a `Task`."""

from __future__ import annotations

from benchmarks.search.flight_tasks import late_flight
from benchmarks.search.grocer_tasks import next_trip, repurchase, spend

TASKS = {task.__name__: task for task in (repurchase, late_flight, spend, next_trip)}
