"""Drivers and NVRTCs that are missing, old, broken or failing, played by stand-ins."""

import json
import os
import shutil

import pytest


@pytest.fixture
def run(ingot, digits, digit_samples):
    """Builds in FP16 and runs, and checks that nothing is leaked, whatever the result."""

    def run(*words, device="cuda", model=digits):
        result = ingot.attempt("run", model, "-i", digit_samples, "--precision", "fp16", "--device", device, *words)
        assert "leaked" not in result.stderr
        assert result.returncode in (0, 1), result.stderr
        assert result.stderr.count("error: ") >= result.returncode
        return result

    return run


def diagnose(ingot, *words):
    result = ingot.attempt("doctor", "--json", *words)
    diagnosis = json.loads(result.stdout)
    assert result.returncode == bool(diagnosis["problems"])
    return diagnosis


def holds(text, *parts):
    return all(str(part) in text for part in parts)


def test_no_driver(without_driver, run, ingot):
    assert "no NVIDIA driver" in run().stderr
    assert run(device="auto").returncode == 0
    diagnosis = diagnose(ingot)
    assert (diagnosis["driver"], diagnosis["verdict"]) == (None, "Ingot works on the CPU only.")
    assert "no NVIDIA driver" in diagnosis["problems"][0]


@pytest.mark.parametrize(
    ("driver", "message"),
    [
        ({"version": 10020}, "(for CUDA 10.2) is too old: install driver 450"),
        ({"init_status": 100}, "sees no GPU"),
        ({"gpus": 0}, "sees no GPU"),
        ({"init_status": 803}, "restart the machine"),
        ({"init_status": 8}, "cannot start the NVIDIA driver"),
    ],
)
def test_a_driver_that_cannot_serve(driver, message, machine, run, ingot):
    machine.driver(**driver)
    machine.nvrtc(11010)
    refused, fallback = run(), run(device="auto")
    assert (refused.returncode, fallback.returncode) == (1, 0)
    assert message in refused.stderr
    assert holds(fallback.stderr, "no GPU is usable", message)
    assert message in diagnose(ingot)["problems"][0]


def test_a_bad_device_index(machine, run):
    machine.driver(gpus=2)
    assert "there is no GPU 2: the driver sees 2" in run(device="cuda:2").stderr


def test_a_missing_entry_point_is_named(without_driver, machine, run):
    driver = machine.driver(lacks="cuGraphLaunch")
    assert holds(run().stderr, driver, "CUDA 11.2", "lacks cuGraphLaunch")


@pytest.mark.parametrize("flaw", [{"lacks": "cuGraphLaunch"}, {"init_status": 34}])
def test_a_driver_that_is_not_whole_is_passed_over(flaw, machine, run, ingot):
    broken, whole = machine.driver(**flaw), machine.driver()
    machine.nvrtc(11010)
    assert run().returncode == 0
    diagnosis = diagnose(ingot)
    assert diagnosis["driver"]["path"] == str(whole)
    assert str(broken) in diagnosis["notes"][0]


def test_an_nvrtc_that_lacks_an_entry_point_is_named_or_passed_over(machine, run, monkeypatch):
    machine.driver()
    broken, whole = machine.nvrtc(11010, lacks="nvrtcGetPTX"), machine.nvrtc(11020, only=False)
    assert holds(run().stderr, broken, "11.1", "lacks nvrtcGetPTX", "unset INGOT_NVRTC")
    monkeypatch.delenv("INGOT_NVRTC")
    result = run("--verbose")
    assert result.returncode == 0
    assert f"NVRTC 11.2 from {whole}" in result.stderr


def test_an_nvrtc_older_than_the_gpu_makes_ptx_after_one_warning(machine, run):
    machine.driver()
    machine.nvrtc(11000)
    result = run()
    assert result.returncode == 0
    (warning,) = [line for line in result.stderr.splitlines() if line.startswith("warning")]
    assert holds(warning, "NVRTC 11.0", "sm_86", "PTX for sm_80", "NVRTC 11.1 or later", "nvidia-cuda-nvrtc-cu11")


def test_the_nvrtc_that_fits_wins_over_those_before_it(machine, run):
    machine.driver()
    *_, fitting = [machine.nvrtc(version, only=False) for version in (11000, 12040, 11080)]
    result = run("--verbose")
    assert holds(result.stderr, "too new for the driver", f"NVRTC 11.8 from {fitting}")
    assert "warning" not in result.stderr


@pytest.mark.parametrize(
    ("driver", "nvrtc", "message"),
    [
        ({}, 12040, "too new for the driver, which takes CUDA 11.2"),
        ({"version": 13000, "architecture": 70}, 13000, "no longer compiles for sm_70"),
        ({}, 10020, "11.0 is the oldest"),
    ],
)
def test_an_nvrtc_that_cannot_serve(driver, nvrtc, message, machine, run, ingot):
    machine.driver(**driver)
    machine.nvrtc(nvrtc)
    assert holds(run().stderr, message, "pip install -U nvidia-cuda-nvrtc-cu1")
    assert run(device="auto").returncode == 0
    diagnosis = diagnose(ingot)
    assert message in diagnosis["nvrtc"][0]["problem"]
    assert "only run engines that were built elsewhere" in diagnosis["verdict"]


def test_an_nvrtc_with_the_wrong_builtins_is_refused(machine, run, monkeypatch):
    machine.driver()
    machine.nvrtc(11000)
    monkeypatch.setenv("STAND_IN_REJECT", "expf")
    assert holds(run().stderr, "libnvrtc-builtins", "LD_LIBRARY_PATH")


