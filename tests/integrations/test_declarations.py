"""The integrations' own declarations of their hosts' C interfaces, against the hosts' headers.

INGOT_ONNXRUNTIME_HEADERS is the folder of onnxruntime_c_api.h, of release 1.24.
INGOT_TRITON_HEADERS is the folder that holds triton/core/tritonbackend.h.
"""

import os
import re
import subprocess

import pytest

PRELUDE = """
#include <cxxabi.h>
#include <iostream>
template <typename T> std::string spelling() { return abi::__cxa_demangle(typeid(T).name(), 0, 0, 0); }
"""


def facts_in(header):
    """For each thing that the header declares: its name, and C++ that prints all that a caller relies on."""
    header = re.sub(r"//.*", "", header)
    for name, values in re.findall(r"enum (\w+)[^{]*\{(.*?)\}", header, re.S):
        yield f"enum {name}", f'spelling<{name}>() << " " << sizeof({name})'
        yield from ((value, f"int({value})") for value in re.findall(r"(\w+) =", values))
    for name, body in re.findall(r"struct (\w+) \{(.*?)\};", header, re.S):
        # The host reads all of what the provider fills in, but its own tables may be longer than what is declared.
        if not name.endswith("Api"):
            yield name, f"sizeof({name})"
        for declaration in body.split(";")[:-1]:
            member = (re.search(r"\(\*(\w+)\)", declaration) or re.search(r"(\w+)(\[\d+\])?$", declaration))[1]
            if not member.startswith("unused_"):
                yield f"{name}.{member}", f'offsetof({name}, {member}) << " " << spelling<decltype({name}::{member})>()'
    yield from ((name, f"spelling<decltype({name})>()") for name in re.findall(r"^\w.* (\w+)\((?!\*)", header, re.M))


def printed(facts, include, folder, tmp_path):
    lines = "".join(f'std::cout << "{name}: " << {code} << "\\n";\n' for name, code in facts)
    (tmp_path / "facts.cpp").write_text(f"#include <{include}>\n{PRELUDE} int main() {{ {lines} }}")
    subprocess.run(["c++", "-std=c++20", f"-I{folder}", "facts.cpp", "-o", "facts"], cwd=tmp_path, check=True)
    text = subprocess.check_output(tmp_path / "facts", text=True).replace(" noexcept", "")
    # A C enumeration's tag may differ from the name of its type.
    for name, tag in re.findall(r"^enum (\w+): (\w+)", text, re.M):
        text = re.sub(rf"\b{tag}\b", name, text)
    return text.splitlines()


@pytest.mark.parametrize(
    ("host", "real_header", "least"),
    [("onnxruntime", "onnxruntime_c_api.h", 150), ("triton", "triton/core/tritonbackend.h", 60)],
)
def test_every_declaration_is_the_hosts(root, tmp_path, host, real_header, least):
    variable = f"INGOT_{host.upper()}_HEADERS"
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    facts = list(facts_in((root / "integrations" / host / "interface.hpp").read_text()))
    assert len(facts) > least
    ours = printed(facts, "interface.hpp", root / "integrations" / host, tmp_path)
    assert ours == printed(facts, real_header, os.environ[variable], tmp_path)
