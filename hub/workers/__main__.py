"""A worker process: answers pickled (function, argument) pairs from its parent until the parent goes."""

import os
import pickle
import sys

from hub.errors import BadCase


def serve() -> None:
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library that prints must not corrupt an answer
    calls = os.fdopen(sys.stdin.fileno(), "rb")
    while calls.peek(1):
        function, argument = pickle.load(calls)
        try:
            answer = function(argument)
        except BadCase as rejection:
            answer = rejection
        except (MemoryError, OSError, ImportError):
            raise  # the machine's fault, not the case's
        except Exception as error:
            answer = BadCase(f"its reader failed with {type(error).__name__}: {error}")
        del argument
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()


if __name__ == "__main__":
    serve()
