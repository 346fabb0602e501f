"""Splits a text into sentences."""

import re

import sentencex

# A plain word in lower case opens no sentence, so the stop before it ended an abbreviation.
_CONTINUES = re.compile(r"[a-z]{2,}[ ,]")
# The library would take all from "p<0.05" to the next ">" for one bracket, and end no sentence in it.
_NO_BRACKETS = str.maketrans("<>", "==")


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The start and end of each sentence, in characters, without the white space around it."""
    spans: list[tuple[int, int]] = []
    end, text = 0, text.translate(_NO_BRACKETS)
    for sentence in filter(None, map(str.strip, sentencex.segment("en", text))):
        start = text.index(sentence, end)
        if spans and _CONTINUES.match(sentence):
            start = spans.pop()[0]
        end = text.index(sentence, end) + len(sentence)
        spans.append((start, end))
    return spans
