"""What a device needs to run a TFLite detector. Nothing here imports TensorFlow or Keras."""
