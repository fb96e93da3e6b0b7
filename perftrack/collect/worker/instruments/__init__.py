"""The instruments. Each measures a workload in one way, and gives metrics by name."""

from collections.abc import Callable

from perftrack.collect.worker.instruments import steady_time
from perftrack.collect.worker.messages import Effort
from perftrack.collect.worker.workload import Workload
from perftrack.model import TIME, Metric

INSTRUMENTS: dict[str, Callable[[Workload, Effort], dict[str, Metric]]] = {
    TIME: steady_time.measure,
}
