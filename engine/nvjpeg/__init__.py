"""JPEG decoding on an NVIDIA GPU, beside the decoders on the CPU."""
