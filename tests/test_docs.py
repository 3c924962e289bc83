"""The manual's code runs, and its links lead somewhere.

A page's Python blocks run, in order, as one file. One that starts with `# NAME.py` is also saved under that name.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ipgen.cli.parser import make_parser

ROOT = Path(__file__).parent.parent
PAGES = {page.name: page for page in [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]}
PAGES |= {name: ROOT / name for name in ("CHANGELOG.md", "examples/README.md")}
WALKTHROUGHS = ("README.md", "tutorial.md")
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def blocks(page, *languages):
    return [block for block in FENCED.findall(PAGES[page].read_text("utf-8")) if block[0] in languages]


def save_if_named(code, folder):
    if named := re.match(r"# (\w+\.py)\n", code):
        (folder / named[1]).write_text(code, "utf-8")


def python(folder, *arguments):
    result = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, f"{shlex.join(arguments)}\n{result.stdout}{result.stderr}"
    return result.stdout


def wording(text):
    """Cycle counts follow the compiler, and are asserted in its own tests."""
    return " ".join(re.sub(r"\d[\d,.]*\d|\d", "0", text).split())


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("BROWSER", "true")


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_code_of_a_page_runs(page, tmp_path):
    codes = [code for _, code in blocks(page, "python")]
    for code in codes:
        save_if_named(code, tmp_path)
    (tmp_path / "page.py").write_text("\n\n".join(codes), "utf-8")
    python(tmp_path, "page.py")


@pytest.mark.parametrize("page", WALKTHROUGHS)
def test_the_commands_of_a_walkthrough_print_what_it_shows(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    printed = ""
    for language, text in blocks(page, "python", "sh", "text"):
        if language == "python":
            save_if_named(text, tmp_path)
        elif language == "text":
            assert [line for line in text.splitlines() if wording(line) not in wording(printed)] == [], printed
        else:
            printed = ""
            for command in re.findall(r"^(?:\S*/)?ipgen (.*)", text, re.MULTILINE):
                arguments = shlex.split(command, comments=True)
                if arguments[0] == "synth":  # it takes minutes, and has tests of its own
                    make_parser().parse_args(arguments)
                else:
                    printed += python(tmp_path, "-m", "ipgen", *arguments)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", PAGES[page].read_text("utf-8")))
    for file, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        if heading:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]
