"""A model in a user's own file."""

import importlib
import json
import linecache
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from baselines import Surrogate, protocol, train
from baselines.own_code import code_hash, code_of, import_class
from blendednet import load_dataset
from hub.errors import DataError, UsageError
from tests.support import own_models
from tests.support.releases import blendednet
from tests.support.training import PLANFORM, run_command, torchrun

FLIGHT = [
    f"--{name}={value}" for name, value in (PLANFORM | {"mach": 0.3, "alpha": 2, "reynolds": 5e6}).items()
]


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return shutil.copy(own_models.__file__, tmp_path / "mine.py")


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("name", ["Plain", "Smoothing"])
def test_it_trains_and_predicts_once_the_user_names_it(mine, small_demo, name):
    entry = ["--name=My net", "--author=A Team", "--link=https://example.org/paper"]
    assert run_command(f"mine.py:{name}", "--data", small_demo, *entry).exit_code == 0
    card = json.loads((mine.parent / f"runs/{name}/submission/submission.json").read_text())
    assert (card["name"], card["authors"], [*card["links"].values()]) == (
        "My net",
        ["A Team"],
        [entry[2][7:]],
    )
    assert card["seconds_per_case"] > 0
    assert (mine.parent / f"runs/{name}/code/mine.py").read_text() == mine.read_text()

    refused = blendednet("predict", "--model", f"runs/{name}", *FLIGHT)
    assert refused.exit_code == 2 and "--model-class FILE.py:Class" in refused.stderr
    named = blendednet("predict", "--model", f"runs/{name}", f"--model-class=mine.py:{name}", *FLIGHT)
    assert named.exit_code == 0 and "CL" in named.stdout


@pytest.mark.parametrize(("old", "new"), [("GAIN = 1.0", "GAIN = 2.0"), ("GAIN * values", "GAIN + values")])
def test_an_edited_model_does_not_take_over_its_old_run(mine, small_demo, old, new):
    first = train("mine.py:Plain", small_demo, "run")
    edit(mine, "class Plain(FieldNetwork):", 'class Plain(FieldNetwork):  # mine\n    """Now explained."""')
    assert train("mine.py:Plain", small_demo, "run").metrics == first.metrics
    before = (mine.parent / "run/score.json").read_bytes()
    edit(mine, old, new)
    with pytest.raises(DataError, match="the model was edited"):
        train("mine.py:Plain", small_demo, "run")
    assert (mine.parent / "run/score.json").read_bytes() == before


def test_a_runs_copy_of_the_code_loads_its_model_after_the_original_is_edited(mine, small_demo, capsys):
    (mine.parent / "gains.py").write_text("GAIN = 1.0")
    edit(mine, "    return GAIN * values", "    from gains import GAIN\n    return GAIN * values")
    first = train("mine.py:Plain", small_demo, "run")
    edit(mine.parent / "gains.py", "1.0", "20.0")
    Surrogate.from_pretrained("run", "mine.py:Plain")
    assert "code of Plain has changed" in capsys.readouterr().err
    assert train("run/code/mine.py:Plain", small_demo, "again", pretrained="run").metrics == first.metrics
    assert "has changed" not in capsys.readouterr().err


def notebook_files(monkeypatch, text, name="Net", keeps_source=True):
    """Return what a run records of a class that was typed into a notebook, or at a plain prompt."""
    notebook = type(sys)("notebook")
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    if keeps_source:  # As IPython does.
        monkeypatch.setitem(linecache.cache, "<cell>", (1, None, text.splitlines(True), "<cell>"))
    exec(compile(text, "<cell>", "exec"), vars(notebook))
    return code_of(getattr(notebook, name))


@pytest.mark.parametrize("keeps_source", [True, False], ids=["notebook", "prompt"])
def test_code_without_a_file_is_told_apart_too(mine, monkeypatch, keeps_source):
    def typed(text):
        return code_hash(notebook_files(monkeypatch, text, "Pooling", keeps_source))

    text = mine.read_text().replace("GAIN * values", "GAIN * ACT(values)") + "ACT = nn.LeakyReLU(0.1)"
    edits = [
        ("1.0", "2.0"),
        ("GAIN * ACT", "GAIN + ACT"),
        ("(0.1)", "(0.2)"),
        ("points - points", "points + points"),
    ]
    assert len({typed(text), *(typed(text.replace(*change)) for change in edits)}) == 5
    assert typed(text) == typed(text.replace("values):", "values):  # explained"))


