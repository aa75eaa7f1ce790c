"""Signal processing on NumPy arrays. Signals are float32 at 16 kHz, and the frame axis is the first axis."""
