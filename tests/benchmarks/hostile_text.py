"""Cleaning and defusing text built to make a parser backtrack, at 64,000 characters against 16,000.

Run `python -m tests.benchmarks.hostile_text`. Linear work gives a ratio of 4, and quadratic work 16.
Each figure is the processor time for the slowest of all the patterns at that size.
"""

import time

from pipeline.jira.markup.text import clean_markup, inert_wiki
from pipeline.untrusted.incoming import clean_markdown
from pipeline.untrusted.outgoing import inert_line, inert_markdown

SIZES = (16_000, 64_000)
PATTERNS = (
    *("<!--", '<a b="', "<", "[", "![", "[a](", "[^a", "[a]: b\n", "*a ", "`a``", "&#1", "\\", " ", "a\n"),
    *("www....", "fix ", "\u200d", "\x1b]", "{code:", "{color:red}", "{{a", "[a|", "!a|", "|a|\n"),
)


def seconds(function, pattern, size):
    text = "x " + pattern * (size // len(pattern)) + "x"
    began = time.process_time()
    function(text)
    return time.process_time() - began


def main():
    for function in (clean_markdown, clean_markup, inert_markdown, inert_line, inert_wiki):
        small, large = (max(seconds(function, pattern, size) for pattern in PATTERNS) for size in SIZES)
        print(f"{function.__name__:16} {small:6.3f} s {large:6.3f} s   ratio {large / small:.1f}")


if __name__ == "__main__":
    main()
