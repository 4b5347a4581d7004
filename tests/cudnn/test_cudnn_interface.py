"""Linking, descriptors, refusals and the log."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_double, c_int, c_size_t
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
OUR_HEADERS = HERE.parent.parent / "compat/cudnn/include"
TOOLKIT = Path("/usr/local/cuda")
CLIENT_OUTPUT = "cuDNN 9: 11.5 14.5 20.5 23.5; 2 algorithms, timed: 1; 4 lines\n"
BAD_PARAM, NOT_SUPPORTED = 2000, 3000

needs_toolkit = pytest.mark.skipif(
    not (TOOLKIT / "include/cudnn_graph.h").exists(), reason="cuDNN 9 is not installed in the CUDA toolkit"
)


def compile_client(program, headers, folder, library):
    flags = ["-std=c99", "-Wall", "-Werror", f"-I{headers}", f"-L{folder}", f"-l{library}"]
    subprocess.run(["cc", HERE / "client.c", *flags, "-o", program], check=True)
    return program


def run_on_host(program, folder, **variables):
    variables |= {"LD_LIBRARY_PATH": str(folder), "CUDA_VISIBLE_DEVICES": ""}
    return subprocess.run([program], env=os.environ | variables, capture_output=True, text=True, check=True)


@pytest.fixture(scope="module")
def client(library_path, tmp_path_factory):
    program = tmp_path_factory.mktemp("client") / "client"
    compile_client(program, OUR_HEADERS, library_path.parent, "ingot_cudnn")
    return lambda **variables: run_on_host(program, library_path.parent, **variables)


def test_a_c_program_links_and_runs_quietly(client):
    result = client()
    assert (result.stdout, result.stderr) == (CLIENT_OUTPUT, "")


@needs_toolkit
def test_a_program_linked_to_nvidias_library_runs_unchanged(library_path, tmp_path):
    program = compile_client(tmp_path / "client", TOOLKIT / "include", TOOLKIT / "lib64", "cudnn")
    result = run_on_host(program, library_path.parent / "ingot/cudnn")
    assert (result.stdout, result.stderr) == (CLIENT_OUTPUT, "")


@needs_toolkit
def test_the_header_declares_what_nvidias_does(tmp_path):
    header = (OUR_HEADERS / "cudnn.h").read_text()
    checks = [f'_Static_assert({name} == {value}, "");' for name, value in re.findall(r"(CUDNN_\w+) = (\d+)", header)]
    for members, name in re.findall(r"typedef struct \w+ (\{[^}]*\}) (\w+);", header):
        checks.append(f'struct our_{name} {members}; _Static_assert(sizeof({name}) == sizeof(struct our_{name}), "");')
        for member in re.findall(r"(\w+)(?:\[\d+\])?;", members):
            checks.append(f'_Static_assert(offsetof({name}, {member}) == offsetof(struct our_{name}, {member}), "");')
    checks += re.findall(r"^(?!typedef)\w[\w *]*\scudnn[A-Z]\w+\([^;]*;", header, re.M)
    (tmp_path / "check.c").write_text("\n".join(["#include <cudnn.h>", "#include <stddef.h>", *checks]))
    subprocess.run(["cc", "-fsyntax-only", f"-I{TOOLKIT}/include", tmp_path / "check.c"], check=True)


def test_exports_the_header_and_the_rest_refuses(cudnn, library_path):
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library_path], text=True)
    exported = set(re.findall(r" T (\w+)", listing))
    declared = set(re.findall(r"\b(cudnn[A-Z]\w+)\(", (OUR_HEADERS / "cudnn.h").read_text()))
    assert declared < exported
    for name in exported - declared:
        assert "Backward" in name
        assert getattr(cudnn.library, name)() == NOT_SUPPORTED


def answers_of(cudnn):
    """What a library says to descriptors, good and bad. None of it needs a GPU."""

    def attempt(name, *arguments, results=0):
        numbers = [c_int() for _ in range(results)]
        try:
            getattr(cudnn, name)(*arguments, *map(byref, numbers))
        except cudnn.Refusal as refusal:
            return refusal.status
        return [number.value for number in numbers]

    def set_and_get(kind, descriptor, settings, results):
        for setting in settings:
            refusal = attempt(f"Set{kind}Descriptor", descriptor, *setting)
            yield kind, setting, refusal or attempt(f"Get{kind}Descriptor", descriptor, results=results)

    kinds = "Tensor", "Tensor", "Filter", "Convolution", "Pooling"
    x, derived, w, conv, pool = (cudnn.make(f"Create{kind}Descriptor") for kind in kinds)
    sizes = [(0, 3, 4, 5), (2, -1, 4, 5), (65536, 32768, 1, 1), (2, 6, 9, 7)]
    formats = [(3, 0), (0, 99), (0, 9), (0, 1), (0, 0), (1, 2)]
    yield from set_and_get("Tensor4d", x, [(*format, *each) for format in formats[2:] for each in sizes], 9)
    yield from set_and_get("Tensor4d", x, [(*format, *sizes[-1]) for format in formats], 9)
    yield from set_and_get("Filter4d", w, [(*format[::-1], 4, 3, 3, 2) for format in formats], 6)
    convolutions = [(-1, 0, 1, 1, 1, 1, 1, 0), (0, 0, 0, 1, 1, 1, 1, 0), (0, 0, 1, 1, 0, 1, 1, 0)]
    convolutions += [(0, 0, 1, 1, 1, 1, 2, 0), (0, 0, 1, 1, 1, 1, 1, 9), (1, 0, 2, 1, 1, 3, 1, 0)]
    yield from set_and_get("Convolution2d", conv, convolutions, 8)
    for groups in (0, 1, 2):
        yield attempt("SetConvolutionGroupCount", conv, groups)
        yield attempt("GetConvolution2dForwardOutputDim", conv, x, w, results=4)
    pools = [(4, 0, 2, 2, 0, 0, 2, 2), (0, 2, 2, 2, 0, 0, 2, 2), (0, 0, 0, 2, 0, 0, 2, 2), (0, 0, 2, 2, 0, 0, 0, 2)]
    yield from set_and_get("Pooling2d", pool, pools, 8)
    for window in (2, 3, 11, 12):
        yield from set_and_get("Pooling2d", pool, [(2, 1, window, 2, 1, 0, 2, 3)], 8)
        yield attempt("GetPooling2dForwardOutputDim", pool, x, results=4)
    for mode in range(4):
        yield (
            attempt("DeriveBNTensorDescriptor", derived, x, mode),
            attempt("GetTensor4dDescriptor", derived, results=9),
        )
    for shape, strides in [([2], [1]), ([2, 3], [9, 2]), ([2, 3, 4], [12, 0, 1]), ([1] * 9, [1] * 9)]:
        size = c_size_t()
        refusal = attempt("SetTensorNdDescriptor", x, 2, len(shape), shape, strides)
        yield refusal or (attempt("GetTensorSizeInBytes", x, byref(size)), size.value)
    yield attempt("SetTensor4dDescriptor", None, 0, 0, 1, 1, 1, 1), attempt("DestroyTensorDescriptor", None)
    yield attempt("GetProperty", 0, results=1), attempt("GetProperty", 3, results=1)


def test_descriptors_answer_as_cudnns_do(cudnn, real_cudnn):
    assert list(answers_of(cudnn)) == list(answers_of(real_cudnn))


def test_descriptors_give_back_what_they_were_given(cudnn):
    answers = list(answers_of(cudnn))
    assert ("Tensor4d", (1, 2, 2, 6, 9, 7), [2, 2, 6, 9, 7, 378, 1, 42, 6]) in answers
    assert ("Tensor4d", (0, 0, 65536, 32768, 1, 1), NOT_SUPPORTED) in answers
    assert ("Filter4d", (2, 1, 4, 3, 3, 2), [2, 1, 4, 3, 3, 2]) in answers
    assert ("Convolution2d", (-1, 0, 1, 1, 1, 1, 1, 0), BAD_PARAM) in answers
    assert [2, 4, 5, 4] in answers


def test_a_refusal_says_why_and_writes_nothing(cudnn):
    x, y, other = (cudnn.tensor(np.ones(shape, np.float32)) for shape in [(2, 4, 5, 5), (2, 4, 5, 5), (2, 3, 5, 5)])
    doubles, unset = cudnn.describe("Tensor4d", 0, 1, 2, 4, 5, 5), cudnn.make("CreateTensorDescriptor")
    backward = cudnn.describe("TensorNd", 0, 4, x.shape, [100, 25, 5, -1])
    conv = cudnn.describe("Filter4d", 0, 0, 4, 4, 3, 3), x.data, cudnn.describe("Convolution2d", 0, 0, 1, 1, 1, 1, 1, 0)
    norm = 1.0, 0.0, *x, *y, cudnn.describe("Tensor4d", 0, 0, 1, 4, 1, 1), x.data, x.data
    for status, reason, name, *arguments in [
        (BAD_PARAM, "A is [2,3,5,5], which cannot be repeated", "AddTensor", 2.0, *other, 1.0, *y),
        (BAD_PARAM, "alpha is null", "AddTensor", None, *x, 1.0, *y),
        (BAD_PARAM, "A is null", "AddTensor", 2.0, x.descriptor, None, 1.0, *y),
        (BAD_PARAM, "the descriptor of A has not been set", "AddTensor", 2.0, unset, x.data, 1.0, *y),
        (NOT_SUPPORTED, "A is CUDNN_DATA_DOUBLE", "AddTensor", 2.0, doubles, x.data, 1.0, *y),
        (NOT_SUPPORTED, "negative stride", "AddTensor", 2.0, backward, x.data, 1.0, *y),
        (BAD_PARAM, "7 is no cudnnSoftmaxMode_t", "SoftmaxForward", 0, 7, 1.0, *x, 0.0, *y),
        (BAD_PARAM, "activationDesc is null", "ActivationForward", None, 1.0, *x, 0.0, *y),
        (BAD_PARAM, "result is [2,4,3,3]", "ConvolutionForward", 1.0, *x, *conv, 0, None, c_size_t(), 0.0, *y),
        (BAD_PARAM, "must be [1,4,5,5]", "BatchNormalizationForwardInference", 0, *norm, x.data, x.data, c_double(0)),
        (BAD_PARAM, "epsilon", "BatchNormalizationForwardInference", 1, *norm, x.data, x.data, c_double(-1)),
    ]:
        with pytest.raises(cudnn.Refusal, match=f"{status}: cudnn{name}: .*{re.escape(reason)}"):
            getattr(cudnn, name)(cudnn.handle, *arguments)
    assert (y.read() == 1).all()


def test_threads_with_a_handle_each_outrun_the_cache(cudnn, gpu):
    if gpu:
        pytest.skip("a GPU's cache holds too many engines to overflow quickly")

    def work(factor):
        handle = cudnn.make("Create")
        for size in [*range(1, 70), 1]:
            a, c = (cudnn.tensor(np.ones((1, size), np.float32)) for _ in range(2))
            cudnn.AddTensor(handle, factor, *a, 1.0, *c)
            assert (c.read() == factor + 1).all()
        cudnn.Destroy(handle)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [2.0, 3.0, 4.0]))


@pytest.mark.parametrize("switch", [{"CUDNN_LOGLEVEL_DBG": "3"}, {"CUDNN_LOGINFO_DBG": "1"}])
def test_the_log_shows_each_call_with_its_arguments(client, switch):
    log = client(CUDNN_LOGDEST_DBG="stderr", **switch).stderr
    entry = next(entry for entry in log.split("\n\n\n") if "function cudnnConvolutionForward() called:" in entry)
    assert entry.startswith("I! CuDNN (v9")
    assert "i!     alpha: type=CUDNN_DATA_FLOAT; val=1.000000;\ni!     xDesc: type=cudnnTensorDescriptor_t:\n" in entry
    assert "i!         dimA: type=int; val=[1,1,3,3];\ni!         strideA: type=int; val=[9,9,3,1];\n" in entry
    assert "mode: type=cudnnConvolutionMode_t; val=CUDNN_CROSS_CORRELATION (1);" in entry
    assert re.search(r"\ni! Time: .* since start\)\ni! Process=\d+; Thread=\d+; GPU=NULL; Handle=0x", entry)


def test_the_log_needs_a_level_and_a_destination(client, tmp_path):
    assert client(CUDNN_LOGLEVEL_DBG="3").stderr == ""
    assert client(CUDNN_LOGDEST_DBG="stdout").stdout == CLIENT_OUTPUT
    client(CUDNN_LOGLEVEL_DBG="2", CUDNN_LOGDEST_DBG=str(tmp_path / "log_%Y_%i.txt"))
    (log,) = tmp_path.iterdir()
    assert re.fullmatch(r"log_\d{4}_\d+\.txt", log.name)
    assert "w!     Warning: no GPU is usable" in log.read_text()
    assert "I! " not in log.read_text()
    assert "cannot write the log" in client(CUDNN_LOGLEVEL_DBG="3", CUDNN_LOGDEST_DBG=str(log / "log")).stderr
