"""`python -m tsgen_lightning`: the same as `tsgen`."""

from tsgen_lightning.cli import main

if __name__ == "__main__":
    main()
