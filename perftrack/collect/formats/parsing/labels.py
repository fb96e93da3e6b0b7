"""Turn the text before a time in a log into a name that is the same in every run."""

import re
from dataclasses import dataclass
from functools import lru_cache

from perftrack.collect.formats.parsing.builders import NUMBER, TIME_UNIT

# Of several statistics of one time, the first of these is its value. "" is the time itself.
CENTRES = ("median", "p50", "", "mean", "best", "min")

_SPELLINGS = {"med": "median", "avg": "mean", "average": "mean", "minimum": "min", "maximum": "max"}
_STATISTIC = (
    r"(?:med(?:ian)?|mean|avg|average|min(?:imum)?|max(?:imum)?|best|worst|std[ _.]?(?:dev)?|stdev"
    r"|p\d{2,3}|percentile\([\d.]{1,8}%\))"
)
_LAST_STATISTIC = re.compile(rf"(?<![^ (,:])({_STATISTIC})$", re.IGNORECASE)
_NEXT_STATISTIC = re.compile(rf"[ ,;|(/]*+{_STATISTIC} *+[:=]? *+[\d.]", re.IGNORECASE)
_MARK = re.compile(r" *+([:=]) *+$| (took|in) $")
# What a logger puts before a message. Times, threads and line numbers would make names unstable.
_LOGGER = re.compile(
    r"(?:[IWE]\d{4,8} [\d:.]{8,18} ++\w++ \S{1,200}\] "  # glog
    r"|[^:=]{0,30}?(?<!\d)\d\d?:\d\d:\d\d(?:[.,]\d++)?(?: [AP]M)?[\w+:]{0,6}+(?: \d{4})?\]?[ |:-]++"
    r"|\[ *+\d++\.\d{3,9}+s?\] ++"  # seconds since the start
    r"|(?:(?:- )?[\w.]{1,80} - )?\[?(?:INFO|DEBUG|WARNING|info|debug)\]?"
    r"(?::[\w.]{1,80}:| *+\| [\w.:<>]{1,200} - |[: -]++)"
    r"|\[(?:[IWEV]|TRT)\] ++"
    r"|\[?[\w./-]{1,200}\.(?:cc|cpp|cu|c|h|py|go|rs):\d++[\]:] "
    r"|[#*>|-]++ )*+"
)
# Other figures in a label, which may be measured: known outcomes, fractions, shares and rates.
_MEASURED = re.compile(
    r"\b(?:loss|acc(?:uracy)?|score|speed(?:up)?|[gt]?flops|throughput|bandwidth|fps|checksum)"
    rf" ?[:=] *+-?{NUMBER} ?(?:%|x\b|\w{{1,8}}/s(?:ec)?\b)?"
    r"|(?:[:=] *+)?(?:\[[^\[\]]{0,200}?\d\.\d[^\[\]]{0,200}+\]"
    rf"|(?<![\w.])-?{NUMBER} ?(?:%|\w{{1,8}}/s(?:ec)?\b|[GT]FLOPS)"
    r"|(?<![\w.])-?\d++\.\d++(?![.\d])(?:e[-+]?\d++)?(?: ?[KMG]i?B|x)?\b(?!:$))",
    re.IGNORECASE,
)
_UNSTABLE = re.compile(r"[{}\"]|/tmp/|://|0x[0-9a-f]{4}|\d (?:passed|failed)|^\[ - \]")
_SETTING = re.compile(
    r"[Tt]ime.?out|^Download"
    r"|Time elapsed for|^Total latency \("  # the cost and the progress of TVM's tuning
)
_TIMEIT = re.compile(r"\d++ loops?, best of \d++")
_TIME_WORD = re.compile(r"\b(?:time|timing|runtime|latency|elapsed|duration)\b", re.IGNORECASE)
_UNIT = re.compile(rf"[ _(\[]({TIME_UNIT})[)\]]?$")
_PLURAL = re.compile(r"\w\(s\)$")
_OTHER_WORD = re.compile(
    r"loss|acc|err|prob|score|diff|rate|ratio|speed|flop|norm|\blr\b|top|conf|mse|tol|scale|weight"
    r"|version|stamp|\bm(?:ax|in|ean)$",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Label:
    text: str  # empty if it cannot be a name
    mark: str  # what joins it to its time: `:`, `=`, `took` or `in`
    statistic: str  # its last word, if that is such as `mean`
    rest: str  # the text without that word
    subject: str  # what later labels of its line are about too: the `gemm: ` of `gemm: cpu`
    unit: str  # as in `time (ms)`
    names_time: bool
    names_other: bool  # such as a loss
    had_figures: bool  # that were taken out of the text
    is_setting: bool  # such as a timeout


def is_progress(line: str) -> bool:
    return "%|" in line or "ETA" in line or "it/s]" in line or "s/it]" in line


def without_prefix(line: str) -> str:
    return _LOGGER.sub("", line, count=1)


def starts_with_statistic(text: str) -> bool:
    return _NEXT_STATISTIC.match(text) is not None


@lru_cache(maxsize=4096)
def parse(before: str) -> Label:
    """`before` reaches from the line's start, or from the previous time, up to this one."""
    before = before[-300:]
    mark = _MARK.search(before)
    written = before[: mark.start()] if mark else before.rstrip()
    last = re.split(r": |[,;|] ?", written)[-1]
    text = whole = " ".join(written.split())
    joint = mark[1] or mark[2] if mark else ""
    if not (statistic := _LAST_STATISTIC.search(text)) or "%" not in statistic[1]:
        # A fraction just before the colon is a setting, as in `sparsity=0.5: 3 ms`.
        colon = ":" * (joint == ":")
        text = _MEASURED.sub("", text + colon).removesuffix(colon)
        text = " ".join(re.sub(r" *+([,;|:])(?: *+[,;|:])++", r"\1", text).split())
    had_figures = text != whole
    text = text.lstrip(" ,;|)│║").strip("* ")
    text = text[1:] if text.startswith("(") and ")" not in text else text
    text = "timeit" if _TIMEIT.fullmatch(text) else text
    if len(text) > 120 or not any(map(str.isalpha, text)) or _UNSTABLE.search(text):
        text = ""
    key = statistic[1].lower() if statistic else ""
    subject = re.match(r".*(?:[:,;|] | - )" if joint != "=" else r".* ", text)
    names_time = bool(_TIME_WORD.search(last))
    unit = _UNIT.search(last) if mark and (names_time or not _PLURAL.search(last)) else None
    return Label(
        text,
        joint,
        "std" if key.startswith("std") else _SPELLINGS.get(key, key),
        text[: len(text) - len(key)].strip(" ,;|:=(/-"),
        subject[0] if subject else "",
        unit[1] if unit and not unit[1].startswith("min") else "",
        names_time,
        had_figures or bool(_OTHER_WORD.search(last)),
        had_figures,
        bool(_SETTING.search(last)),
    )
