"""Tensors of strings, beyond ONNX's own node tests."""

import itertools
import re
import time
import unicodedata

import numpy as np
import pytest
from onnx import helper
from oracle import compare, parse
from runtime import IngotError, Model

WORDS = ["pear", "", "fig", "pêche", "fig", "a long name"]


def strings(words):
    return np.array(words, object)


@pytest.mark.parametrize(
    ("outputs", "nodes"),
    [
        ("string[] y", "y = Gather(x, picks)"),
        ("string[] y", "s = Reshape(x, picks)  y = Transpose(s)"),
        (
            "string[] y",
            'more = Constant <value_strings = ["no", "much longer than any"]> () y = Concat <axis = 0> (x, more)',
        ),
        ("string[] a, string[] b", "a, b = Split <num_outputs = 2> (x)"),
        ("string[] y, int64[] first, int64[] group, int64[] count", "y, first, group, count = Unique(x)"),
        ("string[] y", 'fig = Constant <value_string = "fig"> ()  same = Equal(x, fig)  y = Compress(x, same)'),
        ("int64[] y", "y = Shape(x)"),
        ("string[] y", 'y = StringNormalizer <stopwords = ["pear"], is_case_sensitive = 1, locale = "C.UTF-8"> (x)'),
        ("string[] y, int64[] count", 'y, count = StringSplit <delimiter = "e", maxsplit = 1> (x)'),
        (
            "float[] y",
            """y = TfIdfVectorizer <mode = "TF", min_gram_length = 1, max_gram_length = 2, max_skip_count = 1,
            ngram_counts = [0, 2], ngram_indexes = [0, 1, 2], pool_strings = ["fig", "plum", "fig", "fig"]> (x)""",
        ),
        (
            "string[] y",
            """twice = Constant <value_int = 2> ()  y = Loop(twice, "", x) <body = g (int64 i, bool go, string[n] s)
            => (bool on, string[n] longer) { on = Identity(go)  longer = StringConcat(s, s) }>""",
        ),
    ],
)
def test_strings_are_moved_compared_and_counted(device, outputs, nodes):
    graph = f"(string[n] x) => ({outputs}) <int64[2] picks = {{2, -1}}> {{ {nodes} }}"
    compare(device, graph, [{"x": WORDS}, {"x": WORDS[:4]}], opset=20)


def test_numbers_are_printed_and_parsed(device):
    graph = """(float[n] x, int64[m] i, string[k] s) => (string[] a, string[] b, float[] c, int64[] d) {
        a = Cast <to = 8> (x)  b = Cast <to = 8> (i)  c = Cast <to = 1> (s)  d = Cast <to = 7> (b) }"""
    run = {"x": [0.1, -3, 1e30, np.nan, -np.inf], "i": [-(1 << 63), (1 << 60) + 1], "s": ["1e-5", "+INF", "NaN", "-2"]}
    compare(device, graph, [run], tolerance=0)


def test_a_string_that_is_no_number_is_named(device):
    model = parse("(string[1] s) => (float[] y) { y = Cast <to = 1> (s) }")
    with Model(model, device) as ingot, pytest.raises(IngotError, match=r'"y".*expected a number, but found "ten"'):
        ingot(strings(["ten"]))


def test_case_is_changed_and_ignored_beyond_ascii(device):
    graph = (
        '(string[n] x) => (string[] y) { y = StringNormalizer <stopwords = ["ÉTÉ"], case_change_action = "UPPER"> (x) }'
    )
    with Model(parse(graph), device) as ingot:
        assert ingot(strings(["été", "ɐß", "дом"]))[0].tolist() == ["Ɐß", "ДОМ"]


@pytest.mark.parametrize("action", ["LOWER", "UPPER"])
def test_case_follows_unicode_for_every_letter(action):
    """Python's mappings are the full ones, which are the simple ones wherever they give one letter."""
    change = getattr(str, action.lower())
    # Python's Unicode may be later than Ingot's, so only the letters of an old one are compared.
    old = {chr(point) for point in range(1, 0x20000) if unicodedata.ucd_3_2_0.category(chr(point)) not in ("Cn", "Cs")}
    letters = sorted(letter for letter in old if change(letter) in old)
    given, expected = "".join(letters), "".join(map(change, letters))
    graph = f'(string[1] x) => (string[] y) {{ y = StringNormalizer <case_change_action = "{action}"> (x) }}'
    with Model(parse(graph), "cpu") as ingot:
        (found,) = ingot(strings([given]))[0]
    assert found == expected


def test_arithmetic_refuses_strings():
    with pytest.raises(IngotError, match="cannot be strings"):
        Model(parse("(string[1] s) => (string[] y) { y = Add(s, s) }"), "cpu")


def matcher(pattern):
    model = parse("(string[n] x) => (bool[] y) { y = RegexFullMatch(x) }", 20)
    model.graph.node[0].attribute.append(helper.make_attribute("pattern", pattern))
    return Model(model, "cpu")


@pytest.mark.parametrize(
    "pattern",
    [
        *["", "a|b1|", "(a|b)*1?", "(?:a*)*b", "(a?)+", "a{2}", "(a|1){1,3}?b", "a{2,}", "a{0}b", "a{", r"a\{?", ".+"],
        *["(?s).+", "(?i)A+é", "(?i:B)a", "[^a-b]+", "[]a]+", "[a-]+", r"[\d\s]*", r"[^\W1]+", r"\D\S?", r"\x61\n?"],
        *[r"^a*$", r"(?m)a$\n^b", r".\b.", r".\B.", r"\Aa|b", "(?P<name>é)."],
    ],
)
def test_patterns_match_as_pythons_do(pattern):
    texts = ["".join(letters) for length in range(5) for letters in itertools.product("ab1é\n-{", repeat=length)]
    with matcher(pattern) as ingot:
        assert ingot(strings(texts))[0].tolist() == [bool(re.fullmatch(pattern, text, re.ASCII)) for text in texts]


def test_patterns_that_only_re2_has():
    with matcher(r"[[:alpha:]][[:^digit:]]\Q.*\E\x{e9}\z") as ingot:
        assert ingot(strings(["a-.*é", "a1.*é", "a-xé"]))[0].tolist() == [True, False, False]


@pytest.mark.parametrize(
    "pattern", ["(a", "a)", "[a", "*a", "a**", "a{3,2}", r"(a)\1", "(?=a)", r"\pL", "(" * 100, "(a{1000}){1000}"]
)
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(IngotError, match="the pattern"):
        matcher(pattern)


def test_a_pattern_that_would_backtrack_for_ever_takes_no_time():
    with matcher("(a|aa|a*)*b") as ingot:
        start = time.process_time()
        assert not ingot(strings(["a" * 200_000]))[0][0]
        assert time.process_time() - start < 5
