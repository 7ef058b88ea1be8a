"""Labelled photos: readers, checks and the tf.data pipeline."""
