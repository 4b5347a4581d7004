from collections.abc import Collection
from typing import Any

from ._generator import TokenStream

#: A tokenizer decodes part of a character as this.
REPLACEMENT = "\ufffd"


class TextStream:
    """One request's new text, a piece at a time. Dropping it cancels it."""

    def __init__(self, tokenizer: Any, prompt: list[int], tokens: TokenStream, stop_tokens: Collection[int]) -> None:
        self._tokenizer = tokenizer
        self._tokens = tokens
        self._stop_tokens = stop_tokens
        # A token's text may depend on those before it, and a character may take several tokens.
        self._before = prompt
        self._held: list[int] = []

    def __iter__(self) -> "TextStream":
        return self

    def __next__(self) -> str:
        for token in self._tokens:
            if token not in self._stop_tokens:
                self._held.append(token)
                piece = self._held_text()
                if piece and not piece.endswith(REPLACEMENT):
                    return self._release(piece)
        if piece := self._held_text():
            return self._release(piece)
        raise StopIteration

    @property
    def finish(self) -> str | None:
        """None while it goes on, and then "stop", "length", "cancelled" or "error"."""
        return self._tokens.finish

    def cancel(self) -> None:
        self._tokens.cancel()

    def _held_text(self) -> str:
        before, whole = (self._decode(tokens) for tokens in (self._before, self._before + self._held))
        # Some tokenizers replace a whole run of bytes if one of them is wrong.
        return whole[len(before) :] if whole.startswith(before) else self._decode(self._held)

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))

    def _release(self, piece: str) -> str:
        self._before, self._held = self._held, []
        return piece
