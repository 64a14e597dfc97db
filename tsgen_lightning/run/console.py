"""Lines for the user, from whichever rank should say them."""

import os
import shlex
import sys


def complain(text: str) -> None:
    rank = process_rank()
    name = f"tsgen (rank {rank})" if rank else "tsgen"
    sys.stderr.write(f"{name}: {text}\n")  # in one piece, so that ranks do not mix their lines
    sys.stderr.flush()


def say(text: str) -> None:
    if process_rank() == 0:
        print(text, flush=True)


def command(*words: object) -> str:
    """A `tsgen` command that can be pasted into a shell."""
    return shlex.join(["tsgen", *map(str, words)])


def process_rank() -> int:
    """This process's number, as torchrun, Lightning or SLURM set it."""
    names = ("RANK", "LOCAL_RANK", "SLURM_PROCID")
    return next((int(os.environ[name]) for name in names if os.environ.get(name, "").isdigit()), 0)
