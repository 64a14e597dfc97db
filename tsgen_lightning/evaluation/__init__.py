"""Real and generated data to scores and a verdict."""
