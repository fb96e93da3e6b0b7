"""The error that a user is meant to read."""


class PerftrackError(Exception):
    """Bad usage or input. The command line prints the message, with no traceback, and exits 2.

    A message names the input, the cause and the next step, which may be given apart as `remedy`.
    """

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause}; {remedy}" if remedy else cause)
        self.cause, self.remedy = cause, remedy
