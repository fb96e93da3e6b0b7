"""Whether two values were printed with enough digits to be compared."""

from perftrack.analysis.figures import number
from perftrack.model import Metric

_MOST_HIDDEN = 0.25  # the change that rounding may hide in a value that is called unchanged


def too_coarse(base: Metric, head: Metric, moved: bool) -> bool:
    """Whether rounding alone could have made a move, or could hide a large one."""
    low, high = sorted((base, head), key=lambda metric: metric.value)
    margin = sum(number(side.extra.get("resolution")) or 0 for side in (low, high)) / 2
    if margin <= 0:
        return False
    if moved:
        return high.value - low.value <= margin * 1.001
    return margin > _MOST_HIDDEN * low.value
