"""Damaged caches, full disks and builds that are killed or run at once lose nothing."""

import resource
import signal
import subprocess
from pathlib import Path

import pytest


@pytest.fixture
def build(machine, ingot, digits):
    """The words of a build that is large enough to be tuned, and so uses both caches."""
    machine.driver()
    machine.nvrtc(11010)
    return [
        "build",
        digits,
        "-o",
        "model.engine",
        "--precision",
        "fp16",
        "--device",
        "cuda",
        "--shapes",
        "images:32x1x8x8",
    ]


@pytest.fixture
def engine(build, ingot):
    ingot(*build)
    return Path("model.engine").read_bytes()


@pytest.mark.parametrize("damage", [lambda _: b"", lambda old: old[:-1], lambda old: old[:-1] + b"\xaa"])
def test_a_damaged_cache_is_made_again(damage, build, engine, ingot):
    entries = {path: path.read_bytes() for path in Path("cache").rglob("*") if path.is_file()}
    assert {path.parent.name for path in entries} >= {"kernels", "tuning"}
    for path, contents in entries.items():
        path.write_bytes(damage(contents))
    ingot(*build)
    assert Path("model.engine").read_bytes() == engine
    assert {path: path.read_bytes() for path in entries} == entries


def test_a_cache_that_cannot_be_written_is_done_without(build, engine, ingot, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE_DIR", "/dev/null/cache")
    ingot(*build)
    assert Path("model.engine").read_bytes() == engine


@pytest.mark.parametrize("killed", [False, True])
def test_a_write_that_stops_half_way_leaves_the_old_engine(killed, build, engine, ingot):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if killed else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(engine) // 2,) * 2)

    before = set(Path().iterdir())
    result = ingot.attempt(*build, preexec_fn=limit_files)
    assert Path("model.engine").read_bytes() == engine
    assert result.returncode == (-signal.SIGXFSZ if killed else 1)
    if not killed:
        assert 'cannot write "model.engine": File too large' in result.stderr
        assert set(Path().iterdir()) == before


def test_a_full_disk_is_named(ingot, digits):
    assert "No space left" in ingot.error("build", digits, "-o", "/dev/full", "--device", "cpu")


def test_builds_at_once_share_a_cache_and_a_file(build, ingot):
    processes = [subprocess.Popen([ingot.program, *build]) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    together = Path("model.engine").read_bytes()
    ingot(*build)
    assert Path("model.engine").read_bytes() == together
