import collections
import contextlib
import itertools
import json
import numbers
import operator
import secrets
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from . import _core
from ._arrays import to_tensor
from ._engine import Engine
from ._errors import Error, InvalidError
from ._options import Progress, make_options

FINISHES = (None, "stop", "length", "error")


def as_tokens(tokens: Iterable[int]) -> list[int]:
    try:
        listed = [operator.index(token) for token in tokens]
    except TypeError:
        raise InvalidError(f"expected a list of token ids, but found {tokens!r:.60}") from None
    if any(abs(token) >= 2**31 for token in listed):
        raise InvalidError(f"the token {max(listed, key=abs)} does not fit 32 bits")
    return listed


def as_integer(number: int, name: str) -> int:
    try:
        return operator.index(number)
    except TypeError:
        raise InvalidError(f"{name} must be an integer, but is {number!r:.60}") from None


def as_count(number: int, name: str) -> int:
    return max(min(as_integer(number, name), 2**62), -(2**62))


def as_number(number: float, name: str) -> float:
    if not isinstance(number, numbers.Real):
        raise InvalidError(f"{name} must be a number, but is {number!r:.60}")
    return float(number)


class TokenStream:
    """One request's new tokens. Waiting for the next also moves on every other request. Dropping it cancels it."""

    def __init__(self, generator: "Generator", number: int) -> None:
        self._generator = generator
        self._number = number
        self._read = 0
        self._error = ""
        #: Those so far.
        self.tokens: list[int] = []
        #: None while it goes on, and then "stop", "length", "cancelled" or "error".
        self.finish: str | None = None

    def __iter__(self) -> "TokenStream":
        return self

    def __next__(self) -> int:
        while self._is_starved():
            self._generator._step_for(self)
        if self._read == len(self.tokens):
            raise Error(self._error) if self.finish == "error" else StopIteration
        self._read += 1
        return self.tokens[self._read - 1]

    def cancel(self) -> None:
        self._generator._cancel(self)

    def _is_starved(self) -> bool:
        return self.finish is None and self._read == len(self.tokens)

    def _take(self, event: _core.TokenEvent) -> None:
        self._error = event.error.decode(errors="replace")
        if not self._error:
            self.tokens.append(event.token)
        self.finish = FINISHES[event.finish]


class Generator:
    """Continues lists of token ids with a language model. Threads may share it, and their requests run together.

    It runs on the engine's device. `device` and `threads` are for an engine that was built with `device="none"`.
    """

    def __init__(
        self,
        engine: Engine,
        *,
        max_batch: int = 0,
        step_tokens: int = 0,
        cache_tokens: int = 0,
        device: str = "auto",
        threads: int = 0,
        progress: Progress | None = None,
    ) -> None:
        if not isinstance(engine, Engine):
            raise InvalidError(f"expected an engine from `build` or `load`, but found {engine!r:.60}")
        if device != "auto" and engine.device != "none" and not engine.device.startswith(device):
            raise InvalidError(f'the engine is on {engine.device}: to generate on {device}, give it device="none"')
        options = make_options(device, threads, 0, progress).generation_limits(
            as_count(max_batch, "max_batch"),
            as_count(step_tokens, "step_tokens"),
            as_count(cache_tokens, "cache_tokens"),
        )
        self._handle = _core.Generator(engine._handle, options)
        self._streams: weakref.WeakValueDictionary[int, TokenStream] = weakref.WeakValueDictionary()
        # A finaliser may run while its own thread holds the lock, so it only notes the dropped stream's number.
        self._dropped: collections.deque[int] = collections.deque()
        self._events: collections.deque[_core.TokenEvent] = collections.deque()
        # A thread holds the first while it waits for the second, so one that steps on and on cannot keep others out.
        self._turnstile = threading.Lock()
        self._lock = threading.Lock()

    def generate(
        self, prompts: Iterable[Iterable[int]], max_new_tokens: int, *, seed: int | None = None, **settings: Any
    ) -> list[list[int]]:
        """Each prompt's new tokens. The settings are those of `stream`, and prompt i has the seed `seed + i`."""
        streams: list[TokenStream] = []
        try:
            for index, prompt in enumerate(prompts):
                try:
                    own_seed = None if seed is None else as_integer(seed, "seed") + index
                    streams.append(self.stream(prompt, max_new_tokens, seed=own_seed, **settings))
                except InvalidError as error:
                    raise InvalidError(f"prompt {index}: {error}") from None
            return [list(stream) for stream in streams]
        finally:
            for stream in streams:
                stream.cancel()

    def stream(
        self,
        prompt: Iterable[int],
        max_new_tokens: int,
        *,
        temperature: float = 0,
        top_k: int = 0,
        top_p: float = 1,
        seed: int | None = None,
        stop_tokens: Sequence[int] = (),
        inputs: Mapping[str, Any] | None = None,
    ) -> TokenStream:
        """Starts a request. A stop token is its last. `inputs` are the model's others, such as an encoder's result."""
        count = as_count(max_new_tokens, "max_new_tokens")
        if count < 0:
            raise InvalidError(f"max_new_tokens must not be negative, but is {max_new_tokens}")
        seed = secrets.randbits(64) if seed is None else as_integer(seed, "seed") % 2**64
        request = _core.Request(as_tokens(prompt), max(count, 1)).stop_tokens(as_tokens(stop_tokens))
        request.sampling(
            as_number(temperature, "temperature"), as_count(top_k, "top_k"), as_number(top_p, "top_p"), seed
        )
        for name, array in (inputs or {}).items():
            request.input(name, to_tensor(array))
        with self._turn():
            stream = TokenStream(self, self._handle.submit(request))
            self._streams[stream._number] = stream
            weakref.finalize(stream, self._dropped.append, stream._number)
            if count == 0:
                self._end(stream, "length")
        return stream

    def describe(self) -> dict[str, Any]:
        """The device, whether the cache is paged, the vocabulary, the longest prompt, and the bytes for each token."""
        return dict(json.loads(self._handle.describe()))

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        with contextlib.ExitStack() as held:
            with self._turnstile:
                held.enter_context(self._lock)
            yield

    def _step_for(self, waiting: TokenStream) -> None:
        with self._turn():
            while self._dropped:
                self._handle.cancel(self._dropped.pop())
            self._deliver()
            # Another thread's step may have served it meanwhile.
            if waiting._is_starved():
                # No Python code runs between the step and the keeping of its events, so Ctrl-C cannot lose them.
                self._events.extend(itertools.chain.from_iterable(map(_core.Generator.step, [self._handle])))
                self._deliver()

    def _deliver(self) -> None:
        while self._events:
            event = self._events.popleft()
            if stream := self._streams.get(event.request):
                stream._take(event)

    def _end(self, stream: TokenStream, finish: str) -> None:
        self._deliver()
        self._handle.cancel(stream._number)
        stream.finish = stream.finish or finish

    def _cancel(self, stream: TokenStream) -> None:
        with self._turn():
            self._end(stream, "cancelled")
