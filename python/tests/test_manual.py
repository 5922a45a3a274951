import pathlib
import re
import shutil
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).parents[2]
SETUP = r"^(?:\$ )?outweigh (init [^#>\n]*|types .* --out \S+$)"
PAGES = ["README.md", "docs/langgraph.md", "docs/litellm.md", "docs/python.md", "docs/types.md"]


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_python_runs_and_prints_what_its_comments_say(page, tmp_path, command, model, monkeypatch):
    model.faults["large"] = 500
    monkeypatch.setenv("MODEL_URL", model.url)
    monkeypatch.setenv("MODEL_KEY", "none")
    text = (ROOT / page).read_text()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for arguments in re.findall(SETUP, text, re.MULTILINE):
        command(*arguments.split())
    script = "".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).splitlines()
    promised = re.findall(r"^ *print\(.*\)  # (.*)$", script, re.MULTILINE)
    assert promised and [line for line in printed if line in promised] == promised
