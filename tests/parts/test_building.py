from pathlib import Path

import pytest
from hydra.utils import instantiate

from fewlabel.core.errors import InputError
from fewlabel.parts.building import build, locate

SCALER = {"_target_": "sklearn.preprocessing.MinMaxScaler", "clip": True}


@pytest.mark.parametrize(
    "config",
    [
        {"_target_": "sklearn.pipeline.make_pipeline", "_args_": [SCALER, SCALER], "verbose": True},
        {"_target_": "sklearn.pipeline.Pipeline", "steps": [["scale", SCALER]], "_convert_": "all"},
        {"_target_": "builtins.dict", "_recursive_": False, "inner": SCALER},
        {"_target_": "builtins.dict", "nested": {"inner": SCALER | {"_partial_": True}}},
        {"_target_": "builtins.dict.fromkeys", "_args_": ["ab"]},
    ],
)
def test_a_config_is_built_as_hydra_would(config):
    expected = repr(instantiate(config, _convert_="all")).replace("_DeferredTarget", "functools.partial")
    assert repr(build(config)) == expected


def test_a_module_that_cannot_be_imported_is_reported_with_its_cause(monkeypatch):
    Path("own_package").mkdir()
    Path("own_package/broken.py").write_text("import absent_library")
    monkeypatch.syspath_prepend(Path.cwd())
    with pytest.raises(InputError, match=r"No module named 'absent_library'\. Your own modules go in the config_dir"):
        locate("own_package.broken.Class")
