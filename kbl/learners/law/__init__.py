"""Law discovery: one formula for a continuous target."""
