"""Average precision, for Keras and TFLite models alike."""
