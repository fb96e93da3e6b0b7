"""The instruments. Each measures a workload in one way, and gives metrics by name."""

from collections.abc import Callable

from perftrack.collect.worker.instruments import instructions, memory, steady_time, wall_time
from perftrack.collect.worker.messages import Effort
from perftrack.collect.worker.workload import Workload
from perftrack.model import INSTRUCTIONS, MEMORY, TIME, WALL_TIME, Metric

INSTRUMENTS: dict[str, Callable[[Workload, Effort], dict[str, Metric]]] = {
    TIME: steady_time.measure,
    WALL_TIME: wall_time.measure,
    MEMORY: memory.measure,
    INSTRUCTIONS: instructions.measure,
}
