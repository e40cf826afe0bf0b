"""The runner inside the pack that tools/gpu-pack builds. `run` starts it."""
