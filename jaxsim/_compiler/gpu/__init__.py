"""The kernel on an NVIDIA GPU: its code, its launch, and the way back to the CPU."""
