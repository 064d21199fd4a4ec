"""The solved cases behind `blendednet-rans`: a Parquet file for each Latin hypercube of 50 cases.

`python -m blendednet.rans.batches NUMBER...` solves those batches and adds their files to the package.
"""

import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from airfoilopt.su2.batch import Solving, solve_all
from blendednet.cases.assembly import Facts
from blendednet.mesh.write import legacy_vtk_bytes
from blendednet.rans.mesh import RESOLUTIONS, whole_surface
from blendednet.rans.solver import AircraftProblem
from blendednet.release.made import MadeCase, MadeJob, MadeRelease
from blendednet.sampling import sample_cases
from hub.builder import Assembly
from hub.cli import CONTEXT, plain_errors
from hub.errors import UsageError
from hub.files import write_atomically

FOLDER = Path(__file__).with_name("data")
BATCH_CASES, MESH = 50, "medium"
# Batch n is `sample_cases(BATCH_CASES, FIRST_SEED + n)`.
FIRST_SEED = 1000
_TEST_EVERY = 5


def batch_file(number: int) -> Path:
    """Return where the package keeps this batch."""
    return FOLDER / f"batch-{number:02d}.parquet"


def split_of(number: int) -> str:
    """Return `train` or `test`. Every fifth batch is for testing, so each split covers the design space."""
    return "test" if number % _TEST_EVERY == 1 else "train"


@dataclass
class RansRelease(MadeRelease):
    """The first `batches` batches, in the file formats of BlendedNet++."""

    batches: int

    def __len__(self) -> int:
        return self.batches * BATCH_CASES

    def cases(self, split: str) -> Iterator[MadeCase]:
        """Yield the converged cases of `train` or `test`."""
        for number in range(self.batches):
            if split_of(number) != split:
                continue
            table = pq.read_table(batch_file(number))
            for row, wall in zip(table.drop_columns("wall").to_pylist(), table["wall"], strict=True):
                name, status = row.pop("case_name"), row.pop("status")
                if status == "converged":
                    yield MadeCase(name, row, _vtk_bytes(wall.values.to_numpy()))

    def failures(self) -> list[dict[str, Any]]:
        """Return the flight condition and the status of each case that did not converge."""
        columns = ["case_name", "status", "mach", "reynolds", "alpha_deg"]
        tables = [pq.read_table(batch_file(number), columns=columns) for number in range(self.batches)]
        return [row for row in pa.concat_tables(tables).to_pylist() if row["status"] != "converged"]


class RansJob(MadeJob):
    """Converts the batches, and notes which of the sampled cases are missing."""

    def __init__(self, release: RansRelease) -> None:
        super().__init__(release, synthetic=False)
        self._sampled, self._failures = len(release), release.failures()

    def assemble(self, facts: Facts, failures: Mapping[str, str]) -> Assembly:
        """Assemble the dataset, with a last note that names the cases without a solution."""
        assembly = super().assemble(facts, failures)
        described = "{case_name} ({status}; Mach {mach:.2f}, Re {reynolds:.1e}, alpha {alpha_deg:.1f})"
        listed = ", ".join(described.format(**row) for row in self._failures)
        note = f"{len(self._failures)} of the {self._sampled} sampled cases have no solution: {listed}"
        return replace(assembly, notes=[*assembly.notes, note])


def _vtk_bytes(wall: np.ndarray) -> bytes:
    surface = whole_surface(wall.reshape(-1, RESOLUTIONS[MESH].around, 7))
    return legacy_vtk_bytes(surface.points, surface.faces, surface.fields)


def solve_batch(number: int, solving: Solving) -> bytes:
    """Solve a batch, and return its file. A case that failed keeps its row, without forces or a wall."""
    cases = sample_cases(BATCH_CASES, FIRST_SEED + number)
    problems = [AircraftProblem.of(case, MESH) for case in cases]
    solutions = [solution for solution, _ in solve_all(problems, solving)]
    rows = []
    for index, (case, solution) in enumerate(zip(cases, solutions, strict=True)):
        outcome = solution.model_dump(include={"status", "cl", "cd", "cm"})
        rows.append({"case_name": f"case_{number * BATCH_CASES + index:04d}", **case, **outcome})
    walls = pa.array([np.ravel(solution.wall).astype(np.float32) for solution in solutions])
    content = io.BytesIO()
    pq.write_table(
        pa.Table.from_pylist(rows).append_column("wall", walls),
        content,
        compression="zstd",
        use_dictionary=False,
        use_byte_stream_split=["wall.list.element"],
    )
    return content.getvalue()


@click.command(context_settings=CONTEXT)
@click.argument("numbers", type=click.IntRange(0, 99), nargs=-1, required=True)
@click.option("--workers", type=click.IntRange(1), help="Solves at once. [default: the cores]")
def main(numbers: tuple[int, ...], workers: int | None) -> None:
    """Solve batches of blendednet-rans. Run it again to resume."""
    with plain_errors():
        if released := [batch_file(number) for number in numbers if batch_file(number).exists()]:
            raise UsageError(f"{released[0]} exists, and a batch is never rewritten")
        FOLDER.mkdir(exist_ok=True)
        for number in numbers:
            # So long a limit that the machine's speed never decides which cases there are.
            write_atomically(batch_file(number), solve_batch(number, Solving(minutes=600, workers=workers)))


if __name__ == "__main__":
    main()
