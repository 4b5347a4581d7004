"""`ingot doctor PROGRAM` on small Windows files that hold only their tables."""

import json
import os
import random
import struct
from pathlib import Path

NEW_ENTRY = "cudnnBatchNormalizationBackwardEx"
X64, X86 = 0x8664, 0x14C


def write_pe(path, imports=None, exports=(), delayed=None, machine=X64, managed=False):
    """An entry point is a name or an ordinal. All lies in one section, at address 0x1000 and offset 0x200."""
    section = bytearray()
    word, ordinal_flag = ("Q", 1 << 63) if machine == X64 else ("I", 1 << 31)

    def put(data):
        section.extend(data)
        return 0x1000 + len(section) - len(data)

    def words(kind, *values):
        return struct.pack(f"<{len(values)}{kind}", *values)

    def lookup(names):
        items = [ordinal_flag | name if isinstance(name, int) else put(f"\0\0{name}\0".encode()) for name in names]
        return put(words(word, *items, 0))

    directories = [0] * 16
    names = put(words("I", *(put(f"{name}\0".encode()) for name in exports)))
    addresses = put(words("I", *[0x1000] * len(exports)))
    directories[0] = put(words("I", 0, 0, 0, 0, 1, len(exports), len(exports), addresses, names, 0))
    entries = [words("I", lookup(names), 0, 0, put(f"{dll}\0".encode()), 0) for dll, names in (imports or {}).items()]
    directories[1] = put(b"".join(entries) + bytes(20))
    entries = [
        words("I", 1, put(f"{dll}\0".encode()), 0, 0, lookup(names), 0, 0, 0) for dll, names in (delayed or {}).items()
    ]
    directories[13] = put(b"".join(entries) + bytes(32))
    directories[14] = 0x1000 * managed

    optional = words("H", 0x20B).ljust(108, b"\0") if machine == X64 else words("H", 0x10B).ljust(92, b"\0")
    optional += words("I", 16, *(number for address in directories for number in (address, 0)))
    headers = b"MZ".ljust(60, b"\0") + words("I", 64) + b"PE\0\0" + struct.pack("<HH12xH2x", machine, 1, len(optional))
    headers += optional + struct.pack("<8x4I16x", len(section), 0x1000, len(section), 0x200)
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_bytes(headers.ljust(0x200, b"\0") + section)
    return Path(path).resolve()


def diagnose(ingot, *words, path=""):
    result = ingot.attempt("doctor", *words, "--json", env=os.environ | {"PATH": str(path)})
    diagnosis = json.loads(result.stdout)
    assert result.returncode == bool(diagnosis["problems"])
    return diagnosis


def test_names_the_dll_that_lacks_an_entry_point_and_the_copy_that_has_it(ingot):
    old = write_pe("host/CUDNN64_7.DLL", exports=["cudnnCreate"])
    new = write_pe("cuda/cudnn64_7.dll", exports=["cudnnCreate", NEW_ENTRY])
    system = {"KERNEL32.dll": ["Sleep"], "api-ms-win-crt-heap-l1-1-0.dll": ["malloc"]}
    plugin = write_pe("plugin/infer.dll", system | {"cudnn64_7.dll": ["cudnnCreate", NEW_ENTRY, 1]})
    assert diagnose(ingot, plugin, path=new.parent)["problems"] == []

    host = write_pe("host/app.exe", {"mscoree.dll": ["_CorExeMain"]}, machine=X86, managed=True)
    diagnosis = diagnose(ingot, plugin, "--host", host, path=new.parent)
    (problem,) = diagnosis["problems"]
    assert problem.startswith(f"infer.dll needs {NEW_ENTRY}, which {old} lacks. {new} has it")
    assert [symbol["library"] for symbol in diagnosis["missing_symbols"]] == [str(old)]
    assert "app.exe is a .NET assembly" in diagnosis["notes"][0]


def test_follows_dependencies_ordinals_and_delayed_imports(ingot):
    write_pe("a.dll", {"b.dll": [1, 2], "gone.dll": ["f"]}, exports=["f"], delayed={"later.dll": ["f"]})
    write_pe("b.dll", {"A.DLL": ["f"]}, exports=["g"])
    diagnosis = diagnose(ingot, write_pe("app.exe", {"a.dll": ["f"]}, delayed={"b.dll": ["h"]}))
    starts = ["app.exe needs h, which", "a.dll needs #2, which", "a.dll needs gone.dll, which was not found"]
    assert all(map(str.startswith, diagnosis["problems"], starts)) and len(diagnosis["problems"]) == 3
    assert diagnosis["notes"][0].startswith("a.dll needs later.dll once it calls it")


def test_a_dll_for_another_machine_is_passed_over_or_blamed(ingot):
    write_pe("app/a.dll", exports=["f"])
    program, suitable = (
        write_pe("app/app.exe", {"a.dll": ["f"]}, machine=X86),
        write_pe("x86/a.dll", exports=["f"], machine=X86),
    )
    assert "is for x64, but the process is 32-bit x86" in diagnose(ingot, program)["problems"][0]
    assert diagnose(ingot, program, path=suitable.parent)["problems"] == []
    assert "is for x64" in diagnose(ingot, "app/a.dll", "--host", program, path=suitable.parent)["problems"][0]


def test_two_versions_of_cublas(ingot):
    dlls = {write_pe(f"cublas64_{version}.dll").name: [] for version in (10, 11)}
    assert diagnose(ingot, write_pe("app.exe", dlls))["problems"][0].startswith("2 versions of cublas")


def test_a_damaged_file_gets_a_message(ingot):
    whole = write_pe("a.dll", {"kernel32.dll": ["Sleep", 3]}, exports=["f", "g"]).read_bytes()
    Path("a.dll").write_bytes(whole[:-1])
    assert "damaged or cut short" in ingot.error("doctor", "a.dll")
    assert "damaged or cut short" in diagnose(ingot, write_pe("app.exe", {"a.dll": ["f"]}))["problems"][0]
    draws = random.Random(0)
    for _ in range(40):
        Path("a.dll").write_bytes(bytes(255 if draws.random() < 0.02 else byte for byte in whole))
        assert ingot.attempt("doctor", "a.dll").returncode in (0, 1)
