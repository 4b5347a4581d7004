"""A short run of each reader on the same damaged files every time. campaign.py does the long ones."""

import os
import subprocess

import pytest
from seeds import READERS, write_seeds


@pytest.mark.parametrize("reader", READERS)
def test_damaged_files_are_read_or_refused(reader, ingot, build_folder, tmp_path):
    command = [build_folder / "bin/ingot_fuzz", "-runs=20000", write_seeds(reader, build_folder, tmp_path)]
    result = subprocess.run(command, env=os.environ | {"INGOT_FUZZ_READER": reader}, capture_output=True, timeout=120)
    assert result.returncode == 0, f"{tmp_path / 'last-input'}: {result.stderr[-2000:]}"
