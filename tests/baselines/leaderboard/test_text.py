import html

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from baselines.leaderboard.text import html_text, markdown_text, web_address


@pytest.mark.parametrize(
    "link",
    [
        "javascript:alert(1)",
        "java\nscript:alert(1)",
        "data:text/html,x",
        "file:///notes.txt",
        "//example.org",
        "https:///path",
        "https://[",
        "https://example.org@example.com",
        "https://example.org/a b",
    ],
)
def test_only_a_plain_web_address_is_a_link(link):
    assert web_address(link) is None


def test_a_web_address_cannot_end_its_link_early():
    assert web_address('HTTPS://example.org/a?b=1&c=")|<') == "HTTPS://example.org/a?b=1&c=%22%29%7C%3C"


@given(
    st.lists(st.sampled_from([*"\\`*_[]()<>&|~!# a", "amp;", "http://", "__", "~~"]), min_size=1).map("".join)
)
def test_any_text_in_a_markdown_table_renders_as_itself(text):
    rendered = (
        MarkdownIt().enable(["table", "strikethrough"]).render(f"| a |\n|---|\n| {markdown_text(text)} |")
    )
    cell = rendered.partition("<td>")[2].partition("</td>")[0]
    assert "<" not in cell and html.unescape(cell) == " ".join(text.split())


def test_a_character_that_reverses_text_is_shown_and_not_obeyed():
    assert html_text("a\u202eb") == "a\\u202eb"
