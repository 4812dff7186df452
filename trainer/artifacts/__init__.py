"""The outputs of training: model directory, provenance and report."""
