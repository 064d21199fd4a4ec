"""Real processes, really killed."""

import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

from hub.store.reading import find_problems, open_folder
from tests.support.toy import build_toy

CASES = 400
BUILD = f"""
import sys
from pathlib import Path
from tests.support.toy import Toy, build_toy
builder = Toy()
print(flush=True)
build_toy(Path(sys.argv[1]), builder, cases={CASES})
print(len(builder.asked))
"""


def start(out):
    process = subprocess.Popen(
        [sys.executable, "-c", BUILD, out],
        stdout=subprocess.PIPE,
        cwd=Path(__file__).parents[3],
        process_group=0,
    )
    process.stdout.readline()  # its imports are done
    return process


def test_twenty_kills_harm_nothing_and_end_in_the_same_dataset(toy, toy_copy, tmp_path):
    build_toy(tmp_path / "unbroken", cases=CASES)
    states = [open_folder(folder).record.partitions for folder in (toy, tmp_path / "unbroken")]
    chance = random.Random(0)
    for _ in range(20):
        # Kill at a random moment after a random amount of progress, on a fast machine or a slow one.
        goal = len(list(toy_copy.glob(".build/*.json"))) + chance.randrange(6)
        with start(toy_copy) as process:
            while process.poll() is None and len(list(toy_copy.glob(".build/*.json"))) < goal:
                time.sleep(0.001)
            time.sleep(chance.uniform(0, 0.02))
            if process.poll() is None:
                chance.choice([os.kill, os.killpg])(process.pid, signal.SIGKILL)
        assert open_folder(toy_copy).record.partitions in states
        assert find_problems(toy_copy) == []
    with start(toy_copy) as process:
        assert int(process.stdout.read()) < CASES
    assert open_folder(toy_copy).record.partitions == states[1]
    assert find_problems(toy_copy) == []


def test_two_processes_that_ask_at_once_get_one_build(tmp_path):
    with start(tmp_path) as first, start(tmp_path) as second:
        assert sorted(int(process.stdout.read()) for process in (first, second)) == [0, CASES]
    assert find_problems(tmp_path) == []
