"""`ingot doctor PROGRAM` and `--load`, on small libraries that stand in for cuDNN and cuBLAS."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

NEW_ENTRY = "cudnnBatchNormalizationBackwardEx"
PLUGIN = f"void {NEW_ENTRY}(void); void infer(void) {{ {NEW_ENTRY}(); }}"
MAIN = "int main(void) { return 0; }"


def make(path, source, *flags):
    path = Path(path).resolve()
    path.parent.mkdir(exist_ok=True)
    kind = ["-shared", "-fPIC", f"-Wl,-soname,{path.name}"] if ".so" in path.name else []
    command = ["cc", *kind, "-xc", "-", "-xnone", "-Wl,--no-as-needed,--allow-shlib-undefined", *flags, "-o", path]
    subprocess.run(command, input=source, text=True, check=True)
    return path


def diagnose(ingot, *words, search_path=""):
    result = ingot.attempt("doctor", *words, "--json", env=os.environ | {"LD_LIBRARY_PATH": str(search_path)})
    diagnosis = json.loads(result.stdout)
    assert result.returncode == bool(diagnosis["problems"])
    return diagnosis


def paths_of(diagnosis):
    return {library["name"]: os.path.realpath(library["path"]) for library in diagnosis["libraries"]}


@pytest.fixture
def cudnn(ingot):
    """An old and a new one, under one name."""
    return make("old/libcudnn.so.7", "int cudnnCreate;"), make("new/libcudnn.so.7", f"void {NEW_ENTRY}(void) {{}}")


def test_agrees_with_the_real_loader(ingot):
    listed = re.findall(r"(\S+) => (\S+)", subprocess.check_output(["ldd", ingot.program], text=True))
    diagnosis = diagnose(ingot, ingot.program, search_path=os.environ.get("LD_LIBRARY_PATH", ""))
    assert diagnosis["problems"] == []
    assert {name: os.path.realpath(path) for name, path in listed}.items() <= paths_of(diagnosis).items()


@pytest.mark.parametrize(("tags", "winner"), [("--disable-new-dtags", 1), ("--enable-new-dtags", 0)])
def test_an_rpath_comes_before_the_environment_and_a_runpath_after(tags, winner, ingot, cudnn):
    program = make("program", PLUGIN + MAIN, cudnn[1], f"-Wl,{tags},-rpath,$ORIGIN/new")
    diagnosis = diagnose(ingot, program, search_path=cudnn[0].parent)
    assert paths_of(diagnosis)["libcudnn.so.7"] == str(cudnn[winner])
    assert diagnosis["notes"] == [f"{cudnn[winner]} shadows another copy, {cudnn[1 - winner]}"]
    really = subprocess.run(program, env={"LD_LIBRARY_PATH": cudnn[0].parent, "LD_BIND_NOW": "1"}, capture_output=True)
    assert bool(diagnosis["problems"]) == (really.returncode != 0) == (winner == 0)


def test_a_plugin_that_fails_only_in_its_host(ingot, cudnn):
    old, new = cudnn
    plugin = make("libplugin.so", PLUGIN, new, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/new")
    host = make("host", MAIN, old, "-Wl,-rpath,$ORIGIN/old")
    assert diagnose(ingot, plugin)["problems"] == []
    (problem,) = diagnose(ingot, plugin, "--host", host)["problems"]
    assert f"needs {NEW_ENTRY}" in problem
    assert f"{new} has it, but is shadowed by {old}" in problem


def test_a_missing_library_is_one_problem(ingot, cudnn):
    (problem,) = diagnose(ingot, make("libplugin.so", PLUGIN, cudnn[1]))["problems"]
    assert "libplugin.so needs libcudnn.so.7, which was not found" in problem


def test_a_missing_symbol_version(ingot):
    def library(folder, version):
        Path("versions").write_text(f"{version} {{ global: *; }};")
        return make(f"{folder}/libruntime.so", "void start(void) {}", "-Wl,--version-script,versions")

    old, new = library("old", "RUNTIME_1"), library("new", "RUNTIME_2")
    program = make("program", "void start(void); int main(void) { start(); }", new)
    assert diagnose(ingot, program, search_path=new.parent)["problems"] == []
    assert "start@RUNTIME_2" in diagnose(ingot, program, search_path=old.parent)["problems"][0]


def test_two_versions_of_cublas(ingot):
    first, second = make("lib/libcublas.so.10", "int a;"), make("lib/libcublas.so.11", "int a;")
    program = make("program", MAIN, first, make("lib/libnvinfer.so.7", "int b;", second))
    (problem,) = diagnose(ingot, program, search_path=first.parent)["problems"]
    assert all(str(part) in problem for part in ("2 versions of cuBLAS", first, f"{second} for libnvinfer.so.7"))


def test_the_program_is_not_run(ingot):
    diagnose(
        ingot, make("libloud.so", '#include <stdio.h>\n__attribute__((constructor)) void f() { fopen("ran", "w"); }')
    )
    assert not Path("ran").exists()


def test_files_that_are_not_whole_programs(ingot, cudnn, digits):
    assert "No such file" in ingot.error("doctor", "absent")
    assert "not an ELF" in ingot.error("doctor", digits)
    assert "not an ELF" in ingot.error("doctor", ".")
    plugin = make("libplugin.so", PLUGIN, cudnn[1])
    os.truncate(cudnn[1], 1000)
    assert "cut short" in ingot.error("doctor", cudnn[1])
    (problem,) = diagnose(ingot, plugin, search_path=cudnn[1].parent)["problems"]
    assert f'"{cudnn[1]}": it is damaged or cut short' in problem


@pytest.mark.parametrize(
    ("at_load", "fate"),
    [("raise(SIGSEGV)", "crashed (Segmentation fault)"), ("pause()", "hung for 2 s"), ("_exit(3)", "exit status 3")],
)
def test_load_names_the_library_that_stops_the_process(at_load, fate, ingot, cudnn):
    source = f"#include <signal.h>\n#include <unistd.h>\n__attribute__((constructor)) void f() {{ {at_load}; }}"
    make("libcudnn_cnn_infer.so.8", source)
    diagnosis = diagnose(ingot, "--timeout", 2, "--load", cudnn[0], "libcudnn_cnn_infer.so.8", "libm.so.6")
    assert [library["path"] for library in diagnosis["libraries"]] == [str(cudnn[0])]
    assert diagnosis["problems"][0].startswith("libcudnn_cnn_infer.so.8 ")
    assert fate in diagnosis["problems"][0]


def test_load_shows_that_order_matters(ingot, cudnn):
    plugin = make("libplugin.so", PLUGIN, cudnn[1], "-Wl,-rpath,$ORIGIN/new")
    assert diagnose(ingot, "--load", plugin, cudnn[0])["problems"] == []
    assert f"undefined symbol: {NEW_ENTRY}" in diagnose(ingot, "--load", cudnn[0], plugin)["problems"][0]
