import ctypes
import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
CUDA = HERE.parent.parent / "src/cuda"
TRTEXEC_NEEDS = ["cuCtxSetCurrent", "cuMemAllocHost_v2"]


def entry_points(header, need):
    return re.findall(rf"X\((?:{need}), (\w+),", (CUDA / header).read_text())


class Machine:
    """Stand-ins for NVIDIA's libraries. Each has a folder of its own, at the end of LD_LIBRARY_PATH."""

    def __init__(self, folder, monkeypatch):
        self.folder = folder
        self.monkeypatch = monkeypatch
        self.search_path = []
        monkeypatch.setenv("INGOT_CACHE_DIR", str(folder / "cache"))
        monkeypatch.delenv("INGOT_NVRTC", raising=False)

    def driver(self, lacks=None, **macros):
        """By default of CUDA 11.2's age, with one sm_86 GPU and none of the optional entry points."""
        source = HERE / "stand_in_driver.c"
        exported = [name for name in entry_points("runtime/driver_api.hpp", "needed") + TRTEXEC_NEEDS if name != lacks]
        others = [f"-Wl,--defsym,{name}=succeed" for name in exported if f" {name}(" not in source.read_text()]
        return self.build(source, "libcuda.so.1", exported, {"version": 11020} | macros, others)

    def nvrtc(self, version, lacks=None, only=True, **macros):
        """With `only`, it hides the real ones."""
        names = entry_points("toolchain/nvrtc.hpp", "needed" if version < 11010 else "needed|optional")
        exported = [name for name in names if name != lacks]
        name = f"libnvrtc.so.{version // 1000}"
        library = self.build(HERE / "stand_in_nvrtc.c", name, exported, {"version": version} | macros)
        if only:
            self.monkeypatch.setenv("INGOT_NVRTC", str(library))
        return library

    def build(self, source, name, exported, macros, flags=()):
        folder = self.folder / f"lib{len(self.search_path)}"
        folder.mkdir()
        (folder / "exports").write_text(f"{{ global: {'; '.join(exported)}; local: *; }};")
        flags = [*flags, *(f"-D{macro.upper()}={value}" for macro, value in macros.items())]
        linking = f"-Wl,-soname,{name},--version-script,exports"
        subprocess.run(["cc", "-shared", "-fPIC", source, *flags, linking, "-o", name], cwd=folder, check=True)
        self.search_path.append(str(folder))
        self.monkeypatch.setenv("LD_LIBRARY_PATH", os.pathsep.join(self.search_path))
        return folder / name


@pytest.fixture
def machine(ingot, tmp_path, monkeypatch):
    return Machine(tmp_path, monkeypatch)


@pytest.fixture(scope="session")
def has_driver():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) != 34  # The toolkit's stub is none.
    except OSError:
        return False


@pytest.fixture
def without_driver(has_driver):
    if has_driver:
        pytest.skip("this machine has a real driver, which cannot be hidden")
