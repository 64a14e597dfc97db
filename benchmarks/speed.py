"""Time every command, from the command line and from Python, with its peak memory.

Each figure comes from a process of its own, one at a time. The command line's includes starting
Python, imports and writing the output; Python's is the call alone.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from speed_cases import CASES, Case, write_tables

ROOT = Path(__file__).resolve().parents[1]
OPERATIONS = ("fit", "generate", "fill", "test", "score")
MODELS = {"default": None, "tsdiff": "tsdiff.yaml", "timegan": "timegan.yaml"}
STEPS = 100
VALUES = 2_400_000
"""Drawn by `generate`. TSDiff draws a fiftieth of them."""


def samples(case: Case, model: str) -> int:
    return max(1, VALUES // (case.window * case.columns) // (50 if model == "tsdiff" else 1))


def command(operation: str, case: Case, model: str) -> list[str]:
    window, run = str(case.window), ["--run", model]
    if operation == "fit":
        config = ["--config", f"{ROOT}/configs/paper/{MODELS[model]}"] if MODELS[model] else []
        data = ["--data.path", "real.csv", "--data.time", "time", "--data.id", "id"]
        return [*config, *data, "--data.window", window, "--trainer.max_steps", str(STEPS), *run]
    tables = ["--real", "real.csv", "--synthetic", "other.csv", "--time", "time", "--id", "id"]
    return {
        "generate": [*run, "--samples", str(samples(case, model)), "--output", "out.csv"],
        "fill": [*run, "--input", "gaps.csv", "--samples", "10", "--output", "out.csv"],
        "test": run,
        "score": [*tables, "--window", window, "--output", "score"],
    }[operation]


def call(operation: str, case: Case, model: str) -> float:
    """The seconds that the operation takes in this process."""
    import lightning as L

    from tsgen_lightning import Diffusion, Table, load, score
    from tsgen_lightning.callbacks.evaluation import Evaluation

    trained = load(f"{model}/model.ckpt")
    data = Table("real.csv", time="time", id="id", window=case.window)
    trainer = L.Trainer(
        max_steps=STEPS,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        callbacks=[Evaluation("test")],
    )
    began = time.perf_counter()
    if operation == "fit":
        trainer.fit(Diffusion(data.spec), data)
    elif operation == "generate":
        trained.generate(samples=samples(case, model))
    elif operation == "fill":
        trained.fill("gaps.csv", samples=10)
    elif operation == "test":
        trainer.test(trained, data)
    else:
        score("real.csv", "other.csv", "time", "id", case.window, "score")
    return time.perf_counter() - began


def measure(arguments: list[str], folder: Path) -> tuple[float, float, str]:
    """Seconds, peak gigabytes and the last line of output of a Python process."""
    with (folder / "log").open("w+") as log:
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - began
        log.seek(0)
        output = log.read()
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed:\n{output}")
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, usage.ru_maxrss * unit / 1e9, output.splitlines()[-1]


def time_model(
    name: str, model: str, operations: list[str], python: list[str], folder: Path
) -> None:
    case = CASES[name]
    for operation in dict.fromkeys(["fit", *operations]):
        if model != "default" and operation not in ("fit", "generate"):
            continue
        line = ["-m", "tsgen_lightning", operation, *command(operation, case, model)]
        seconds, memory, _ = measure(line, folder)
        size = f"{samples(case, model):,} windows" if operation == "generate" else ""
        cells = [name, model, f"`{operation}` {size}".strip(), f"{seconds:.1f}", f"{memory:.2f}"]
        if operation in python and (model == "default" or operation == "generate"):
            _, memory, inner = measure([__file__, "--call", operation, name, model], folder)
            cells += [f"{float(inner):.2f}", f"{memory:.2f}"]
        print("|", " | ".join([*cells, "", ""][:7]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--operations", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    parser.add_argument(
        "--python", nargs="*", choices=OPERATIONS, default=OPERATIONS, help="Also from Python."
    )
    parser.add_argument("--call", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        operation, name, model = options.call
        print(f"\n{call(operation, CASES[name], model)}")
        return
    print("| Table | Model | Operation | Command, s | GB | Python, s | GB |\n" + "|---" * 7 + "|")
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            write_tables(CASES[name], Path(folder))
            for model in MODELS if name == "small" else ["default"]:
                time_model(name, model, options.operations, options.python, Path(folder))


if __name__ == "__main__":
    main()
