import datetime
import json
import pathlib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from . import _core
from ._engine import build, load
from ._errors import FileError, InvalidError, UnsupportedError
from ._generator import Generator, as_tokens
from ._network import Path
from ._text_stream import TextStream

Messages = Iterable[Mapping[str, Any]]

#: Where exporters put a decoder.
MODEL_FILES = ("model.onnx", "decoder_model_merged.onnx", "onnx/model.onnx", "onnx/decoder_model_merged.onnx")
TEMPLATE_FILES = {"default": "chat_template.jinja", "tool_use": "additional_chat_templates/tool_use.jinja"}
MISSING_PACKAGES = "text needs two more packages: pip install jinja2 'tokenizers<1'"


def read_text(file: pathlib.Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise InvalidError(f"{file} is not in UTF-8: {error}") from None


def read_json(file: pathlib.Path) -> dict[str, Any]:
    text = read_text(file) if file.exists() else "{}"
    try:
        return dict(json.loads(text))
    except (TypeError, ValueError) as error:
        raise InvalidError(f"{file} does not hold a JSON object: {error}") from None


def read_tokenizer(file: pathlib.Path) -> Any:
    try:
        import tokenizers
    except ImportError:
        raise UnsupportedError(MISSING_PACKAGES) from None
    if not tokenizers.__version__.startswith("0."):
        raise UnsupportedError(f"tokenizers {tokenizers.__version__} has another API: pip install 'tokenizers<1'")
    text = read_text(file)
    try:
        tokenizer = tokenizers.Tokenizer.from_str(text)
    except Exception as error:  # The package has no narrower type.
        raise InvalidError(f"{file} does not hold a tokenizer: {error}") from None
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def first_file(folder: pathlib.Path, names: Sequence[Path]) -> pathlib.Path:
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise FileError(f"{folder} has no {' or '.join(map(str, names))}")


class ChatTemplate:
    """A model's Jinja template, with what `transformers` lets it use. It comes with the model, so it is sandboxed."""

    def __init__(self, source: str, special_tokens: Mapping[str, str]) -> None:
        try:
            import jinja2.sandbox
        except ImportError:
            raise UnsupportedError(MISSING_PACKAGES) from None

        def refuse(message: str) -> NoReturn:
            raise jinja2.TemplateError(message)

        self._environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        self._environment.filters["tojson"] = lambda value, **how: json.dumps(value, **{"ensure_ascii": False, **how})
        self._environment.globals.update(
            special_tokens, raise_exception=refuse, strftime_now=lambda form: datetime.datetime.now().strftime(form)
        )
        # These tags only mark the assistant's words for training.
        source = re.sub(r"({%-?\s*)generation(\s*-?%})", r"\1if true\2", source)
        self._source = re.sub(r"({%-?\s*)endgeneration(\s*-?%})", r"\1endif\2", source)
        self._error_type = jinja2.TemplateError

    def render(self, messages: Messages, variables: Mapping[str, Any]) -> str:
        given = {"tools": None, "documents": None, "add_generation_prompt": True, **variables, "messages": messages}
        try:
            return self._environment.from_string(self._source).render(given)
        except (self._error_type, TypeError) as error:
            raise InvalidError(f"the chat template fails: {error}") from None


class LanguageModel:
    """Works on text, with a folder that has an exported decoder and its `tokenizer.json`.

    `file` names an ONNX model or an engine file, if it is not where exporters put it. `weights` and `precision` are
    as for `build`, and the other options as for `Generator`.
    """

    def __init__(
        self,
        folder: Path,
        *,
        file: Path | None = None,
        weights: str = "model",
        precision: str = "model",
        **options: Any,
    ) -> None:
        folder = pathlib.Path(folder)
        if not folder.is_dir():
            raise FileError(f"{folder} is not a folder: give the one that a model was exported to")
        self.tokenizer = read_tokenizer(first_file(folder, ["tokenizer.json"]))
        config = read_json(folder / "special_tokens_map.json") | read_json(folder / "tokenizer_config.json")
        special = {name: value.get("content") if isinstance(value, dict) else value for name, value in config.items()}
        self._special_tokens = {
            name: text for name, text in special.items() if name.endswith("_token") and isinstance(text, str)
        }
        self._templates = self._read_templates(folder, config)
        self.stop_tokens = self._read_stop_tokens(folder)

        model = first_file(folder, MODEL_FILES if file is None else [file])
        if _core.is_engine_file(str(model)):
            engine = load(model, device="none")
        else:
            engine = build(model, device="none", weights=weights, precision=precision)
        self.generator = Generator(engine, **options)

    def chat(self, messages: str | Messages, max_new_tokens: int = 256, **settings: Any) -> str:
        """Answers a question, or messages with a "role" and a "content". The settings are `Generator.stream`'s, and
        `variables`, which are for the template: its `tools`, say.
        """
        return "".join(self.stream_chat(messages, max_new_tokens, **settings))

    def complete(self, text: str, max_new_tokens: int = 256, **settings: Any) -> str:
        """What follows a text, with no template."""
        return "".join(self.stream_completion(text, max_new_tokens, **settings))

    def stream_chat(
        self,
        messages: str | Messages,
        max_new_tokens: int = 256,
        *,
        variables: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> TextStream:
        """As `chat`, a piece at a time."""
        variables = variables or {}
        name = "tool_use" if variables.get("tools") is not None and "tool_use" in self._templates else "default"
        if name not in self._templates:
            raise InvalidError("this model has no chat template: use `complete`")
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else list(messages)
        if not messages or not all(isinstance(message, Mapping) and "role" in message for message in messages):
            raise InvalidError('expected a text, or a list of messages that each have a "role"')
        text = self._templates[name].render(messages, variables)
        return self._stream(self._encode(text, add_special_tokens=False), max_new_tokens, settings)

    def stream_completion(self, text: str, max_new_tokens: int = 256, **settings: Any) -> TextStream:
        """As `complete`, a piece at a time."""
        return self._stream(self._encode(text, add_special_tokens=True), max_new_tokens, settings)

    def _encode(self, text: str, add_special_tokens: bool) -> list[int]:
        try:
            return list(self.tokenizer.encode(text, add_special_tokens=add_special_tokens).ids)
        except TypeError:
            raise InvalidError(f"expected one text, in valid Unicode, but found {text!r:.60}") from None

    def _stream(self, prompt: list[int], max_new_tokens: int, settings: dict[str, Any]) -> TextStream:
        stops = settings["stop_tokens"] = as_tokens(settings.get("stop_tokens", self.stop_tokens))
        return TextStream(self.tokenizer, prompt, self.generator.stream(prompt, max_new_tokens, **settings), stops)

    def _read_templates(self, folder: pathlib.Path, config: dict[str, Any]) -> dict[str, ChatTemplate]:
        """By name. Some models have a second one for conversations with tools."""
        given = (config | read_json(folder / "chat_template.json")).get("chat_template")
        sources = {each["name"]: each["template"] for each in given} if isinstance(given, list) else {"default": given}
        sources |= {name: read_text(folder / file) for name, file in TEMPLATE_FILES.items() if (folder / file).exists()}
        return {name: ChatTemplate(source, self._special_tokens) for name, source in sources.items() if source}

    def _read_stop_tokens(self, folder: pathlib.Path) -> list[int]:
        configs = [read_json(folder / name) for name in ("generation_config.json", "config.json")]
        configs.append(read_json(folder / "genai_config.json").get("model", {}))
        stops = [self.tokenizer.token_to_id(self._special_tokens.get("eos_token", ""))]
        for given in (config.get("eos_token_id") for config in configs):
            stops += given if isinstance(given, list) else [given]
        return sorted({token for token in stops if token is not None})
