"""Runs the commands in a JSON file one after another, each on two processes.

Lightning starts this script again as the second process, so both pay for their imports once.
"""

import json
import sys
from pathlib import Path

from tsgen_lightning.cli import main

for command in json.loads(Path(sys.argv[1]).read_text()):
    main([*command, "--trainer.accelerator", "cpu", "--trainer.devices", "2"])
