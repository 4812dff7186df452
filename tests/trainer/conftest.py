import shutil
from contextlib import closing

import pytest

from engine.inference.runtime import Engine
from tests.trainer.training_fixture import TrainingFixture


@pytest.fixture(scope="session")
def training(tiny_files, tmp_path_factory):
    directory = tmp_path_factory.mktemp("training")
    backbones = shutil.copytree(tiny_files / "backbones", directory / "backbones")
    with closing(Engine(backbones, directory / "features", "cpu")) as engine:
        yield TrainingFixture(engine, tiny_files / "models", directory)
