"""A command at work: the run folder, the Trainer, saving and signals."""
