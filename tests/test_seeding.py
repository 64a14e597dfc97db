import subprocess
import sys

import torch
from scipy.stats import kstest

from tsgen_lightning.seeding import KeyedNoise, subkeys


def test_keyed_noise_is_standard_normal_and_independent():
    noise = KeyedNoise(torch.arange(20_000))
    draws = torch.cat([noise(4), noise(4)], 1)
    assert kstest(draws.flatten(), "norm").pvalue > 0.01
    neighbours = torch.cat([draws[1:], draws[:-1]], 1)
    assert (neighbours.T.corrcoef() - torch.eye(16)).abs().max() < 0.03


def test_a_row_of_noise_depends_only_on_its_key():
    keys = subkeys(torch.arange(9), 5)
    assert torch.equal(KeyedNoise(keys)(3, 2)[4:6], KeyedNoise(keys[4:6])(3, 2))


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, tsgen_lightning; print({'torch', 'pandas', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
