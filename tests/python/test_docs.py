"""The manual stays true: its examples run and print what it shows, and what it names exists."""

import os
import re
import runpy
import subprocess
import sys

import pandas as pd
import pytest
from conftest import PROGRAM, ROOT

DOCS = ROOT / "docs"
CONTRIBUTING = ROOT / "CONTRIBUTING.md"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
# The reference's examples have a test of their own, and the benchmarks need a quiet machine.
EXAMPLE_PAGES = [page for page in PAGES if page.name not in ("reference.md", "benchmarks.md")]
# A block that builds or installs, by its first words; and the CI script that runs the equivalent.
RUN_BY_CI = {
    "scripts/demo": ".ci/run",
    "cmake --install build": "scripts/check-packages",
    "cmake --build build --target foldwise_simulation": ".ci/run",
}
# It needs conda and a second build of everything. Its page says that CI does not run it.
NOT_RUN = "conda env create"
# `check` exits 3 when it finds what an example sets out to show.
SHELL_PRELUDE = 'foldwise() { command foldwise "$@" || [[ $? == 3 && $1 == check ]]; }\n'


def find_code_blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def get_page_name(page):
    return page.name


def run_command(command, directory):
    environment = {**os.environ, "PATH": f"{PROGRAM.parent}:{os.environ['PATH']}", "MPLBACKEND": "Agg"}
    process = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, f"{command[-1]}\n{process.stderr}"
    return process.stdout


def run_shell_script(script, directory):
    return run_command(["bash", "-e", "-o", "pipefail", "-c", SHELL_PRELUDE + script], directory)


@pytest.mark.parametrize(
    "page", [page for page in EXAMPLE_PAGES if find_code_blocks(page)], ids=get_page_name
)
def test_every_example_runs_and_prints_what_is_shown(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed, program = "", ""
    for language, code in find_code_blocks(page):
        start = next((start for start in RUN_BY_CI if code.startswith(start)), None)
        if start is not None:
            assert start in (ROOT / RUN_BY_CI[start]).read_text()
        elif language == "sh":
            printed = "" if code.startswith(NOT_RUN) else run_shell_script(code, tmp_path)
        elif language == "text":
            shown = [line for line in code.splitlines() if line.strip() != "..."]
            assert [line for line in shown if line not in printed.splitlines()] == [], printed
        elif language == "cmake":
            project = (ROOT / "examples" / "cpp" / "CMakeLists.txt").read_text()
            assert set(code.splitlines()) <= set(project.splitlines())
        else:
            assert language == "python", f"nothing runs this block:\n{code}"
            program += code
    if program:
        run_command([sys.executable, "-c", program], tmp_path)


def test_every_example_in_the_help_runs(tmp_path):
    tables = {"patients": "patients", "new-patients": "patients", "houses": "houses", "sales": "sales"}
    for name, table in tables.items():
        (tmp_path / f"{name}.csv").symlink_to(ROOT / "examples" / f"synthetic-{table}.csv")
    houses = pd.read_csv(tmp_path / "houses.csv")
    houses.assign(old_model=3000 * houses.area, new_model=3500 * houses.area).to_csv(tmp_path / "guesses.csv")
    examples = re.findall(r"^  foldwise .*", (DOCS / "reference.md").read_text(), re.MULTILINE)
    assert examples
    run_shell_script("\n".join(examples), tmp_path)


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, CONTRIBUTING], ids=get_page_name)
def test_every_link_resolves(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in find_anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in readme] == []


def test_the_references_are_what_the_program_and_the_package_declare():
    build_reference_pages = runpy.run_path(str(ROOT / "scripts" / "reference.py"))["build_reference_pages"]
    for page, text in build_reference_pages(PROGRAM).items():
        assert page.read_text() == text, "run .venv/bin/python scripts/reference.py"


def find_included_directories(directory):
    sources = "".join(path.read_text() for path in directory.rglob("*.*"))
    return set(re.findall(r'^#include "([^/"]+)/', sources, re.MULTILINE))


def list_subdirectories(directory):
    return {path.name for path in directory.iterdir() if path.is_dir()}


def test_the_engine_has_the_architectures_directories_and_each_includes_only_those_above_it():
    table = (DOCS / "architecture.md").read_text().partition("| Directory |")[2].partition("\n\n")[0]
    rows = dict(re.findall(r"^\| `(\w+)/` \|(.*)", table, re.MULTILINE))
    assert set(rows) == list_subdirectories(ROOT / "src")
    allowed = {"foldwise"}
    assert find_included_directories(ROOT / "include") == allowed
    for name, job in rows.items():
        allowed.add(name)
        included = find_included_directories(ROOT / "src" / name)
        assert name in included and included <= allowed, name
        assert set(re.findall(r"`(\w+)/`", job)) == list_subdirectories(ROOT / "src" / name), name


@pytest.mark.parametrize("page", [DOCS / "architecture.md", CONTRIBUTING], ids=get_page_name)
def test_the_files_and_identifiers_that_a_contributors_page_names_exist(page):
    directories = ("src", "include", "python", "tests", "scripts", "cmake")
    files = [path for name in directories for path in (ROOT / name).rglob("*")]
    code = "".join(path.read_text() for path in files if path.suffix in (".h", ".cpp", ".py"))
    identifiers = set(re.findall(r"\w+", code))
    paths = re.findall(r"`(\w[\w/]*/\w+\.\w+)`", page.read_text())
    names = re.findall(r"`([A-Z]\w+|[a-z]+_\w+)`", page.read_text())
    assert paths and names
    assert [path for path in paths if not any(str(file).endswith(f"/{path}") for file in files)] == []
    assert set(names) - identifiers == set()
