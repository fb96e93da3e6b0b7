"""The status and message of a benchmark that raised."""

import re
import traceback
from pathlib import Path

from perftrack.benchmark import BuildError, Skip
from perftrack.collect.worker.messages import Failed

_MESSAGE_CHARACTERS = 6000
_OTHER_HARNESS = re.compile(r"/(_pytest|pluggy|pytest_benchmark|asv_runner)/")


class Wrong(Exception):
    """The output is not the reference's. The result's status is `wrong`."""


def failed(problem: BaseException) -> Failed:
    message = str(problem)
    if isinstance(problem, Skip):
        return Failed("skipped", message or "skipped by its set-up")
    if isinstance(problem, Wrong):
        return Failed("wrong", message)
    if isinstance(problem, BuildError):
        return Failed("build_error", message[:_MESSAGE_CHARACTERS])
    kind = type(problem).__name__
    frames = traceback.extract_tb(problem.__traceback__)
    own = (str(Path(__file__).parents[1]), "<frozen ")
    frames[:] = [frame for frame in frames if not _OTHER_HARNESS.search(frame.filename)]
    trace = traceback.format_list([frame for frame in frames if not frame.filename.startswith(own)])
    text = f"{kind}: {message}"[:_MESSAGE_CHARACTERS] + "\n" + "".join(trace[-6:])
    # CuPy, Triton and cffi each have an exception of their own for code that does not compile.
    compiling = "Compil" in kind or isinstance(problem, SyntaxError | ImportError)
    return Failed("build_error" if compiling else "crashed", text.rstrip())
