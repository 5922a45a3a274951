import shutil
from pathlib import Path

import pytest_asyncio
from editor import Editor


@pytest_asyncio.fixture
async def start(tmp_path):
    """Starts an editor on a folder, which is a copy of the support desk's policy unless another is given."""
    editors = []

    async def start(*flags, folder=None, **options):
        folder = folder or shutil.copytree(Path(__file__).parent / "support-desk", tmp_path / "süpport desk")
        editors.append(Editor(folder))
        await editors[-1].start(*flags, **options)
        return editors[-1]

    yield start
    for editor in editors:
        await editor.stop()


@pytest_asyncio.fixture
async def editor(start):
    return await start()
