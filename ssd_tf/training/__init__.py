"""Augmentation, the optimiser, callbacks and the run folder."""