NOTEBOOK = """
import json
from dataclasses import dataclass

class Config:
    def __init__(self, depth):
        self.depth = depth

@dataclass
class Rates:
    drop: float = 0.25

CONFIG, RATES, SLOPE, TOKEN = Config(depth=3), Rates(), 0.1, "hf_secret"
hidden = "left by another cell"

def square(x):
    return x**2

ACTIVATIONS = {"square": square}

def make(gain):
    class Net:
        def forward(self, x, slope=SLOPE):
            hidden = json.loads(x, TOKEN)
            return gain * slope * hidden, (lambda: CONFIG.depth), RATES, ACTIVATIONS
    return Net

Net = make(gain=7)
"""


@pytest.mark.parametrize("keeps_source", [True, False], ids=["notebook", "prompt"])
def test_a_notebooks_hash_follows_the_values_that_the_class_reads_and_no_others(monkeypatch, keeps_source):
    def typed(old="", new=""):
        return code_hash(notebook_files(monkeypatch, NOTEBOOK.replace(old, new), keeps_source=keeps_source))

    for edit in [("depth=3", "depth=4"), ("0.25", "0.5"), ("0.1", "0.2"), ("=7", "=8"), ("**2", "**3")]:
        assert typed(*edit) != typed(), edit
    assert typed("another cell", "a third cell") == typed()


def test_a_notebooks_record_has_no_token_no_path_and_no_file_of_python(monkeypatch):
    monkeypatch.chdir(Path(json.__file__).parents[2])  # As in a home folder that holds a conda install.
    files = notebook_files(monkeypatch, NOTEBOOK)
    assert list(files) == ["notebook.py"] and "depth = 3" in files["notebook.py"]
    assert "hf_secret" not in files["notebook.py"] and json.__file__ not in files["notebook.py"]


def test_a_notebooks_class_includes_the_package_beside_it(mine, monkeypatch):
    write_project(mine.parent)
    monkeypatch.syspath_prepend(mine.parent)
    for name in [name for name in sys.modules if name.startswith("blocks")]:
        monkeypatch.delitem(sys.modules, name)
    text = "from blocks.deep import twice\nclass Net:\n    def forward(self, x):\n        return twice(x)"
    assert notebook_files(monkeypatch, text).keys() == {"notebook.py", "blocks/deep.py", "blocks/factors.py"}
    for name in ("blocks", "blocks.deep", "blocks.factors"):
        del sys.modules[name]


def test_a_file_that_only_shares_a_librarys_name_is_not_copied(mine):
    (mine.parent / "json.py").write_text("TOKEN = 'hf_secret'")
    mine.write_text("import json\nclass Net: ...")
    assert list(code_of(import_class("mine.py:Net"))) == ["mine.py"]


def test_swapping_the_contents_of_two_files_changes_the_hash():
    narrow, wide = "WIDTH = 1", "WIDTH = 2"
    assert code_hash({"a.py": narrow, "b.py": wide}) != code_hash({"a.py": wide, "b.py": narrow})


@pytest.mark.parametrize("named", ["trap:Plain", "trap.py:Plain", "trap"])
@pytest.mark.parametrize("own_class", [True, None])
def test_a_saved_model_cannot_choose_what_is_imported(mine, small_demo, named, own_class):
    train(own_models.Plain, small_demo, "run", epochs=1)
    sys.path.append(str(mine.parent))
    for folder in (mine.parent, mine.parent / "run/model"):
        (folder / "trap.py").write_text("open('sprung', 'w')")
    path = mine.parent / "run/model/config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": named, "own_class": own_class}))
    with pytest.raises(DataError):
        Surrogate.from_pretrained("run")
    assert blendednet("predict", "--model=run", *FLIGHT).exit_code in (1, 2)
    assert not (mine.parent / "sprung").exists()


def test_a_class_in_a_notebook_gives_the_score_and_loads_again(small_demo, tmp_path):
    score = train(own_models.Plain, small_demo, tmp_path, width=4, split="validation")
    assert (score.name, score.split) == ("Plain", "validation")
    row = load_dataset(small_demo, split="test")[0]
    assert np.isfinite(Surrogate.from_pretrained(tmp_path, own_models.Plain).predict(row)["cp"]).all()
    with pytest.raises(UsageError, match="holds a Plain, not a Pooling"):
        Surrogate.from_pretrained(tmp_path, own_models.Pooling)


def test_a_protocol_compares_it_with_ours(mine, small_demo):
    call = ["--data", str(small_demo), "--out=all", "--seeds=0", "--models=Mean,mine:Plain"]
    result = CliRunner().invoke(protocol.main, call, catch_exceptions=False)
    assert "| Plain |" in result.stdout and "| mean |" in result.stdout, result.stderr


