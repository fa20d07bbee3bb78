from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import pytest

from fewview_data.fill import fill, job
from fewview_data.fill.chunks import Chunk
from fewview_data.store import Store


@pytest.fixture
def filled(tmp_path):
    """`filled(job)` fills a store in this very process, which spares the start of workers, and opens it."""

    def in_process(_, maker, items, here):
        yield maker(Chunk(items))

    def run(work, name="store", version=2, **options):
        work = replace(work, manifest=work.manifest.model_copy(update={"version": version}))
        with patch.object(job, "_made", in_process):
            fill(work, tmp_path / name, nullcontext, **options)
        return Store.open(tmp_path / name)

    return run
