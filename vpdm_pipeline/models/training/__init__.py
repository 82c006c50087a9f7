"""The training that the models share: the device, batches, the gradient loop and its progress."""