@pytest.mark.parametrize("where", [("--device", "cuda"), ("--target", "sm_86")])
def test_tactics_that_do_not_compile_are_skipped_with_one_line(where, machine, ingot, save_model, monkeypatch):
    machine.driver()
    machine.nvrtc(11010)
    model = save_model("g (float16[64,64] x, float16[64,64] w) => (float16[64,64] y) { y = MatMul(x, w) }")
    words = ("build", model, "-o", "model.engine", *where)
    monkeypatch.setenv("STAND_IN_REJECT", "#include")
    assert "the stand-in rejects this kernel" in ingot.attempt(*words).stderr
    monkeypatch.setenv("STAND_IN_REJECT", "/* stages */ 4")
    assert ingot(*words).stderr.count("did not compile") == 1
    assert "4 stages" not in ingot("inspect", "model.engine", "--verbose").stdout


@pytest.mark.parametrize("target", ["sm_75", "sm_86", "sm_90"])
def test_only_a_layer_whose_kernels_do_not_compile_loses_tensor_cores(target, machine, ingot, save_model, monkeypatch):
    machine.nvrtc(12040)
    monkeypatch.setenv("STAND_IN_REJECT", '#include "attention')
    graph = """g (float16[1,2,64,64] x, float16[64,64] w) => (float16[1,2,64,64] y) {
        q = MatMul(x, w)  attended = Attention(q, x, x)  y = MatMul(attended, w) }"""
    result = ingot("build", save_model(graph, opsets='"" : 23'), "-o", "model.engine", "--target", target)
    assert result.stderr.count('no kernel compiled for node "attended", so it does without tensor cores') == 1
    kernels = ingot("inspect", "model.engine", "--verbose").stdout.splitlines()
    assert [sum(family in line for line in kernels) for family in ("mma", "simt")] == [2, 2]


def test_an_architecture_that_was_never_made_is_not_blamed_on_nvrtc(machine, ingot, digits):
    machine.nvrtc(12040)
    log = ingot("build", digits, "-o", "model.engine", "--target", "sm_99").stderr
    assert holds(log, "no GPU that is sm_99", "PTX for sm_90")
    assert "install" not in log


def test_an_engine_built_elsewhere_needs_no_nvrtc(machine, run, ingot, digits, monkeypatch):
    machine.nvrtc(11010)
    ingot("build", digits, "-o", "model.engine", "--precision", "fp16", "--target", "sm_75", "sm_86")
    monkeypatch.setenv("INGOT_NVRTC", "/absent/libnvrtc.so")
    machine.driver()
    assert run("--no-replan", model="model.engine").returncode == 0


@pytest.mark.parametrize(("target", "nvrtc"), [("cpu", 11010), ("sm_90", 12040), ("sm_86", 12040)])
def test_an_engine_for_another_machine_is_planned_again_once(target, nvrtc, machine, run, ingot, digits):
    machine.nvrtc(nvrtc)
    ingot("build", digits, "-o", "model.engine", "--precision", "fp16", "--target", target)
    machine.driver()
    machine.nvrtc(11020)
    assert "planning again is forbidden" in run("--no-replan", model="model.engine").stderr
    assert "planning again" in run(model="model.engine").stderr
    assert "cached" in run(model="model.engine").stderr


@pytest.mark.parametrize(
    "function",
    [
        "cuDevicePrimaryCtxRetain",
        "cuMemAlloc_v2",
        "cuModuleLoadData",
        "cuStreamCreate",
        "cuGraphInstantiate_v2",
        "cuLaunchKernel",
    ],
)
def test_each_call_in_turn_fails_clearly_and_leaks_nothing(function, machine, run, monkeypatch):
    machine.driver()
    machine.nvrtc(11010)
    for call in range(1, 200):
        shutil.rmtree(os.environ["INGOT_CACHE_DIR"], ignore_errors=True)
        monkeypatch.setenv("STAND_IN_FAILURE", f"{function} {call}")
        result = run("--shapes", "images:32x1x8x8")  # Large enough to be tuned.
        # Tuning that is refused memory only warns.
        if ("launch failure" if "Launch" in function else "out of memory") not in result.stderr:
            break
    assert call > 1
    assert result.returncode == 0


@pytest.mark.parametrize(("at_load", "fate"), [("raise(SIGSEGV)", "crashed (Segmentation fault)"), ("pause()", "hung")])
def test_doctor_survives_a_library_that_does_not_load(at_load, fate, machine, ingot):
    machine.driver(at_load=at_load)
    nvrtc = machine.nvrtc(11010, at_load=at_load)
    problems = diagnose(ingot, "--timeout", 2)["problems"]
    assert holds(problems[0], "libcuda.so.1", fate)
    assert holds(problems[1], nvrtc, fate)


def test_doctor_lists_the_stack_and_checks_results(machine, ingot):
    driver, nvrtc = machine.driver(), machine.nvrtc(11000)
    text = ingot.attempt("doctor").stdout
    assert holds(text, driver, "CUDA 11.2", "Stand-in GPU, sm_86", nvrtc, "compiles for sm_80", "11.1 or later")
    assert "failed on cuda:0: it ran, but its results are wrong" in text
    assert text.splitlines()[-1] == "Verdict: Ingot works on the CPU only."


def test_doctor_is_content_with_a_real_gpu(has_driver, ingot):
    if not has_driver:
        pytest.skip("this machine has no GPU")
    assert "Verdict: Ingot builds and runs engines on" in ingot("doctor").stdout
