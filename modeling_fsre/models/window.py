"""Chooses what the encoder sees of a long text, so that both entities are always in it."""

import re
from itertools import islice, pairwise

from .records import Pair

# A stop after a word of four or more letters, which rules out most abbreviations, or an empty line.
SENTENCE_END = re.compile(r"""\w[\w%)]{3} ?[.!?]["')\]”’]*\s+(?=["'(“]?[A-Z])|\n[ \t\r]*\n\s*|[。！？]""")
_CHARACTERS_PER_TOKEN = 12  # More than any real text has; bounds the work on a text of any length.


def segments(pair: Pair, max_length: int) -> tuple[list[int], list[str], bool]:
    """Cut the pair's sentences at its four markers.

    Returns the markers in text order (0 and 1 around the head, 2 and 3 around the tail), the five pieces of text
    around them, and whether the middle of a piece between two markers was left out.
    """
    text, reach = pair.text, max_length * _CHARACTERS_PER_TOKEN
    (head_start, head_end), (tail_start, tail_end) = pair.head, pair.tail
    # At one offset, markers close before others open, and the shorter span stays inside the longer.
    events = [(head_start, 1, -head_end, 0), (head_end, 0, -head_start, 1)]
    events += [(tail_start, 1, -tail_end, 2), (tail_end, 0, -tail_start, 3)]
    events.sort()
    # Byte-level tokenizers attach a space to the word after it, so it moves inside an opening marker.
    cuts = [at - (opens and at > 0 and text[at - 1] == " ") for at, opens, _, _ in events]

    start = max(0, cuts[0] - reach)
    for match in SENTENCE_END.finditer(text, start, events[0][0] + 2):
        start = min(match.end(), cuts[0])
    following = SENTENCE_END.search(text, max(0, cuts[3] - 4), cuts[3] + reach)
    end = max(following.end(), cuts[3]) if following else cuts[3] + reach

    inner = [
        text[a:b] if b - a <= 2 * reach else f"{text[a : a + reach]} {text[b - reach : b]}" for a, b in pairwise(cuts)
    ]
    shortened = any(b - a > 2 * reach for a, b in pairwise(cuts))
    return [event[3] for event in events], [text[start : cuts[0]], *inner, text[cuts[3] : end].rstrip()], shortened


def sentences_apart(pair: Pair) -> int:
    """The number of sentence ends between the two entities, up to 3. The end of a paragraph counts twice."""
    first, second = sorted([pair.head, pair.tail])
    ends = islice(SENTENCE_END.finditer(pair.text, max(first[0], first[1] - 4), second[0] + 1), 3)
    return min(3, sum(1 + (end[0].count("\n") > 1) for end in ends))


def fit(pieces: list[list[int]], budget: int) -> tuple[list[list[int]], bool]:
    """Shorten five pieces of tokens to `budget`: the outer ones first, then the longest inner ones, in the middle."""
    if sum(map(len, pieces)) <= budget:
        return pieces, False
    before, *inner, after = pieces
    inner_sizes = _share([len(piece) for piece in inner], budget)
    left, right = _share([len(before), len(after)], budget - sum(inner_sizes))
    kept = [p[: (size + 1) // 2] + p[len(p) - size // 2 :] for p, size in zip(inner, inner_sizes, strict=True)]
    return [before[len(before) - left :], *kept, after[:right]], kept != inner


def _share(wanted: list[int], budget: int) -> list[int]:
    """Equal shares of the budget, where what a short piece leaves goes to the longer ones."""
    sizes = list(wanted)
    for done, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        sizes[index] = min(wanted[index], budget // (len(wanted) - done))
        budget -= sizes[index]
    return sizes
