"""Ways to fit a section of any length into examples of a fixed length."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from nli4ct_jax.engine.inputs.examples import TOKENS_PER_SLOT, Piece, Template

# The share of a window that may repeat the end of the one before.
_OVERLAP = 1 / 8


@dataclasses.dataclass(frozen=True)
class Window:
    pieces: Sequence[Piece]
    context: Sequence[Piece] = ()  # Headings and overlap: read, but scored in another window.


@dataclasses.dataclass(frozen=True)
class WindowFitter:
    template: Template
    room: int  # The tokens left for lines, beside the claim.
    lines: Sequence[Piece]  # One for each line, whole.
    headings: Sequence[Sequence[int]]  # For each line, the lines in force over it.

    def fits(self, pieces: Iterable[Piece]) -> bool:
        return self.template.cost(pieces) <= self.room

    def windows(self) -> Iterator[Window]:
        """Every token of every line is in the pieces of exactly one window."""
        if self.fits(self.lines):
            yield Window(self.lines)
            return
        pieces = [piece for line in self.lines for piece in self.split(line, self.room // 2)]
        start = 0
        while start < len(pieces):
            context = self._context(pieces, start)
            left = self.room - self.template.cost(context)
            taken = self._prefix((pieces[i] for i in range(start, len(pieces))), left)
            yield Window(taken, context)
            start += len(taken)

    def cut(self, lines: Sequence[Piece]) -> list[Piece]:
        """As much of the start of `lines` as fits."""
        taken = self._prefix(lines, self.room)
        left = self.room - self.template.cost(taken)
        if len(taken) < len(lines) and left >= TOKENS_PER_SLOT:
            taken.append(self.split(lines[len(taken)], left)[0])
        return taken

    def best(self, ranked: Iterable[int]) -> list[Piece]:
        """The lines that fit, taken in the order given, each with its headings; returned in the section's order."""
        chosen: dict[int, Piece] = {}
        left = self.room
        for line in ranked:
            group = [self.lines[i] for i in (*self.headings[line], line) if i not in chosen]
            if not chosen and not self.fits(group):  # The best line is read, if need be alone and in part.
                group = self.cut([self.lines[line]])
            if (cost := self.template.cost(group)) <= left:
                chosen.update((piece.line, piece) for piece in group)
                left -= cost
        return [chosen[line] for line in sorted(chosen)]

    def split(self, line: Piece, room: int) -> list[Piece]:
        """The line in pieces that each fit `room`. A blank line is one empty piece."""
        step = room - len(self.template.joiner)
        if len(line.tokens) <= step:
            return [line]
        starts = range(0, len(line.tokens), step)
        return [Piece(line.line, line.trial, line.tokens[at : at + step], opens_line=at == 0) for at in starts]

    def _context(self, pieces: Sequence[Piece], start: int) -> list[Piece]:
        """What a window that begins at `start` repeats. It takes under half of the room, so any piece fits after it."""
        first = pieces[start]
        headings = self._prefix((self.lines[i] for i in self.headings[first.line]), self.room // 4)
        overlap = self._prefix((pieces[i] for i in range(start - 1, -1, -1)), int(self.room * _OVERLAP))
        # Lines of another cohort or trial would be read under the wrong heading.
        place = (first.trial, self.headings[first.line])
        return headings + [piece for piece in reversed(overlap) if (piece.trial, self.headings[piece.line]) == place]

    def _prefix(self, pieces: Iterable[Piece], room: int) -> list[Piece]:
        taken = []
        for piece in pieces:
            room -= self.template.cost([piece])
            if room < 0:
                break
            taken.append(piece)
        return taken
