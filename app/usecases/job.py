"""The type of a long-running use case. `engine.events.run_job` runs one."""

from collections.abc import Generator

from app.catalog.change_set import ChangeSet
from engine.events import StatusEvent
lazy from trainer.records import CurvePoint, TimeEstimate, TrainingReport

#: Every event that a job can yield. A `ChangeSet` describes a committed write.
type JobEvent = StatusEvent | ChangeSet | TimeEstimate | CurvePoint | TrainingReport

#: A generator that yields events and returns its result. It is paused while the caller does not
#: advance it, and `close()` cancels it. It never holds a transaction across a yield.
type Job[Result] = Generator[JobEvent, None, Result]
