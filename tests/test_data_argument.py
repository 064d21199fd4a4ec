"""Every command that takes DATA works on a store, on an export and on a Hub id, as a real process."""

import os
import subprocess
import sys
from pathlib import Path

import click
import pytest

from hub.cli import main
from hub.resolve import open_view
from tests.support.hub_server import HubClient, HubServer, client_environment
from tests.support.releases import blendednet
from tests.support.solvers import fake_program

STORED = Path(__file__).parent / "stored"
STORES = {
    "fields": STORED / "format-1/store",
    "table": STORED / "staged-1/table",
    "airfoils": STORED / "staged-1/airfoils",
}
RUNS = {run.name: run for run in STORED.glob("*/runs/*")}
# Call -> its exit status, and words of its output. The solver always fails, after it is given its cases.
CALLS = {
    "shapes {fields} --lofts {table} --steps 2": (0, "shapes.png"),
    "info {fields}": (0, "Partitions of fields"),
    "verify {fields}": (0, "blendednet-demo"),
    "export {fields} exported": (0, "exported"),
    "push {fields} org/copy-{form} --confirm-rights": (0, "org/copy-"),
    "score {filmnet} --data {fields}": (0, "lower is better"),
    "table {filmnet} --data {fields}": (0, "| filmnet |"),
    "show {fields} --submission {filmnet}": (0, "prediction.png"),
    "leaderboard {coefficients}/submission --data {table} --out site --strict": (0, "1 scored"),
    "check {hybrid} --data {table} --above-mach 0 --cases 2 --mesh coarse": (1, "In no case did"),
    "airfoil trajectories --data {airfoils}": (0, "gaps.csv"),
    "airfoil evaluate {gp} --data {airfoils} --mesh 48x24": (0, "solves.csv"),
    "airfoil warmstart --data {airfoils} --case {case} --optimum --mesh 48x24 --out warm": (1, "SU2 stopped"),
    "airfoil ablation --model {cebgan-ddm} --data {airfoils} --passes 1": (0, "ablation"),
    # It starts `baselines.run` on the same data.
    "baselines.protocol --data {fields} --models mean --seeds 0 --out runs": (0, "| mean |"),
}


@pytest.fixture(scope="module")
def hub():
    with HubServer() as server:
        yield server


@pytest.fixture(scope="module")
def forms(hub, tmp_path_factory):
    """Form -> the DATA argument of each dataset."""
    folder = tmp_path_factory.mktemp("forms")
    with HubClient(hub, folder / "client") as client:
        for name, store in STORES.items():
            assert blendednet("export", store, folder / name).exit_code == 0
            assert client.command("push", store, f"org/{name}", "--confirm-rights").status == 0
    return {
        "store": STORES,
        "export": {name: folder / name for name in STORES},
        "hub": {name: f"org/{name}" for name in STORES},
    }


@pytest.mark.parametrize("call", CALLS, ids=lambda call: call.split(" {")[0].split(" -")[0])
@pytest.mark.parametrize("form", ["store", "export", "hub"])
def test_a_command_takes_each_form_of_data(call, form, forms, hub, home, tmp_path):
    case = open_view(STORES["airfoils"]).rows("test").scalars["case_id"][0].as_py()
    words = [word.format_map(RUNS | forms[form] | {"form": form, "case": case}) for word in call.split()]
    program = [sys.executable, "-m"] if "." in words[0] else [Path(sys.executable).with_name("blendednet")]
    environment = os.environ | client_environment(hub, tmp_path / "client")
    environment["BLENDEDNET_SU2"] = str(fake_program(tmp_path / "bin", "sys.exit(1)"))
    done = subprocess.run([*program, *words], cwd=tmp_path, env=environment, capture_output=True, text=True)
    status, expected = CALLS[call]
    output = done.stdout + done.stderr
    assert (done.returncode, expected in output, "Traceback" in output) == (status, True, False), output


def commands_with_data(group, prefix=""):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands_with_data(command, f"{name} ")
        elif any(parameter.name == "data" for parameter in command.params):
            yield prefix + name


def test_no_command_is_left_out():
    assert [name for name in commands_with_data(main) if not any(c.startswith(name) for c in CALLS)] == []
