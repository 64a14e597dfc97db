"""Noise processes, schedules and samplers. A denoiser is only a callable here."""
