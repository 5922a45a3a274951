"""Lays the site out as the repository is, so that the same links work in both.

The README is the home page, and its tables give the navigation. A source file that a page links to
becomes a page too.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[2]
RELATIVE_LINK = re.compile(r"(?<=\]\()[^)#:\s]+(?=[#)])")


def on_config(config: MkDocsConfig) -> None:
    manual = (ROOT / "README.md").read_text(encoding="utf-8").split("\n## The manual\n")[1]
    sections = (section.split("\n", 1) for section in manual.split("\n### ")[1:])
    config.nav = [
        {"Outweigh": "README.md"},
        *(
            {
                title: [
                    {name: path} for name, path in re.findall(r"^\| \[(.*?)\]\((.*?)\)", table, re.MULTILINE)
                ]
            }
            for title, table in sections
        ),
    ]


def site_path(path: str) -> str:
    return path if path.endswith((".md", ".png")) else f"{path}.md"


def page_text(path: str) -> str:
    text = (ROOT / path).read_text(encoding="utf-8")
    if not path.endswith(".md"):
        return f"---\nsearch: {{exclude: true}}\n---\n# `{path}`\n\n````{Path(path).suffix[1:]}\n{text}````\n"
    text = re.sub(r"^(```\w+) file=(\S+)$", r'\1 title="\2"', text, flags=re.MULTILINE)
    return RELATIVE_LINK.sub(lambda link: site_path(link[0]), text)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """A link to a missing file adds nothing here, so MkDocs then reports it."""
    site = Files(file for file in files if file.src_dir != config.docs_dir)
    pending = ["README.md", *(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]
    while pending:
        path = pending.pop()
        if site_path(path) in site.src_uris or not (ROOT / path).is_file():
            continue
        content = (ROOT / path).read_bytes() if path.endswith(".png") else page_text(path)
        site.append(File.generated(config, site_path(path), content=content))
        if path.endswith(".md"):
            links = RELATIVE_LINK.findall((ROOT / path).read_text(encoding="utf-8"))
            pending += [posixpath.normpath(posixpath.join(posixpath.dirname(path), link)) for link in links]
    return site
