"""Time every command, from the command line and from Python, with its peak memory.

Each figure comes from a process of its own, one at a time. The command line's includes starting
Python, imports and writing the output; Python's is the call alone.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from speed_cases import CASES, Job, windows

ROOT = Path(__file__).resolve().parents[1]
OPERATIONS = ("fit", "generate", "fill", "test", "score", "synthesize")
STEPS = 600
"""The fewest after which the default model is distilled."""
BASELINES = {"tsdiff": 333, "timegan": 16_666}
"""The windows that each draws of the small table."""


def flags(options: dict[str, Any], prefix: str = "") -> list[str]:
    return [f"--{prefix}{name}={value}" for name, value in options.items()]


def command(job: Job, model: str, data: dict[str, Any]) -> list[str]:
    config = [f"--config={ROOT}/configs/paper/{model}.yaml"] if model in BASELINES else []
    training = [*config, *flags(data, "data."), f"--trainer.max_steps={STEPS}"]
    run, output = f"--run={model}", "--output=out.csv"
    further = {
        "fit": [*training, run],
        "synthesize": [*training, output],
        "test": [run],
        "score": [],
    }.get(job.operation, [run, output])
    return ["-m", "tsgen_lightning", job.operation, *further, *flags(job.options)]


def call(job: Job, model: str, data: dict[str, Any], cpu: bool) -> float:
    """The seconds that the operation takes in this process."""
    import lightning as L

    from tsgen_lightning import Diffusion, Table, load, score, synthesize
    from tsgen_lightning.callbacks.evaluation import Evaluation

    trained, table, options = load(f"{model}/model.ckpt"), Table(**data), dict(job.options)
    trainer = L.Trainer(
        max_steps=STEPS,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        callbacks=[Evaluation("test")],
    )
    clock = time.process_time if cpu else time.perf_counter
    began = clock()
    {
        "fit": lambda: trainer.fit(Diffusion(table.spec), table),
        "generate": lambda: trained.generate(**options),
        "fill": lambda: trained.fill(options.pop("input"), **options),
        "test": lambda: trainer.test(trained, table),
        "score": lambda: score(**options),
        "synthesize": lambda: synthesize(table, run="stand_in", max_steps=STEPS),
    }[job.operation]()
    return clock() - began


def measure(arguments: list[str], folder: Path, cpu: bool = False) -> tuple[float, float, str]:
    """Seconds, peak gigabytes and the last line of output of a Python process."""
    with (folder / "log").open("w+") as log:
        began = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = usage.ru_utime + usage.ru_stime if cpu else time.perf_counter() - began
        log.seek(0)
        output = log.read()
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed:\n{output}")
    unit = 1 if sys.platform == "darwin" else 1024
    return seconds, usage.ru_maxrss * unit / 1e9, output.splitlines()[-1]


def time_model(name: str, model: str, options: argparse.Namespace, folder: Path) -> None:
    data = {"path": "real.csv", "time": "time", "id": "id"} | CASES[name].data
    jobs = [windows(BASELINES[model])] if model in BASELINES else CASES[name].jobs
    for job in [Job("fit", {}), *(job for job in jobs if job.operation in options.operations)]:
        seconds, memory, _ = measure(command(job, model, data), folder, options.cpu)
        label = f"`{job.operation}` {job.label}".strip()
        cells = [name, model, label, f"{seconds:.1f}", f"{memory:.2f}"]
        if job.operation in options.python and (model == "default" or job.operation != "fit"):
            wanted = json.dumps([job, model, data, options.cpu])
            _, memory, inner = measure([__file__, "--call", wanted], folder)
            cells += [f"{float(inner):.2f}", f"{memory:.2f}"]
        print("|", " | ".join([*cells, "", ""][:7]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--operations", nargs="+", choices=OPERATIONS, default=OPERATIONS)
    parser.add_argument(
        "--python", nargs="*", choices=OPERATIONS, default=OPERATIONS, help="Also from Python."
    )
    parser.add_argument("--cpu", action="store_true", help="CPU seconds, for a busy machine.")
    parser.add_argument("--call", type=json.loads, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        job, *rest = options.call
        print(f"\n{call(Job(*job), *rest)}")
        return
    print("| Table | Model | Operation | Command, s | GB | Python, s | GB |\n" + "|---" * 7 + "|")
    for name in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            for file, table in CASES[name].tables().items():
                table.to_csv(Path(folder) / file, index=False)
            for model in ["default", *(BASELINES if name == "small" else ())]:
                time_model(name, model, options, Path(folder))


if __name__ == "__main__":
    main()
