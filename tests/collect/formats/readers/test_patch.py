import difflib
import re
import textwrap
from email.message import EmailMessage

import pytest

from perftrack.collect.formats import read_patch
from perftrack.errors import PerftrackError
from tests.collect.formats.reading import FIXTURES, by_name, fixture, outline, read


def test_both_sides_are_read_with_their_commits():
    before, after = read_patch(FIXTURES / "docs.patch")
    assert (before.commit, after.commit) == ("a" * 40, "b" * 40)
    assert outline([before]).keys() == outline([after]).keys()
    assert outline([before])["ops/conv/tensor core"] == 0.007
    assert before.warnings == ()


def test_changed_kernel_source_goes_with_its_own_page():
    before, after = (by_name([run]) for run in read(fixture("docs.patch")))
    assert "__launch_bounds__(32)" in before["ops/conv/tensor core"].details["source"]
    assert "__launch_bounds__(64)" in after["ops/conv/tensor core"].details["source"]
    assert "source" not in after["ops/pool/max<2>"].details


@pytest.mark.parametrize("margin", ["", " "])
def test_white_space_collapsed_by_a_mail_archive_changes_nothing(margin):
    text = fixture("docs.patch").decode()
    collapsed = re.sub(r"(?m)^ ", margin, re.sub(r"[ \t]+", " ", text))
    assert [outline([run]) for run in read(collapsed)] == [outline([run]) for run in read(text)]


def wrapped(text):
    """As an archive does it: at 80 columns, with the space left at the end of the line."""
    return re.sub(r"(?m)(?=.{81})(.{1,79} )(?=.)", "\\1\n", text)


def encoded(encoding, attach):
    def mail(text):
        message = EmailMessage()
        message["Subject"] = "new documentation"
        message.set_content("See the diff." if attach else text, cte=encoding)
        if attach:
            message.add_attachment(text, cte=encoding, filename="docs.patch")
        return message.as_bytes()

    return mail


MAILINGS = {
    "wrapped": wrapped,
    "quoted in a reply": lambda text: textwrap.indent(text, "> ", lambda _: True),
    "indented": lambda text: textwrap.indent(text, "    "),
    "double-spaced": lambda text: text.replace("\n", "\n\n"),
    "quoted-printable": encoded("quoted-printable", attach=False),
    "attached in base64": encoded("base64", attach=True),
}


@pytest.mark.parametrize("mailing", MAILINGS)
def test_what_mail_does_to_a_patch_changes_nothing(mailing):
    text = fixture("docs.patch").decode().replace("tensor core:", "tensor core" + " in" * 20 + ":")
    found, expected = (
        [(run.commit, outline([run])) for run in read(data)]
        for data in (MAILINGS[mailing](text), text)
    )
    assert found == expected


def test_a_cut_mail_gives_what_is_whole_and_takes_the_commit_from_its_subject():
    text = fixture("docs.patch").decode()
    before, after = read(text[: text.index("3.500 seconds")])
    assert (before.commit, after.commit) == (None, "b" * 40)
    assert outline([after])["ops/conv/tensor core"] == 0.014
    assert "ops/conv.py" not in outline([after])
    assert any("truncated" in warning for warning in after.warnings)


@pytest.mark.parametrize("name", ["plain.csv", "go.txt", "hyperfine.json"])
def test_a_patch_of_any_format_is_read(name):
    old = fixture(name).decode()
    new = old.replace("4.0,ms", "8.0,ms").replace("7.5 ns", "15 ns").replace('n": 0.2', 'n": 0.4')
    lines = difflib.unified_diff(
        old.splitlines(True), new.splitlines(True), "a/out.log", "b/out.log", n=99
    )
    for side, text in zip(read("".join(lines)), (old, new), strict=True):
        assert outline([side]) == {f"out/{key}": v for key, v in outline(read(text)).items()}


def test_what_is_not_a_patch_of_timings_is_refused(tmp_path):
    with pytest.raises(PerftrackError, match="not a unified diff"):
        read_patch(FIXTURES / "go.txt")
    with pytest.raises(PerftrackError, match="no timings"):
        read("--- a/x.py\n+++ b/x.py\n@@ -1 +1 @@\n-a = 1.000000\n+a = 2.000000\n")
