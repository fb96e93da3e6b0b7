import re

import pytest
from markdown_it import MarkdownIt

from perftrack.report.markdown import escape


@pytest.mark.parametrize(
    "text",
    [
        "@triton.jit",
        "name #2",
        "org/repo#7 GH-7",
        "a::b::c :100:",
        "https://a.example www.a.example",
    ],
)
def test_rendered_text_reads_the_same_and_links_to_nothing(text):
    """GitHub looks for mentions and references after Markdown has been rendered."""
    shown = MarkdownIt().renderInline(escape(text))
    assert shown.replace("\u200b", "") == text
    assert not re.search(r"@\w|#\d|GH-\d|:\w+:|://|www\.", shown)
