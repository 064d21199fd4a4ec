"""A small made-up release in the upstream layout, written with NumPy's and pandas' own writers."""

import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from airfoilopt.dataset.builder import AirfoilOpt
from hub.build import build

PARAMETERS = [
    *("mach", "reynolds", "cl_target", "area_target", "alpha"),
    *("area_initial", "cd_val", "cl_val", "cl_con", "area_con"),
]
NUMBERS = {"train": [0, 5, 6, 11], "test": [4, 39, 43], "val": [2, 14]}
STEPS = {"biased_data": [0, 1, 7], "full_data": [0, 1, 2, 3, 4, 5, 6, 7]}
TABLE, SHAPES = "train_test_val.pkl", "train_test_val_airfoils.pkl"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 9714188\n"


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def pickled(entries, protocol=5):
    """Pickle a list. Frames keep their column names as objects, as the release's pandas did."""
    for entry in entries:
        if isinstance(entry, pd.DataFrame):
            entry.columns = entry.columns.astype(object)
    return pickle.dumps(entries, protocol)


class MadeUpRelease:
    """Case 39 is a twin of the test case 14. Case 5 is 5e-4 from case 4, and case 43 as far from case 2."""

    def __init__(self, numbers=NUMBERS):
        random = np.random.default_rng(0)
        self.numbers = numbers
        cases = [number for folder in numbers.values() for number in folder]
        self.initial = {number: random.random((2, 192)) for number in cases}
        self.initial[39] = self.initial[14] + 2e-6
        self.initial[5] = self.initial[4] + 5e-4
        self.initial[43] = self.initial[2] + 5e-4
        self.optimized = {number: random.random((2, 192)) for number in cases}
        self.parameters = {number: random.random(10) for number in cases}

    def shape(self, number, step):
        return self.optimized[number] + 0.01 * (7 - step)

    def evaluation(self, number, step):
        row = dict(zip(PARAMETERS, self.parameters[number], strict=True))
        row |= {name: row[name] + (7 - step) for name in ("alpha", "cd_val", "cl_val", "area_con")}
        return {"case_num": number, "slice_num": step, "initial": step == 0, "final": step == 7} | row

    def frames(self, kind="biased_data"):
        return [
            pd.DataFrame([self.evaluation(number, step) for number in folder for step in STEPS[kind]])
            for folder in self.numbers.values()
        ]

    def shapes(self, kind="biased_data"):
        return [
            np.array([self.shape(number, step) for number in folder for step in STEPS[kind]])
            for folder in self.numbers.values()
        ]

    def files(self, changes=None):
        """Path below `data` -> bytes. A change is bytes, an array, a list to pickle, or None to remove."""
        arrays = {
            "init_airfoils": self.initial,
            "opt_airfoils": self.optimized,
            "opt_params": self.parameters,
        }
        files = {
            f"optimized_data/{folder}/{name}.npy": np.array([values[number] for number in numbers])
            for folder, numbers in self.numbers.items()
            for name, values in arrays.items()
        }
        files |= {f"biased_data/{TABLE}": self.frames()} | (changes or {})
        writers = {np.ndarray: npy, list: pickled, bytes: bytes}
        return {path: writers[type(value)](value) for path, value in files.items() if value is not None}

    def full_data(self):
        return {
            f"full_data/{TABLE}": self.frames("full_data"),
            f"full_data/{SHAPES}": self.shapes("full_data"),
        }

    def write(self, root: Path, changes=None):
        for path, content in self.files(changes).items():
            (root / "data" / path).parent.mkdir(parents=True, exist_ok=True)
            (root / "data" / path).write_bytes(content)
        return root


def build_airfoils(source, out):
    return build(AirfoilOpt(), source, out, workers=1)
