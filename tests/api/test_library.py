"""What the shared library offers to, and asks of, the program that loads it."""

import re
import shutil
import subprocess

import pytest


@pytest.fixture
def library(build_folder):
    return build_folder / "lib/libingot.so"


def output_of(*command):
    return subprocess.check_output(command, text=True)


def test_exports_exactly_the_listed_symbols(library, root):
    listed = (root / "tests/api/exported_symbols.txt").read_text().split()
    exported = [line.split()[-1] for line in output_of("nm", "-D", "--defined-only", library).splitlines()]
    headers = "".join(header.read_text() for header in root.glob("include/ingot/*.h"))
    declared = re.findall(r"^INGOT_API [^(]*\b(ingot_\w+)\(", headers, re.M)
    assert sorted(exported) == sorted(listed) == sorted(declared)


def test_has_a_soname_and_needs_only_the_runtimes(library):
    section = output_of("readelf", "--dynamic", library)
    assert re.findall(r"\(SONAME\).*\[(.*)\]", section) == ["libingot.so.1"]
    needed = re.findall(r"\(NEEDED\).*\[(.*)\]", section)
    runtimes = re.compile(r"(lib(c|m|dl|pthread|stdc\+\+|gcc_s|asan|ubsan)\.so|ld-linux).*")
    assert needed
    assert [name for name in needed if not runtimes.fullmatch(name)] == []


def test_bin_and_lib_can_be_moved_together(build_folder, tmp_path):
    for name in ("bin/ingot", "lib/libingot.so.1"):
        (tmp_path / name).parent.mkdir()
        shutil.copy(build_folder / name, tmp_path / name)
    assert str(tmp_path) in output_of("ldd", tmp_path / "bin/ingot")
    assert output_of(tmp_path / "bin/ingot", "--version").startswith("ingot ")