def test_two_processes_train_a_mesh_model(mine, small_demo):
    done = torchrun("-m", "baselines.run", "mine.py:Smoothing", f"--data={small_demo}", cwd=mine.parent)
    assert done.returncode == 0 and done.stdout.count("lower is better") == 1, done.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere.py:Net", "no file"),
        ("nowhere:Net", "no module"),
        ("mine.py:Plan", "It defines: PlainSizes, Plain"),
        ("mine.py:PlainSizes", "is not a model"),
        ("mine.py", "FILE.py:Class"),
    ],
)
def test_a_wrong_name_is_explained(mine, name, message):
    result = run_command(name)
    assert result.exit_code == 2 and message in result.stderr


PROJECT = {
    "net.py": """
import importlib
from torch import nn
import blocks.deep
from siblings import shift

class Config:
    def __init__(self, depth):
        self.depth = depth

CONFIG = Config(depth=3)
ACT = nn.LeakyReLU(0.1)
PLUGIN = importlib.import_module("plug" + "in")

class Net:
    def forward(self, x):
        from late import GAIN
        return GAIN * shift(blocks.deep.twice(x)), CONFIG, ACT
""",
    "siblings.py": "SHIFT = 10\ndef shift(x):\n    return x + SHIFT\n",
    "late.py": "GAIN = 7\n",
    "plugin.py": "SIZE = 1\n",
    "blocks/deep.py": "from .factors import TWO\ndef twice(x):\n    return TWO * x\n",
    "blocks/factors.py": "TWO = 2\n",
}


def hash_of(reference):
    return code_hash(code_of(import_class(reference)))


def write_project(folder):
    for name, text in PROJECT.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return f"{folder}/net.py:Net"


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("net.py", "depth=3", "depth=4"),
        ("net.py", "(0.1)", "(0.2)"),
        ("siblings.py", "10", "200"),
        ("late.py", "7", "80"),
        ("plugin.py", "1", "20"),
        ("blocks/factors.py", "2", "30"),
    ],
)
def test_an_edit_to_any_file_that_the_class_imports_changes_its_hash(mine, file, old, new):
    reference = write_project(mine.parent)
    assert code_of(import_class(reference)).keys() == PROJECT.keys()
    first, again = hash_of(reference), hash_of(reference)
    edit(mine.parent / file, old, new)
    assert first == again != hash_of(reference)


@pytest.mark.parametrize("module", ["installed.net", "single"])
def test_an_installed_models_files_are_those_of_its_own_package(mine, monkeypatch, module):
    site = mine.parent / "site-packages"
    (site / "installed").mkdir(parents=True)
    for name in ("installed/net.py", "single.py"):
        (site / name).write_text("import library, installed.layers\nclass Net: ...")
    for name in ("library.py", "installed/layers.py"):
        (site / name).touch()
    monkeypatch.syspath_prepend(site)
    expected = {"single.py"} if module == "single" else {"installed/net.py", "installed/layers.py"}
    assert code_of(import_class(f"{module}:Net")).keys() == expected
    for name in ("library", "installed", "installed.layers", module):
        del sys.modules[name]


def test_each_file_gets_its_own_siblings_as_they_are_now(mine):
    first, second = write_project(mine.parent / "first"), write_project(mine.parent / "second")
    (mine.parent / "siblings.py").write_text("")
    sys.path.insert(0, str(mine.parent))
    edit(mine.parent / "second/siblings.py", "10", "200")
    assert [import_class(name)().forward(1)[0] for name in (first, second)] == [7 * 12, 7 * 202]


def test_an_edit_counts_once_it_is_what_runs(mine, monkeypatch):
    monkeypatch.syspath_prepend(mine.parent)
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    before = hash_of("mine:Plain")
    edit(mine, "GAIN * values", "GAIN + 2 * values")
    assert hash_of("mine:Plain") == before
    importlib.reload(sys.modules["mine"])
    assert hash_of("mine:Plain") != before
    del sys.modules["mine"]


def test_declaring_that_it_mixes_points_keeps_the_run(mine):
    before = hash_of("mine.py:Pooling")
    edit(mine, 'does not say so."""', 'does not say so."""\n    mixes_points = True')
    assert hash_of("mine.py:Pooling") == before


def test_a_file_with_relative_imports_is_to_be_named_as_a_module(mine):
    mine.write_text("from .layers import Block")
    with pytest.raises(UsageError, match="name it as a module"):
        import_class("mine.py:Plain")
