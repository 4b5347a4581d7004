"""Runs the C++ test programs and the Python tests, lists what was skipped and why, and counts every case once."""

import argparse
import os
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Case:
    name: str
    outcome: str
    reason: str = ""


def read_cases(report: Path) -> list[Case]:
    """GoogleTest, CTest and pytest all write JUnit's XML."""
    cases = []
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        name = ".".join(dict.fromkeys([case.get("classname", ""), case.get("name", "")]))
        skipped = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            cases.append(Case(name, "failed"))
        elif skipped is not None or case.get("status") == "notrun":
            message = "disabled" if skipped is None else skipped.get("message", "")
            cases.append(Case(name, "skipped", (message.strip().splitlines() or ["no reason given"])[-1]))
        else:
            cases.append(Case(name, "passed"))
    return cases


def with_crash(cases: list[Case], program: str, succeeded: bool) -> list[Case]:
    """A program that crashes reports no case, and must still count."""
    explained = succeeded or any(case.outcome == "failed" for case in cases)
    return cases if explained else [*cases, Case(program, "failed")]


def run_programs(build: Path, reports: Path, jobs: int) -> list[Case]:
    summary = reports / "ctest.xml"
    command = ["ctest", "--output-on-failure", "--no-tests=error", f"-j{jobs}", "--output-junit", str(summary)]
    result = subprocess.run(command, cwd=build, env=os.environ | {"GTEST_OUTPUT": f"xml:{reports}/"}, check=False)
    cases = []
    for program in read_cases(summary):
        own_cases = read_cases(reports / f"{program.name}_tests.xml") or [program]
        cases += with_crash(own_cases, program.name, program.outcome == "passed")
    return with_crash(cases, "ctest", result.returncode == 0)


def run_pytest(build: Path, reports: Path, jobs: int) -> list[Case]:
    report = reports / "pytest.xml"
    command = [sys.executable, "-m", "pytest", "-q", f"-n{min(jobs, 8)}", f"--junit-xml={report}"]
    result = subprocess.run(command, cwd=ROOT, env=os.environ | {"INGOT_BUILD_DIR": str(build)}, check=False)
    return with_crash(read_cases(report), "pytest", result.returncode == 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    build = options.build.resolve()
    reports = build / "test-reports"
    shutil.rmtree(reports, ignore_errors=True)
    reports.mkdir()
    os.environ.setdefault("INGOT_CACHE_DIR", str(build / "test-cache"))

    cases = run_programs(build, reports, options.jobs) + run_pytest(build, reports, options.jobs)
    print()
    for reason, count in Counter(case.reason for case in cases if case.outcome == "skipped").most_common():
        print(f"Skipped {count}: {reason}")
    for case in cases:
        if case.outcome == "failed":
            print(f"FAILED: {case.name}")
    counts = Counter(case.outcome for case in cases)
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
